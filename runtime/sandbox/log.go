package sandbox

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/denial"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/history"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/live"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
)

const hookLogTimeout = 2 * time.Second

// Log is the denials of one run, and the decisions of its hook.
type Log struct {
	Version      int            `json:"version"`
	Project      string         `json:"project"`
	Run          string         `json:"run"`
	Started      time.Time      `json:"started"`
	Denials      []Denial       `json:"denials"`
	Omitted      int64          `json:"omitted"`
	Hooks        []HookDecision `json:"hooks"`
	HooksOmitted int64          `json:"hooks_omitted"`
	Answers      []Answer       `json:"answers,omitempty"`
	// Account is nil once the run's journal has been pruned.
	Account     *Account     `json:"account,omitempty"`
	Checkpoints []Checkpoint `json:"checkpoints,omitempty"`
}

// Denial is one kind of refusal, and how often it happened.
type Denial struct {
	Op        string    `json:"op"`
	Target    string    `json:"target"`
	Rule      string    `json:"rule"`
	Protected bool      `json:"protected,omitempty"`
	Remedy    string    `json:"remedy,omitempty"`
	Count     int64     `json:"count"`
	First     time.Time `json:"first"`
}

// HookDecision is one decision of the agents' hook. It comes from inside the sandbox,
// so it shows that the hook was reached and proves nothing more.
type HookDecision struct {
	Time     time.Time `json:"time"`
	Role     string    `json:"role,omitempty"`
	Subagent string    `json:"subagent,omitempty"`
	Tool     string    `json:"tool"`
	Target   string    `json:"target,omitempty"`
	// Action is allow, ask or deny.
	Action policy.Action `json:"action"`
	Rule   string        `json:"rule,omitempty"`
	Reason string        `json:"reason,omitempty"`
	Remedy string        `json:"remedy,omitempty"`
}

func newDenial(entry denial.Entry) Denial { return Denial(entry) }

// Text is the whole log, for a terminal.
func (l Log) Text() string {
	return denial.Record{
		Project: l.Project, Run: l.Run, Started: l.Started, Omitted: l.Omitted, HooksOmitted: l.HooksOmitted,
		Denials: each(l.Denials, func(d Denial) denial.Entry { return denial.Entry(d) }),
		Hooks:   each(l.Hooks, func(h HookDecision) denial.HookEvent { return denial.HookEvent(h) }),
		Answers: each(l.Answers, func(a Answer) denial.Answer { return denial.Answer(a) }),
	}.Text() + l.historyText()
}

// ReadLog returns the log of the latest run of this name in cfg's project, or of the
// latest run of all if name is "". The run may still be going.
func ReadLog(cfg Config, name string) (Log, error) {
	s, err := history.Locate(site.Config(cfg))
	if err != nil {
		return Log{}, err
	}
	run, _ := history.Find(s.Project.Runs(), name)
	log, err := denial.Read(s.Project.Logs(), name)
	if run != nil && log.Run != run.Name {
		// The latest log is a task's, or this run's has been pruned.
		if log, err = denial.Read(s.Project.Logs(), run.Name); errors.Is(err, denial.ErrNoRun) {
			log, err = denial.Record{Run: run.Name, Started: run.Started}, nil
		}
	}
	public := Log{
		Version: log.Version, Project: s.Project.Root, Run: log.Run, Started: log.Started, Omitted: log.Omitted, HooksOmitted: log.HooksOmitted,
		Denials: each(log.Denials, newDenial),
		Hooks:   each(log.Hooks, func(h denial.HookEvent) HookDecision { return HookDecision(h) }),
		Answers: each(log.Answers, newAnswer),
	}
	if run != nil && err == nil {
		var list []history.Checkpoint
		list, err = run.Checkpoints()
		public.Account, public.Checkpoints = new(newAccount(run)), each(list, newCheckpoint)
	}
	return public, err
}

// LogHook adds a decision to the sandbox's log, which sets its time.
func (e *Enclosure) LogHook(decision HookDecision) error {
	body, err := pathjson.Marshal(denial.Clipped(denial.HookEvent(decision)))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), hookLogTimeout)
	defer cancel()
	_, err = e.post(ctx, live.RouteHookLog, bytes.NewReader(body))
	return err
}
