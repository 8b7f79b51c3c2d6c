package launch

import (
	"context"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gate"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/versions"
)

func gateOptions(s *site.Site) gate.Options {
	return gate.Options{Planted: s.Planted(), Options: versions.Options{Dir: s.Dirs.Versions(), ProjectDir: s.Project.Dir, Env: s.Env}}
}

// beginGate notes where the refs are, and judges the run at its end. It comes after openJournal.
func (r *Run) beginGate(context.Context) error {
	r.whileInitBuilds(func() error {
		options := gateOptions(r.draft.Site)
		options.Journal = r.journal.run.Dir
		watch, err := gate.Begin(r.draft.Plan, r.draft.Repo, options)
		if err != nil {
			return err
		}
		r.watch = watch
		r.judgeContent(watch.Versions())
		judged := false
		r.onRelease(func() error {
			if !judged {
				watch.Finish() // the launch failed
			}
			return nil
		})
		r.onEnd(func(outcome *Outcome) { outcome.Gate, judged = watch.Judge(), true })
		r.onLastLines(func(outcome *Outcome) string { return outcome.Gate.Text() })
		// Only once those lines are written. If the launcher is killed before, the next launch gives the verdict.
		r.onLastLines(func(*Outcome) string { watch.Finish(); return "" })
		return nil
	})
	return nil
}
