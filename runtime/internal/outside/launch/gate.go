package launch

import (
	"context"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gate"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/load"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/versions"
)

func gateOptions(s *site.Site) gate.Options {
	return gate.Options{Planted: s.Planted(), Options: versions.Options{Dir: s.Dirs.Versions(), ProjectDir: s.Project.Dir, Env: s.Env}}
}

// beginGate notes where the refs are, and judges the run at its end. It comes after openJournal.
func (r *Run) beginGate(ctx context.Context) error {
	r.whileInitBuilds(func() error {
		options := gateOptions(r.draft.Site)
		options.Journal, options.LivePlan = r.journal.run.Dir, r.Plan
		switches := &load.Switches{TrustDir: r.draft.Site.Dirs.Trust(), Project: r.draft.Site.Project.Root}
		options.Landing = func(path string, mode uint32, content []byte) {
			if err := switches.Note(path, mode, content); err != nil {
				r.say("cannot record that %s is being replaced, so check it before the next run: %s", printable.Text(path), printable.Text(err.Error()))
			}
		}
		watch, err := gate.Begin(r.draft.Plan, r.draft.Repo, options)
		if err != nil {
			return err
		}
		r.judgeContent(watch.Versions())
		judged := false
		r.onRelease(func() error {
			if !judged {
				watch.Finish() // the launch failed
			}
			return nil
		})
		// Before the hook below, so that no fetch is under way when the gate judges.
		if err := r.openRemotes(ctx, watch.Versions()); err != nil {
			return err
		}
		r.onEnd(func(outcome *Outcome) { outcome.Gate, judged = watch.Judge(), true })
		r.onLastLines(func(outcome *Outcome) string { return outcome.Gate.Text() })
		// Only once those lines are written. If the launcher is killed before, the next launch gives the verdict.
		r.onLastLines(func(*Outcome) string { watch.Finish(); return "" })
		return nil
	})
	return nil
}
