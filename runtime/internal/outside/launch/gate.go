package launch

import (
	"context"
	"os"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gate"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// maxRepositories bounds what a sandbox can make the launcher remember.
const maxRepositories = 10000

// beginGate notes the state of the protected paths, and judges the run against it at the end.
func (r *Run) beginGate(context.Context) error {
	d, seen := r.draft, &gitActivity{plan: r.Plan()}
	r.onEvents(seen.record)
	r.whileInitBuilds(func() error {
		watch, err := gate.Begin(d.Plan, d.Repo, gate.Options{StateDir: d.Site.Project.Dir, SharedDir: d.Site.Dirs.Versions(), Env: d.Site.Env, Planted: d.Site.Planted()})
		if err != nil {
			return err
		}
		r.judgeContent(watch.Versions())
		r.onRelease(func() error {
			if watch != nil {
				watch.Close()
			}
			return nil
		})
		r.onEnd(func(outcome *Outcome) {
			// With too many new repositories to list, the gate must look for itself.
			brokered := d.Plan.Host.Broker && len(seen.repositories) <= maxRepositories
			// If the gate could not tell, that is among the violations.
			outcome.Gate, _ = watch.Finish(gate.Run{Brokered: brokered, Repositories: seen.repositories, RefFiles: seen.refFiles})
			watch = nil
		})
		r.onLastLines(func(outcome *Outcome) string { return outcome.Gate.Text() })
		return nil
	})
	return nil
}

// gitActivity is the repositories that the sandbox made, and the refs that it wrote.
type gitActivity struct {
	plan                   *policy.Plan
	repositories, refFiles []string
}

func (a *gitActivity) record(events *wire.Events) {
	a.refFiles = append(a.refFiles, events.RefFiles...)
	for _, path := range events.Repositories {
		// What is made in the private folders never reaches the host's projects.
		private := !abspath.Within(a.plan.Project, path) && abspath.WithinAny(a.plan.Private, path)
		if !private && len(a.repositories) <= maxRepositories && !slices.Contains(a.repositories, path) {
			a.repositories = append(a.repositories, path)
			a.forgetScratchRepositories()
		}
	}
}

// forgetScratchRepositories drops the repositories that are gone again, such as a test suite's, once the list is full.
// If that frees less than half, the list stays full: otherwise each new entry would cost a look at them all.
func (a *gitActivity) forgetScratchRepositories() {
	if len(a.repositories) <= maxRepositories {
		return
	}
	standing := slices.DeleteFunc(slices.Clone(a.repositories), func(path string) bool {
		_, err := os.Lstat(path)
		return gitrepo.Absent(err)
	})
	if len(standing) <= maxRepositories/2 {
		a.repositories = standing
	}
}
