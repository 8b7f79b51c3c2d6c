package gate

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

const (
	modeFile       = "100644"
	modeExecutable = "100755"
	modeLink       = "120000"
	modeGitlink    = "160000"
)

// version is what a path holds, in git's terms. The zero value is absence.
type version struct{ mode, id string }

func (v version) absent() bool { return v == version{} }

func makeVersion(mode, id string) version {
	if mode == "000000" {
		return version{}
	}
	return version{mode, id}
}

// change is one path going from one version to another.
type change struct {
	path     string
	from, to version
}

func (c change) verb() string {
	switch {
	case c.to.absent():
		return "deleted"
	case c.from.absent():
		return "added"
	case c.from.id == c.to.id:
		return "mode changed"
	}
	return "changed"
}

func (c change) addsGitlink() bool { return c.to.mode == modeGitlink && c.from.mode != modeGitlink }

// committed is a change and the commit that made it.
type committed struct {
	change
	commit string
}

var rawDiff = []string{"-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none"}

var errRawDiff = errors.New("git printed a diff that the gate cannot read")

// parseRaw reads `git diff-tree -z --raw`. For a merge, from is the first parent's version.
func parseRaw(out string) ([]committed, error) {
	var changes []committed
	commit := ""
	for out != "" {
		var field string
		field, out, _ = strings.Cut(out, "\x00")
		if isObjectID(field) {
			commit = field
			continue
		}
		words := strings.Fields(strings.TrimLeft(field, ":"))
		parents := len(field) - len(strings.TrimLeft(field, ":"))
		if parents == 0 || len(words) != 2*parents+3 {
			return nil, errRawDiff
		}
		c := change{from: makeVersion(words[0], words[parents+1]), to: makeVersion(words[parents], words[2*parents+1])}
		var ended bool
		if c.path, out, ended = strings.Cut(out, "\x00"); !ended {
			return nil, errRawDiff
		}
		changes = append(changes, committed{c, commit})
	}
	return changes, nil
}

// diff takes lines of "COMMIT", or of "NEW OLD". A merge counts where it differs from all its parents.
func (g *git) diff(lines []string, paths ...string) ([]committed, error) {
	if len(lines) == 0 {
		return nil, nil
	}
	out, err := g.run(lines, slices.Concat([]string{"diff-tree", "--stdin", "-c", "--root"}, rawDiff, []string{"--"}, paths)...)
	if err != nil {
		return nil, err
	}
	return parseRaw(out)
}

// commits lists what the tips lead to and the known commits do not, each with the tip that led there.
func (g *git) commits(tips, known []string) (order []string, source map[string]string, err error) {
	source = map[string]string{}
	if len(tips) == 0 {
		return nil, source, nil
	}
	lines := append([]string{}, tips...)
	for _, id := range known {
		lines = append(lines, "^"+id)
	}
	out, err := g.run(lines, "log", "--source", "--format=%H %S", "--ignore-missing", "--stdin")
	for line := range strings.Lines(out) {
		commit, tip, _ := strings.Cut(strings.TrimSpace(line), " ")
		order, source[commit] = append(order, commit), tip
	}
	return order, source, err
}

// listing is the paths that matter to the gate in a tree or an index.
type listing struct {
	files map[string]version
	// sparse are the paths that git keeps out of the work tree.
	sparse map[string]bool
	// unmerged are the sides of conflicts.
	unmerged []change
	// conflicted is whether any path is unmerged, whether it matters or not.
	conflicted bool
}

type pathFilter func(path, mode string) bool

func (g *git) listTree(tree string, matters pathFilter) (listing, error) {
	v := listing{files: map[string]version{}}
	if tree == "" {
		return v, nil
	}
	out, err := g.run(nil, "ls-tree", "-r", "-z", "--full-tree", tree)
	for entry := range strings.SplitSeq(out, "\x00") {
		about, path, _ := strings.Cut(entry, "\t")
		if mode, rest, _ := strings.Cut(about, " "); path != "" && matters(path, mode) {
			_, id, _ := strings.Cut(rest, " ")
			v.files[path] = version{mode, id}
		}
	}
	return v, err
}

