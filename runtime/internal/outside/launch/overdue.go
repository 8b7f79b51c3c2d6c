package launch

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gate"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/history"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// orphanWait is how long the sandbox of a killed launcher may take to end.
const orphanWait = 10 * time.Second

// Overdue is the failed verdict on earlier runs whose launchers were killed.
type Overdue struct {
	Result gate.Result
	names  []string
	// repairs has a line for each run that can be undone.
	repairs string
}

func (o *Overdue) Error() string {
	return fmt.Sprintf("nothing was run: the launcher of an earlier run here (%s) was killed, so that run was judged first.\n%s%sThis is said once. Run the command again to go on.",
		printable.Text(strings.Join(o.names, ", ")), o.Result.Text(), o.repairs)
}

// judgeOverdue gives the verdicts that killed launchers owe, and returns their notices. It comes before
// the project is looked for, since such a run may have made the repository that would decide it.
func judgeOverdue(ctx context.Context, cfg site.Config) (notices []string, err error) {
	s := &site.Site{Config: cfg, Env: site.HostEnv(cfg.Env)}
	if s.Dirs, err = state.Locate(s.Env); err != nil {
		return nil, err
	}
	// The launch itself explains a folder that is not there.
	s.Dir, _ = site.RealFolder(cfg.Dir)
	dir, missing := site.RealFolder(cmp.Or(s.Absolute(cfg.Project), s.Dir))
	if missing != nil {
		return nil, nil
	}
	var overdue Overdue
	var judged []*gate.Watch
	for {
		watch, err := gate.Abandoned(dir, gateOptions(s))
		if err != nil {
			return nil, err
		}
		if watch == nil {
			break
		}
		// If a later one cannot be judged, this verdict is left for the next launch too.
		defer watch.Close()
		name, result, err := judgeKilled(ctx, watch)
		if err != nil {
			return nil, err
		}
		judged = append(judged, watch)
		if overdue.Result.Add(result); len(result.Violations) > 0 {
			overdue.names = append(overdue.names, name)
			if run, err := history.Open(watch.Journal()); err == nil && run.Keeps == history.Everything {
				overdue.repairs += repairLine(name)
			}
		}
	}
	for _, watch := range judged {
		watch.Finish()
	}
	if len(overdue.names) > 0 {
		return nil, &overdue
	}
	for _, f := range overdue.Result.Notices {
		notices = append(notices, printable.Text(fmt.Sprintf("from an earlier run, whose launcher was killed: %s: %s: %s", f.Path, f.Where, f.Reason)))
	}
	return notices, nil
}

func judgeKilled(ctx context.Context, watch *gate.Watch) (name string, result gate.Result, err error) {
	run, err := history.Open(watch.Journal())
	if err != nil {
		// Without its journal, the gate holds the run to account for all that has changed.
		return "name unknown", watch.Judge(), nil
	}
	ctx, cancel := context.WithTimeout(ctx, orphanWait)
	defer cancel()
	for run.Live() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return "", result, fmt.Errorf("the launcher of %s was killed, but its paddock-init has not ended, so that run cannot be judged yet.\n  If that process is stopped, continue or kill it", printable.Text(run.Name))
		}
	}
	if run.End != nil {
		return run.Name, watch.Judge(), nil
	}
	// The verdict matters more than the account, which a full disk may refuse.
	_ = run.Seal(time.Time{})
	result = watch.Judge()
	end := history.End{Ended: time.Now(), Killed: true, Gate: "passed"}
	if len(result.Violations) > 0 {
		end.Gate = "failed"
	}
	_ = run.Finish(end)
	return run.Name, result, nil
}
