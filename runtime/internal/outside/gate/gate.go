// Package gate checks that protected paths did not change in a work tree, an index, a
// commit or a ref. It is the second line: git can commit a path that no file ever had,
// which the kernel cannot see. It changes nothing, and runs nothing from the repository.
package gate

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/versions"
)

// Options are the places outside the project that the gate uses.
type Options struct {
	// StateDir is a folder that no sandbox can write.
	StateDir string
	// SharedDir is the same, for all projects.
	SharedDir string
	// Env is the host's environment, for its PATH.
	Env []string
	// Planted, if set, is told of repositories that the run created.
	Planted gitrepo.Planted
}

// Run is what the launcher knows about a run that has ended.
type Run struct {
	// Brokered is whether the sandbox was unable to change protected paths in the work tree.
	Brokered bool
	// Repositories are the entries that the sandbox created or moved which may make a repository.
	Repositories []string
	// RefFiles are the paths that may hold refs and that the sandbox tried to change, or a folder above them.
	RefFiles []string
}

// Watch holds the state from before a run.
type Watch struct {
	options  Options
	rules    rules
	repo     gitrepo.Repo
	started  unix.Timespec
	hadGit   bool
	before   map[string]*snapshot
	files    *workTree
	observer *observer
	versions *versions.Store
	// brokered says of a file of refs whether the broker would hear of every change to it.
	brokered map[string]bool
}

// Begin is called before the command starts. repo may be nil.
func Begin(plan *policy.Plan, repo *gitrepo.Repo, options Options) (*Watch, error) {
	w := &Watch{options: options, rules: rules{plan}, before: map[string]*snapshot{}, brokered: map[string]bool{}}
	if repo != nil {
		w.repo = *repo
	}
	// The clock that stamps files.
	if err := unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &w.started); err != nil {
		return nil, err
	}
	var err error
	if w.versions, err = versions.Open(plan, repo, versions.Options{Dir: options.SharedDir, ProjectDir: options.StateDir, Env: options.Env}); err != nil {
		return nil, err
	}
	_, w.hadGit = stampOf(filepath.Join(plan.Project, ".git"))
	for _, c := range w.repo.Checkouts {
		before, err := takeSnapshot(c, options.StateDir)
		if err != nil {
			w.Close()
			return nil, fmt.Errorf("the gate cannot read the repository: %w", err)
		}
		w.before[c.GitDir] = before
		w.noteBrokered(before)
	}
	w.files = newWorkTree(w.rules, w.repo.Checkouts)
	switch {
	case !plan.Host.Broker:
		w.files.remember()
	case len(w.repo.Checkouts) > 0:
		w.files.elsewhere = newElsewhere(w.rules, w.repo.Checkouts)
		w.observer = observe(w.files)
	}
	return w, nil
}

// Versions knows which contents are the person's.
func (w *Watch) Versions() *versions.Store { return w.versions }

// Close releases a Watch that will not be finished.
func (w *Watch) Close() {
	w.observer.stop()
	w.versions.Done()
	w.versions.Close()
	for _, before := range w.before {
		before.close()
	}
}

// Finish is called when nothing of the sandbox is left running. If the gate cannot
// tell what happened, the error is also among the Result's violations.
func (w *Watch) Finish(run Run) (Result, error) {
	defer w.Close()
	w.observer.stop()
	w.files.elsewhere.discover(w.rules, w.repo.Checkouts)
	found := &findings{project: w.rules.plan.Project}
	var failures []error
	gitChanged := false
	for _, checkouts := range byRepository(w.repo.Checkouts) {
		if err := w.recordExposed(checkouts[0].CommonDir); err != nil {
			failures = append(failures, err)
			found.violation(string(w.exposures()), "paddock's state", "cannot record a new worktree: "+err.Error())
		}
		if !slices.ContainsFunc(checkouts, func(c gitrepo.Checkout) bool { return w.before[c.GitDir].changed(w.started) }) {
			continue
		}
		gitChanged = true
		if err := w.audit(checkouts, run, found); err != nil {
			failures = append(failures, err)
			found.violation(checkouts[0].CommonDir, "git folder", "the gate cannot tell what changed: "+err.Error())
		}
	}
	if !run.Brokered {
		// A broker that lost count leaves no other way to find new repositories than a walk.
		w.files.report(found, w.started, gitChanged || w.rules.plan.Host.Broker || w.rules.needWalk())
	}
	if err := w.reportRepositories(run, found); err != nil {
		failures = append(failures, err)
		found.violation(string(w.options.Planted), "paddock's state", "cannot record a new repository: "+err.Error())
	}
	return found.done(), errors.Join(failures...)
}

// byRepository groups the checkouts that share their objects and refs.
func byRepository(checkouts []gitrepo.Checkout) [][]gitrepo.Checkout {
	var groups [][]gitrepo.Checkout
	for _, c := range checkouts {
		at := slices.IndexFunc(groups, func(group []gitrepo.Checkout) bool { return group[0].CommonDir == c.CommonDir })
		if at < 0 {
			at, groups = len(groups), append(groups, nil)
		}
		groups[at] = append(groups[at], c)
	}
	return groups
}
