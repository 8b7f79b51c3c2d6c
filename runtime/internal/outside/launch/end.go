package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/denial"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gate"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/history"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/questions"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/team"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Outcome is how a run ended. sandbox.Report, which is made from it, documents the fields.
type Outcome struct {
	Name, Project, Role, Agent string
	Command                    []string
	Started                    time.Time
	Seconds                    float64

	ExitCode, CommandExitCode int
	TimedOut, OutOfMemory     bool
	// Failure says why the sandbox broke, if it did.
	Failure error

	PeakMemoryBytes int64
	CPUSeconds      float64

	Fence          string
	Protections    []policy.Protection
	Denials        []denial.Entry
	DenialsOmitted int64
	Gate           gate.Result
	Answers        []denial.Answer
	Questions      []questions.Question
	Tasks          []team.Result
	Changes        history.Changes
}

func fenceState(plan *policy.Plan) string {
	if slices.ContainsFunc(plan.Protections, func(p policy.Protection) bool { return p.State != policy.Enforced }) {
		return "degraded"
	}
	return "applied"
}

// conclude runs the gate, cleans up and tells the person, once init has said its last.
func (r *Run) conclude() *Outcome {
	// Init's last message means that every other process has ended, so the gate need not wait while the kernel
	// tears the namespaces down. Without that message, only reaping init shows it.
	reaped := sync.OnceValue(r.init.Process.Wait)
	if r.client.Closing() == nil {
		reaped()
	}
	outcome := &Outcome{
		Name: r.draft.Name, Project: r.draft.Site.Project.Root, Role: r.Plan().Role, Agent: r.draft.Agent,
		Command: append([]string{}, r.scrub(r.draft.Site.Config.Command)...), Started: r.started, Seconds: time.Since(r.started).Seconds(),
		Fence: fenceState(r.Plan()), Protections: r.Plan().Protections,
	}
	limited := r.group.Usage()
	outcome.Failure = r.recordEnd(outcome)

	for _, finish := range r.hooks.end {
		finish(outcome)
	}
	r.release()
	used := reaped()
	outcome.OutOfMemory, outcome.PeakMemoryBytes = limited.OOMKilled, cmp.Or(limited.PeakMemory, used.Maxrss<<10)
	outcome.CPUSeconds = max(limited.CPU, time.Duration(used.Utime.Nano()+used.Stime.Nano())).Seconds()
	outcome.Denials, outcome.DenialsOmitted = r.log.Entries(), r.log.Omitted()

	outcome.ExitCode = outcome.exitCode()
	r.explain(outcome)
	return outcome
}

func (o *Outcome) exitCode() int {
	switch {
	case len(o.Gate.Violations) > 0:
		return wire.ExitGate
	case o.TimedOut:
		return wire.ExitTimeout
	case o.Failure != nil:
		return wire.ExitRefused
	}
	return o.CommandExitCode
}

// recordEnd notes how the command ended, and returns why the sandbox broke, if it did.
func (r *Run) recordEnd(outcome *Outcome) (failure error) {
	if r.unstarted != nil {
		outcome.CommandExitCode = r.unstarted.Code
	} else if r.main != nil {
		var err error
		if outcome.CommandExitCode, err = r.main.Wait(context.Background()); err != nil {
			outcome.CommandExitCode = wire.ExitKilled
		}
	}
	closing := r.client.Closing()
	outcome.TimedOut = r.timedOut.Load() || closing != nil && closing.TimedOut
	switch {
	case r.mounts.failure.Load() != nil:
		failure = fmt.Errorf("the sandbox was ended: %w", *r.mounts.failure.Load())
	case closing != nil && closing.Failure != "":
		failure = fmt.Errorf("the sandbox was ended: %s", closing.Failure)
	case closing == nil && !outcome.TimedOut && !r.stopped.Load():
		failure = errors.New("the sandbox was ended: its init, which is also the write broker, died")
	}
	return failure
}

func (r *Run) explain(outcome *Outcome) {
	stderr := r.streams.Files[2]
	if !r.draft.Site.Config.Quiet {
		refused, asked := r.digest(outcome)
		fmt.Fprint(stderr, refused, r.account(outcome), r.unsigned(outcome), asked)
	}
	if r.unstarted != nil {
		r.say("%v", r.unstarted)
	}
	if limit := r.Plan().Limits.Memory; outcome.OutOfMemory && limit > 0 {
		r.say("out of memory: the kernel killed a process at the limit of %d MiB; limits.memory raises it", limit>>20)
	} else if outcome.OutOfMemory {
		r.say("out of memory: the kernel killed a process; the policy sets no memory limit, so look at the host's")
	}
	if outcome.TimedOut {
		r.say("timed out after %v; --timeout or limits.timeout gives it longer", r.Plan().Limits.Timeout)
	}
	if outcome.Failure != nil {
		r.say("%v", outcome.Failure)
	}
	for _, text := range r.hooks.lastLines {
		fmt.Fprint(stderr, text(outcome))
	}
}
