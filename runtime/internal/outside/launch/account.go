package launch

import (
	"fmt"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/history"
)

// closeJournal sums the run up, and records how it ended. It comes after the gate.
func (r *Run) closeJournal(outcome *Outcome) {
	r.journal.closed = true
	// A copy, as a late checkpoint may still be reading the run.
	run := *r.journal.run
	var err error
	if !r.journal.whole {
		err = run.Seal(time.Now())
	}
	if err == nil {
		outcome.Changes, err = run.Account(history.Host{Env: r.draft.Site.Env, Plan: r.Plan()})
	}
	if err != nil {
		r.say("cannot tell what this run changed: %s", printable.Text(err.Error()))
	}
	end := history.End{
		ExitCode: outcome.exitCode(), Gate: "passed",
		Files: outcome.Changes.Count, Commits: outcome.Changes.Commits(), Changed: outcome.Changes.Any() || err != nil,
	}
	if len(outcome.Gate.Violations) > 0 {
		end.Gate = "failed"
	}
	if end.Changed {
		end.Bytes = run.Size()
	}
	end.Ended = time.Now()
	if err := run.Finish(end); err != nil {
		r.say("cannot record how this run ended: %s", printable.Text(err.Error()))
	}
	if err := run.Prune(end.Ended); err != nil {
		r.say("cannot remove old journals: %s", printable.Text(err.Error()))
	}
}

// account is the line that says what the run changed, or "" if that is nothing.
func (r *Run) account(outcome *Outcome) string {
	if !outcome.Changes.Any() {
		return ""
	}
	choice := ""
	if latest, err := history.Find(r.draft.Site.Project.Runs(), ""); err != nil || latest.Dir != r.journal.run.Dir {
		choice = " --run " + outcome.Name
	}
	verbs := "paddock diff" + choice
	if r.journal.run.Keeps == history.Everything {
		verbs += ", paddock undo" + choice
	}
	return fmt.Sprintf("paddock: exit %d after %s; %s (%s)\n", outcome.ExitCode, roughly(outcome.Seconds), outcome.Changes.Summary(), verbs)
}

// roughly writes a time as 0.3s, 12s, 14m or 3h5m.
func roughly(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	switch {
	case d < 10*time.Second:
		return fmt.Sprintf("%.1fs", seconds)
	case d < 2*time.Minute:
		return d.Round(time.Second).String()
	}
	return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
}

// aboutUndo names what undo cannot bring back, and the undo that repairs a failed gate.
func (r *Run) aboutUndo(outcome *Outcome) string {
	var text strings.Builder
	if count := outcome.Changes.NotKept; count > 0 {
		fmt.Fprintf(&text, "paddock: %s not kept, which undo cannot bring back (paddock diff --stat)\n", history.Count(count, "file"))
		shown := 0
		for _, f := range outcome.Changes.Files {
			if f.NotKept && shown < maxNotKeptLines {
				fmt.Fprintf(&text, "  %s\n", printable.Text(f.Path))
				shown++
			}
		}
	}
	if len(outcome.Gate.Violations) > 0 && outcome.Changes.Any() && r.journal.run.Keeps == history.Everything {
		text.WriteString(repairLine(outcome.Name))
	}
	return text.String()
}

func repairLine(run string) string {
	return "paddock: `paddock undo --run " + printable.Text(run) + "` takes the run back, and with it what the gate found\n"
}