// listIndex reads a copy of an index, in the gate's own repository.
func (g *git) listIndex(index string, matters pathFilter) (listing, error) {
	v := listing{files: map[string]version{}, sparse: map[string]bool{}}
	out, err := g.with("GIT_INDEX_FILE="+index).run(nil, "ls-files", "--stage", "-t", "-z")
	for entry := range strings.SplitSeq(out, "\x00") {
		about, path, _ := strings.Cut(entry, "\t")
		if path == "" {
			continue
		}
		tag, about, _ := strings.Cut(about, " ")
		mode, about, _ := strings.Cut(about, " ")
		id, stage, _ := strings.Cut(about, " ")
		file, merged := version{mode, id}, stage == "0"
		v.conflicted = v.conflicted || !merged
		switch {
		case !matters(path, file.mode):
		case merged:
			v.files[path], v.sparse[path] = file, tag == "S"
		default:
			v.unmerged = append(v.unmerged, change{path: path, to: file})
		}
	}
	return v, err
}

// staged compares an index with a commit, or with nothing if head is "". It goes by what
// the index lists and also by the tree that git would commit, which differ if the index's cache of trees lies.
func (g *git) staged(index, gitDir, head string, matters pathFilter) (listed listing, changes []change, err error) {
	copied := g.dir + "/index-now"
	if err := g.copyIndex(index, gitDir, copied); err != nil {
		return listed, nil, err
	}
	if listed, err = g.listIndex(copied, matters); err != nil {
		return listed, nil, err
	}
	committed, err := g.listTree(head, matters)
	if err != nil {
		return listed, nil, err
	}
	for i, side := range listed.unmerged {
		listed.unmerged[i].from = committed.files[side.path]
	}
	if changes = listed.changesFrom(committed); listed.conflicted {
		return listed, changes, nil
	}
	tree, err := g.with("GIT_INDEX_FILE="+copied).run(nil, "write-tree", "--missing-ok")
	if err != nil {
		return listed, nil, err
	}
	if head == "" {
		head = emptyTree(g.repository.SHA256)
	}
	out, err := g.run(nil, slices.Concat([]string{"diff-tree"}, rawDiff, []string{head, strings.TrimSpace(tree)})...)
	if err != nil {
		return listed, nil, err
	}
	written, err := parseRaw(out)
	for _, c := range written {
		if c.to != listed.files[c.path] && (matters(c.path, c.to.mode) || matters(c.path, c.from.mode)) {
			changes = append(changes, c.change)
		}
	}
	return listed, changes, err
}

func emptyTree(sha256 bool) string {
	sum := newHash(sha256)
	sum.Write([]byte("tree 0\x00"))
	return hex.EncodeToString(sum.Sum(nil))
}

// copyIndex takes a missing index to be empty, as git does.
func (g *git) copyIndex(index, gitDir, to string) error {
	_ = os.Remove(to)
	if err := copyFile(index, to); err != nil && !gitrepo.Absent(err) {
		return err
	}
	entries, _, err := gitrepo.List(gitDir, maxTopEntries)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "sharedindex.") {
			err = errors.Join(err, copyFile(filepath.Join(gitDir, entry.Name()), filepath.Join(g.dir, entry.Name())))
		}
	}
	return err
}

func copyFile(from, to string) error {
	source, size, err := gitrepo.OpenRegular(from)
	if err != nil {
		return err
	}
	defer source.Close()
	if size > maxGitOutput {
		return fmt.Errorf("%s is over the limit of 1 GiB", from)
	}
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, io.LimitReader(source, size))
	return errors.Join(err, target.Close())
}

// changesFrom lists how a listing differs from an older one, apart from its conflicts.
func (v listing) changesFrom(old listing) []change {
	var changes []change
	conflicts := map[string]bool{}
	for _, side := range v.unmerged {
		conflicts[side.path] = true
	}
	for path, now := range v.files {
		if now != old.files[path] {
			changes = append(changes, change{path, old.files[path], now})
		}
	}
	for path, before := range old.files {
		if _, kept := v.files[path]; !kept && !conflicts[path] {
			changes = append(changes, change{path: path, from: before})
		}
	}
	return changes
}
