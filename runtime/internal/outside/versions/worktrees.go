package versions

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// A worktree is exposed if it appeared during a run, where the sandbox could write. Later runs
// protect files in it, but by then those may hold what that sandbox wrote.

func (s *Store) exposures() gitrepo.Planted {
	return gitrepo.Planted(filepath.Join(s.options.ProjectDir, "exposed"))
}

// registration stays the same when a worktree is moved, and differs for a later one of the same name.
func registration(gitDir string) string { return fmt.Sprint(gitDir, "\x00", gitread.Birth(gitDir)) }

func (s *Store) exposed(c gitrepo.Checkout) bool {
	return c.GitDir != c.CommonDir && c.WorkTree != s.plan.Project && s.writable(c.WorkTree) && s.exposures().Has(registration(c.GitDir))
}

// exempt reports whether the whole protected list does not hold in a worktree, as under an agent's
// folder of checkouts or outside the project. The person could later move it to where the list does.
func (s *Store) exempt(dir string) bool {
	return s.writable(dir) && (!abspath.Within(s.plan.Project, dir) || !s.protected(dir+"/paddock.toml"))
}

// RecordExposed is called when a run has ended. It counts a registration that leads nowhere too,
// since `git worktree repair` can complete it.
func (r *Repository) RecordExposed() error {
	s := r.store
	entries, _, err := gitrepo.List(r.CommonDir+"/worktrees", gitread.MaxTopEntries)
	if gitrepo.Absent(err) {
		return nil
	}
	for _, entry := range entries {
		gitDir := abspath.Real(r.CommonDir + "/worktrees/" + entry.Name())
		if slices.ContainsFunc(r.Snapshots, func(c *gitread.Snapshot) bool { return c.GitDir == gitDir && c.WorkTree != "" && !s.exempt(c.WorkTree) }) {
			continue
		}
		if dir, key := gitrepo.ProvenWorkTree(gitDir), registration(gitDir); (dir == "" || s.writable(dir)) && !s.exposures().Has(key) {
			err = errors.Join(err, s.exposures().Record(key, s.plan.Project))
		}
	}
	return err
}
