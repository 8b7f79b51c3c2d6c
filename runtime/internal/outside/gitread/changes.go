package gitread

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

// The modes of a tree's entries.
const (
	ModeFile       = "100644"
	ModeExecutable = "100755"
	ModeLink       = "120000"
	ModeGitlink    = "160000"
)

// Version is what a path holds, in git's terms. The zero value is absence.
type Version struct {
	Mode string `json:"mode,omitempty"`
	ID   string `json:"id,omitempty"`
}

// Absent reports whether the path holds nothing.
func (v Version) Absent() bool { return v == Version{} }

func makeVersion(mode, id string) Version {
	if mode == "000000" {
		return Version{}
	}
	return Version{mode, id}
}

// Change is one path going from one version to another.
type Change struct {
	Path     string
	From, To Version
}

// Verb names the change for a person.
func (c Change) Verb() string {
	switch {
	case c.To.Absent():
		return "deleted"
	case c.From.Absent():
		return "added"
	case c.From.ID == c.To.ID:
		return "mode changed"
	}
	return "changed"
}

// AddsGitlink reports whether the path becomes a submodule's.
func (c Change) AddsGitlink() bool { return c.To.Mode == ModeGitlink && c.From.Mode != ModeGitlink }

// Committed is a change and the commit that made it.
type Committed struct {
	Change
	Commit string
}

var rawDiff = []string{"-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none"}

var errRawDiff = errors.New("git printed a diff that paddock cannot read")

// parseRaw reads `git diff-tree -z --raw`. For a merge, from is the first parent's version.
func parseRaw(out string) ([]Committed, error) {
	var changes []Committed
	commit := ""
	for out != "" {
		var field string
		field, out, _ = strings.Cut(out, "\x00")
		if IsObjectID(field) {
			commit = field
			continue
		}
		words := strings.Fields(strings.TrimLeft(field, ":"))
		parents := len(field) - len(strings.TrimLeft(field, ":"))
		if parents == 0 || len(words) != 2*parents+3 {
			return nil, errRawDiff
		}
		c := Change{From: makeVersion(words[0], words[parents+1]), To: makeVersion(words[parents], words[2*parents+1])}
		var ended bool
		if c.Path, out, ended = strings.Cut(out, "\x00"); !ended {
			return nil, errRawDiff
		}
		changes = append(changes, Committed{c, commit})
	}
	return changes, nil
}

// Diff takes lines of "COMMIT", or of "NEW OLD". A merge counts where it differs from all its parents.
func (g *Git) Diff(lines []string, paths ...string) ([]Committed, error) {
	if len(lines) == 0 {
		return nil, nil
	}
	out, err := g.Run(lines, slices.Concat([]string{"diff-tree", "--stdin", "-c", "--root"}, rawDiff, []string{"--"}, paths)...)
	if err != nil {
		return nil, err
	}
	return parseRaw(out)
}

// Commits lists what the tips lead to and the known commits do not, each with the tip that led there.
func (g *Git) Commits(tips, known []string) (order []string, source map[string]string, err error) {
	source = map[string]string{}
	if len(tips) == 0 {
		return nil, source, nil
	}
	lines := append([]string{}, tips...)
	for _, id := range known {
		lines = append(lines, "^"+id)
	}
	out, err := g.Run(lines, "log", "--topo-order", "--source", "--format=%H %S", "--ignore-missing", "--stdin")
	for line := range strings.Lines(out) {
		commit, tip, _ := strings.Cut(strings.TrimSpace(line), " ")
		order, source[commit] = append(order, commit), tip
	}
	return order, source, err
}

// Listing is the paths that matter in a tree or an index.
type Listing struct {
	Files map[string]Version
	// Sparse are the paths that git keeps out of the work tree.
	Sparse map[string]bool
	// Unmerged are the sides of conflicts.
	Unmerged []Change
	// conflicted is whether any path is unmerged, whether it matters or not.
	conflicted bool
}

// PathFilter chooses the entries of a Listing.
type PathFilter func(path, mode string) bool

