package gate

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// refs maps a ref's name to an object id, to "ref: NAME", or to whatever else its file held.
type refs map[string]string

const (
	symbolicPrefix = "ref: "
	hexDigits      = "0123456789abcdef"
	reftable       = "reftable"
)

func symbolicTarget(content []byte) (string, bool) {
	target, ok := bytes.CutPrefix(content, []byte("ref:"))
	return string(bytes.TrimSpace(target)), ok
}

func isObjectID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, hexDigits) == ""
}

// firstWord is as lenient as git, which takes any case and ignores what follows the id.
func firstWord(line string) string {
	if end := strings.IndexAny(line, " \t\r\n\x00"); end >= 0 {
		line = line[:end]
	}
	return strings.ToLower(line)
}

// parseRefs reads the files backend. A stash's entries are named stash@{ID}, which
// stays the same when others are pushed on top.
func parseRefs(files refFiles) refs {
	all := refs{}
	for line := range strings.Lines(string(files["packed-refs"])) {
		if id := firstWord(line); isObjectID(id) && len(line) > len(id)+1 {
			name := strings.TrimSuffix(line[len(id)+1:], "\n")
			if other, twice := all[name]; twice && other != id {
				// git could find either one.
				name += "@{" + id + "}"
			}
			all[name] = id
		}
	}
	for name, content := range files {
		if name != "HEAD" && !strings.HasPrefix(name, "refs/") {
			continue
		}
		if target, ok := symbolicTarget(content); ok {
			all[name] = symbolicPrefix + target
		} else if id := firstWord(string(content)); isObjectID(id) {
			all[name] = id
		} else {
			all[name] = "?" + string(content)
		}
	}
	for line := range strings.Lines(string(files["logs/refs/stash"])) {
		if _, rest, _ := strings.Cut(line, " "); isObjectID(firstWord(rest)) {
			all.addStash(firstWord(rest))
		}
	}
	all.addMergeHeads(files)
	return all
}

func (r refs) addStash(id string) { r["refs/stash@{"+id+"}"] = id }

// addMergeHeads adds what the next commit will take as its parents.
func (r refs) addMergeHeads(files refFiles) {
	for line := range strings.Lines(string(files["MERGE_HEAD"])) {
		if id := firstWord(line); isObjectID(id) {
			r["MERGE_HEAD@{"+id+"}"] = id
		}
	}
}

// resolve follows symbolic refs, through the shared ones where need be. It returns "" for an unborn branch.
func (r refs) resolve(name string, shared refs) string {
	for range 6 {
		value, ok := r[name]
		if !ok {
			value = shared[name]
		}
		if name, ok = strings.CutPrefix(value, symbolicPrefix); !ok {
			if isObjectID(value) {
				return value
			}
			break
		}
	}
	return ""
}

// label is a ref's name as a person would say it.
func label(name string) string {
	name, _, _ = strings.Cut(name, "@{")
	return name
}

// checkRefStorage refuses refs that the gate would look for in the wrong place, and so find unchanged.
func checkRefStorage(c gitrepo.Checkout) error {
	if c.Root == "" || slices.Contains([]string{"", "files", reftable}, c.RefStorage) {
		return nil
	}
	return fmt.Errorf("%s keeps its refs in %q (extensions.refStorage), and only files or reftables in the git folder itself can be checked; work in a clone of it",
		c.CommonDir, c.RefStorage)
}

// readRefs reads a git folder's refs as they are now.
func (g *git) readRefs(gitDir string) (refs, error) {
	files, _, err := readRefFiles(gitDir, maxRefFiles, maxRefBytes)
	if err != nil {
		return nil, err
	}
	maps.Copy(files, readHeads(gitDir))
	return g.decodeRefs(files)
}

// decodeRefs leaves reftables to git, which reads a copy of them.
func (g *git) decodeRefs(files refFiles) (refs, error) {
	if g.repository.RefStorage != reftable {
		return parseRefs(files), nil
	}
	tables, err := g.withReftable(files)
	if err != nil {
		return nil, err
	}
	out, err := tables.run(nil, "for-each-ref", "--format=%(refname) %(objectname)")
	if err != nil {
		return nil, err
	}
	all := refs{}
	for line := range strings.Lines(out) {
		name, id, _ := strings.Cut(strings.TrimSpace(line), " ")
		all[name] = id
	}
	if branch, err := tables.run(nil, "symbolic-ref", "--quiet", "--no-recurse", "HEAD"); err == nil {
		all["HEAD"] = symbolicPrefix + strings.TrimSpace(branch)
	} else if id, err := tables.run(nil, "rev-parse", "--verify", "HEAD"); err == nil {
		all["HEAD"] = strings.TrimSpace(id)
	} else {
		return nil, fmt.Errorf("HEAD cannot be read: %w", err)
	}
	if all["refs/stash"] != "" {
		if out, err = tables.run(nil, "rev-list", "--walk-reflogs", "refs/stash"); err != nil {
			return nil, err
		}
		for id := range strings.FieldsSeq(out) {
			all.addStash(id)
		}
	}
	all.addMergeHeads(files)
	return all, nil
}
