package gate

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// maxElsewhere bounds the worktrees that are observed. Any others count only as they are at the end.
const maxElsewhere = 64

// elsewhere is the repository's other worktrees that the sandbox cannot write, in which the person
// goes on working during a run.
type elsewhere struct {
	common string
	// added says of each whether it appeared during the run. One that is removed stays listed.
	added map[string]bool
}

func newElsewhere(r rules, checkouts []gitrepo.Checkout) elsewhere {
	e := elsewhere{added: map[string]bool{}}
	if len(checkouts) == 0 || checkouts[0].Root != r.plan.Project {
		return e
	}
	e.common = checkouts[0].CommonDir
	for _, c := range checkouts {
		if c.CommonDir == e.common && c.WorkTree != "" && len(e.added) < maxElsewhere && !r.writable(c.WorkTree) {
			e.added[c.WorkTree] = false
		}
	}
	return e
}

func (e elsewhere) registry() string { return e.common + "/worktrees" }

func (e elsewhere) dirs() []string { return slices.Sorted(maps.Keys(e.added)) }

// discover finds the worktrees that the person has added. The sandbox can forge a registration,
// but not the pointer that leads back to it.
func (e elsewhere) discover(r rules, known []gitrepo.Checkout) {
	if e.common == "" {
		return
	}
	entries, _, _ := gitrepo.List(e.registry(), maxTopEntries)
	for _, entry := range entries {
		dir := gitrepo.ProvenWorkTree(filepath.Join(e.registry(), entry.Name()))
		if dir == "" || len(e.added) == maxElsewhere || slices.ContainsFunc(known, func(c gitrepo.Checkout) bool { return c.WorkTree == dir }) {
			continue
		}
		if !r.writable(dir) && !r.writable(dir+"/.git") {
			e.added[dir] = true
		}
	}
}

// inProject returns the path that a file of another worktree would have in the project, and any other as it is.
func (e elsewhere) inProject(project, path string) string {
	for dir := path; len(dir) > 1 && len(e.added) > 0 && !abspath.Within(project, path); dir = filepath.Dir(dir) {
		if _, ok := e.added[dir]; ok {
			return project + strings.TrimPrefix(path, dir)
		}
	}
	return path
}