// ListTree lists a tree or a commit, or nothing for "".
func (g *Git) ListTree(tree string, matters PathFilter) (Listing, error) {
	v := Listing{Files: map[string]Version{}}
	if tree == "" {
		return v, nil
	}
	out, err := g.Run(nil, "ls-tree", "-r", "-z", "--full-tree", tree)
	for entry := range strings.SplitSeq(out, "\x00") {
		about, path, _ := strings.Cut(entry, "\t")
		if mode, rest, _ := strings.Cut(about, " "); path != "" && matters(path, mode) {
			_, id, _ := strings.Cut(rest, " ")
			v.Files[path] = Version{mode, id}
		}
	}
	return v, err
}

// ListIndex reads a copy of an index.
func (g *Git) ListIndex(index string, matters PathFilter) (Listing, error) {
	v := Listing{Files: map[string]Version{}, Sparse: map[string]bool{}}
	out, err := g.With("GIT_INDEX_FILE="+index).Run(nil, "ls-files", "--stage", "-t", "-z")
	for entry := range strings.SplitSeq(out, "\x00") {
		about, path, _ := strings.Cut(entry, "\t")
		if path == "" {
			continue
		}
		tag, about, _ := strings.Cut(about, " ")
		mode, about, _ := strings.Cut(about, " ")
		id, stage, _ := strings.Cut(about, " ")
		file, merged := Version{mode, id}, stage == "0"
		v.conflicted = v.conflicted || !merged
		switch {
		case !matters(path, file.Mode):
		case merged:
			v.Files[path], v.Sparse[path] = file, tag == "S"
		default:
			v.Unmerged = append(v.Unmerged, Change{Path: path, To: file})
		}
	}
	return v, err
}

// Staged compares an index with a commit, or with nothing if head is "". It goes by what
// the index lists and also by the tree that git would commit, which differ if the index's cache of trees lies.
func (g *Git) Staged(index, gitDir, head string, matters PathFilter) (listed Listing, changes []Change, err error) {
	copied := g.Dir + "/index-now"
	if err := g.copyIndex(index, gitDir, copied); err != nil {
		return listed, nil, err
	}
	if listed, err = g.ListIndex(copied, matters); err != nil {
		return listed, nil, err
	}
	committed, err := g.ListTree(head, matters)
	if err != nil {
		return listed, nil, err
	}
	for i, side := range listed.Unmerged {
		listed.Unmerged[i].From = committed.Files[side.Path]
	}
	if changes = listed.ChangesFrom(committed); listed.conflicted {
		return listed, changes, nil
	}
	tree, err := g.With("GIT_INDEX_FILE="+copied).Run(nil, "write-tree", "--missing-ok")
	if err != nil {
		return listed, nil, err
	}
	if head == "" {
		head = emptyTree(g.repository.SHA256)
	}
	out, err := g.Run(nil, slices.Concat([]string{"diff-tree"}, rawDiff, []string{head, strings.TrimSpace(tree)})...)
	if err != nil {
		return listed, nil, err
	}
	written, err := parseRaw(out)
	for _, c := range written {
		if c.To != listed.Files[c.Path] && (matters(c.Path, c.To.Mode) || matters(c.Path, c.From.Mode)) {
			changes = append(changes, c.Change)
		}
	}
	return listed, changes, err
}

func emptyTree(sha256 bool) string {
	sum := NewHash(sha256)
	sum.Write([]byte("tree 0\x00"))
	return hex.EncodeToString(sum.Sum(nil))
}

// copyIndex takes a missing index to be empty, as git does.
func (g *Git) copyIndex(index, gitDir, to string) error {
	_ = os.Remove(to)
	if err := copyFile(index, to); err != nil && !gitrepo.Absent(err) {
		return err
	}
	entries, _, err := gitrepo.List(gitDir, MaxTopEntries)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "sharedindex.") {
			err = errors.Join(err, copyFile(filepath.Join(gitDir, entry.Name()), filepath.Join(g.Dir, entry.Name())))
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

// ChangesFrom lists how a listing differs from an older one, apart from its conflicts.
func (v Listing) ChangesFrom(old Listing) []Change {
	var changes []Change
	conflicts := map[string]bool{}
	for _, side := range v.Unmerged {
		conflicts[side.Path] = true
	}
	for path, now := range v.Files {
		if now != old.Files[path] {
			changes = append(changes, Change{path, old.Files[path], now})
		}
	}
	for path, before := range old.Files {
		if _, kept := v.Files[path]; !kept && !conflicts[path] {
			changes = append(changes, Change{Path: path, From: before})
		}
	}
	return changes
}
