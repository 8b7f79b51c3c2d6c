package gate

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// A worktree is exposed if it appeared during a run, where the sandbox could write. Later runs
// protect files in it, but by then those may hold what that sandbox wrote.

func (w *Watch) exposures() gitrepo.Planted {
	return gitrepo.Planted(filepath.Join(w.options.StateDir, "exposed"))
}

// registration stays the same when a worktree is moved, and differs for a later one of the same name.
func registration(gitDir string) string { return fmt.Sprint(gitDir, "\x00", birth(gitDir)) }

func (w *Watch) exposed(c gitrepo.Checkout) bool {
	return c.GitDir != c.CommonDir && w.rules.writable(c.WorkTree) && w.exposures().Has(registration(c.GitDir))
}

// exempt reports whether the protected list does not hold in a worktree, as under .claude/worktrees
// or outside the project. The person could later move it to where the list does.
func (w *Watch) exempt(dir string) bool {
	return w.rules.writable(dir) && !w.rules.protected(dir+"/paddock.toml")
}

// recordExposed counts a registration that leads nowhere too, since `git worktree repair` can complete it.
func (w *Watch) recordExposed(common string) error {
	entries, _, err := gitrepo.List(common+"/worktrees", maxTopEntries)
	if gitrepo.Absent(err) {
		return nil
	}
	for _, entry := range entries {
		gitDir := abspath.Real(common + "/worktrees/" + entry.Name())
		if before := w.before[gitDir]; before != nil && before.WorkTree != "" && !w.exempt(before.WorkTree) {
			continue
		}
		if dir, key := gitrepo.ProvenWorkTree(gitDir), registration(gitDir); (dir == "" || w.rules.writable(dir)) && !w.exposures().Has(key) {
			err = errors.Join(err, w.exposures().Record(key, w.rules.plan.Project))
		}
	}
	return err
}
