package gitread

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// Refs maps a ref's name to an object id, to "ref: NAME", or to whatever else its file held.
type Refs map[string]string

// The spelling of a ref's value.
const (
	SymbolicPrefix = "ref: "
	HexDigits      = "0123456789abcdef"
	reftable       = "reftable"
)

func symbolicTarget(content []byte) (string, bool) {
	target, ok := bytes.CutPrefix(content, []byte("ref:"))
	return string(bytes.TrimSpace(target)), ok
}

// IsObjectID reports whether text is a whole id, in lower case.
func IsObjectID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, HexDigits) == ""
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
func parseRefs(files RefFiles) Refs {
	all := Refs{}
	for line := range strings.Lines(string(files["packed-refs"])) {
		if id := firstWord(line); IsObjectID(id) && len(line) > len(id)+1 {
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
			all[name] = SymbolicPrefix + target
		} else if id := firstWord(string(content)); IsObjectID(id) {
			all[name] = id
		} else {
			all[name] = "?" + string(content)
		}
	}
	for line := range strings.Lines(string(files["logs/refs/stash"])) {
		if _, rest, _ := strings.Cut(line, " "); IsObjectID(firstWord(rest)) {
			all.addStash(firstWord(rest))
		}
	}
	all.addMergeHeads(files)
	return all
}

func (r Refs) addStash(id string) { r["refs/stash@{"+id+"}"] = id }

// addMergeHeads adds what the next commit will take as its parents.
func (r Refs) addMergeHeads(files RefFiles) {
	for line := range strings.Lines(string(files["MERGE_HEAD"])) {
		if id := firstWord(line); IsObjectID(id) {
			r["MERGE_HEAD@{"+id+"}"] = id
		}
	}
}

// Resolve follows symbolic refs, through the shared ones where need be. It returns "" for an unborn branch.
func (r Refs) Resolve(name string, shared Refs) string {
	for range 6 {
		value, ok := r[name]
		if !ok {
			value = shared[name]
		}
		if name, ok = strings.CutPrefix(value, SymbolicPrefix); !ok {
			if IsObjectID(value) {
				return value
			}
			break
		}
	}
	return ""
}

// Label is a ref's name as a person would say it.
func Label(name string) string {
	name, _, _ = strings.Cut(name, "@{")
	return name
}

// CheckRefStorage refuses refs that the gate would look for in the wrong place, and so find unchanged.
func CheckRefStorage(c gitrepo.Checkout) error {
	if c.Root == "" || slices.Contains([]string{"", "files", reftable}, c.RefStorage) {
		return nil
	}
	return fmt.Errorf("%s keeps its refs in %q (extensions.refStorage), and only files or reftables in the git folder itself can be checked; work in a clone of it",
		c.CommonDir, c.RefStorage)
}

// ReadRefs reads a git folder's refs as they are now.
func (g *Git) ReadRefs(gitDir string) (Refs, error) {
	files, _, err := readRefFiles(gitDir, maxRefFiles, maxRefBytes)
	if err != nil {
		return nil, err
	}
	maps.Copy(files, readHeads(gitDir))
	return g.decodeRefs(files)
}

// decodeRefs leaves reftables to git, which reads a copy of them.
func (g *Git) decodeRefs(files RefFiles) (Refs, error) {
	if g.repository.RefStorage != reftable {
		return parseRefs(files), nil
	}
	tables, err := g.withReftable(files)
	if err != nil {
		return nil, err
	}
	out, err := tables.Run(nil, "for-each-ref", "--format=%(refname) %(objectname)")
	if err != nil {
		return nil, err
	}
	all := Refs{}
	for line := range strings.Lines(out) {
		name, id, _ := strings.Cut(strings.TrimSpace(line), " ")
		all[name] = id
	}
	if branch, err := tables.Run(nil, "symbolic-ref", "--quiet", "--no-recurse", "HEAD"); err == nil {
		all["HEAD"] = SymbolicPrefix + strings.TrimSpace(branch)
	} else if id, err := tables.Run(nil, "rev-parse", "--verify", "HEAD"); err == nil {
		all["HEAD"] = strings.TrimSpace(id)
	} else {
		return nil, fmt.Errorf("HEAD cannot be read: %w", err)
	}
	if all["refs/stash"] != "" {
		if out, err = tables.Run(nil, "rev-list", "--walk-reflogs", "refs/stash"); err != nil {
			return nil, err
		}
		for id := range strings.FieldsSeq(out) {
			all.addStash(id)
		}
	}
	all.addMergeHeads(files)
	return all, nil
}
