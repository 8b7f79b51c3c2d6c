// Package gate judges a run once it has ended: whether each protected path, in the work trees, the
// indexes, the new commits and the refs, holds what the person had or approved. Git can commit a path
// that no file ever had, which the broker cannot see. The gate changes nothing, and runs nothing from
// the repository. The run's journal tells it which changes are the run's own.
package gate

import (
	"slices"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/versions"
)

// Options are the places outside the project that the gate uses.
type Options struct {
	versions.Options
	// Planted, if set, is told of repositories that the run created.
	Planted gitrepo.Planted
}

// Watch is a run that awaits its verdict.
type Watch struct {
	planted  gitrepo.Planted
	rules    rules
	versions *versions.Store
	observer *observer
}

func watch(store *versions.Store, options Options) *Watch {
	if store == nil {
		return nil
	}
	return &Watch{planted: options.Planted, rules: rules{store.Plan()}, versions: store}
}

// Begin is called before the command starts. repo may be nil. The caller closes the Watch.
func Begin(plan *policy.Plan, repo *gitrepo.Repo, options Options) (*Watch, error) {
	store, err := versions.Open(plan, repo, options.Options)
	if err != nil {
		return nil, err
	}
	w := watch(store, options)
	switch {
	case !plan.Host.Broker:
		// Nothing will say when the sandbox is about to change a file.
		w.rules.each(store.Keep, func(string) {}, store.Keep)
		store.Unguarded()
	case len(store.Repositories()) > 0:
		w.observer = observe(w.rules, store)
	}
	return w, nil
}

// Abandoned returns a run in the project, or in a folder above it, whose launcher was killed. It returns nil if there is none.
func Abandoned(project string, options Options) (*Watch, error) {
	store, err := versions.Abandoned(project, options.Options)
	return watch(store, options), err
}

// Versions knows which contents are the person's.
func (w *Watch) Versions() *versions.Store { return w.versions }

// Journal is the folder of the run's journal, or "".
func (w *Watch) Journal() string { return w.versions.Journal() }

// Finish closes the Watch once the person has been given the verdict, or if no command started.
func (w *Watch) Finish() {
	w.versions.Done()
	w.Close()
}

// Close releases the Watch. Unless Finish was called, the run is left for the next launch to judge.
func (w *Watch) Close() {
	w.observer.stop()
	w.versions.Close()
}

// Judge is called when nothing of the sandbox is left running. What the gate cannot tell is a violation.
func (w *Watch) Judge() Result {
	w.observer.stop()
	w.rules = rules{w.versions.Plan()}
	j := &judgement{Watch: w, writes: w.versions.Writes(), found: &findings{project: w.rules.plan.Project}, recorded: map[*versions.Repository]bool{}}
	for _, r := range w.versions.Repositories() {
		if err := r.RecordExposed(); err != nil {
			j.found.violation(r.CommonDir, "paddock's state", "cannot record a new worktree: "+err.Error())
		}
	}
	if j.writes != nil && len(j.writes.Paths) == 0 {
		return j.found.done()
	}
	for _, r := range w.versions.Repositories() {
		changed := func(s *gitread.Snapshot) bool { return s.Changed(w.versions.Started()) }
		if j.writes.Reaches(r.CommonDir) && j.writes != nil || slices.ContainsFunc(r.Snapshots, changed) {
			j.gitChanged = true
			j.audit(r)
		}
	}
	j.inspectWorkTrees()
	j.reportRepositories()
	j.recordNested()
	return j.found.done()
}

// judgement is one pass over an ended run.
type judgement struct {
	*Watch
	// writes is nil if it is not known what the run wrote.
	writes     *versions.Writes
	found      *findings
	gitChanged bool
	// appeared are the new parts of repositories that a walk came across.
	appeared []string
	recorded map[*versions.Repository]bool
}
