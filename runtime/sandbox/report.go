package sandbox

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
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// ReportVersion is the format of the reports that this release writes.
const ReportVersion = 1

// Denial is one kind of refusal: its Op, Target, Rule and Remedy, and a Count of how often it happened.
type Denial = denial.Entry

// GateResult is the gate's verdict: Violations fail it, and Notices are for a person to look at.
type GateResult = gate.Result

// Finding is one entry of a GateResult: a Path, Where it changed, and the Reason that it matters.
type Finding = gate.Finding

// Report is the outcome of a run. As JSON it is the file that `--report` writes.
type Report struct {
	Version int       `json:"version"`
	Name    string    `json:"name"`
	Project string    `json:"project"`
	Role    string    `json:"role,omitempty"`
	Agent   string    `json:"agent,omitempty"`
	Command []string  `json:"command"`
	Started time.Time `json:"started"`
	Seconds float64   `json:"seconds"`

	// ExitCode is what `paddock run` exits with: 123 for a gate violation, 124 for a
	// timeout, 125 for a Failure, else CommandExitCode, which is 128+n after signal n.
	ExitCode        int    `json:"exit_code"`
	CommandExitCode int    `json:"command_exit_code"`
	TimedOut        bool   `json:"timed_out"`
	OutOfMemory     bool   `json:"out_of_memory"`
	Failure         string `json:"failure,omitempty"`

	// PeakMemoryBytes is the whole tree's under a memory limit, else that of its largest process.
	PeakMemoryBytes int64   `json:"peak_memory_bytes"`
	CPUSeconds      float64 `json:"cpu_seconds"`

	// Fence is "applied", "degraded" if any of Protections is not enforced, or "none" if nothing was run.
	Fence       string              `json:"fence"`
	Protections []policy.Protection `json:"protections"`
	Denials     []Denial            `json:"denials"`
	// DenialsOmitted counts the refusals for which Denials had no room.
	DenialsOmitted int64      `json:"denials_omitted"`
	Gate           GateResult `json:"gate"`
}

func fenceState(plan *policy.Plan) string {
	if slices.ContainsFunc(plan.Protections, func(p policy.Protection) bool { return p.State != policy.Enforced }) {
		return "degraded"
	}
	return "applied"
}

// conclude runs the gate, cleans up and tells the person, once init has said its last.
func (s *Sandbox) conclude() (*Report, error) {
	// After its last message init is alone, and the kernel takes a while over its namespaces.
	reaped := sync.OnceValue(s.init.process.Wait)
	if s.client.Closing() == nil {
		reaped()
	}
	report := &Report{
		Version: ReportVersion, Name: s.name, Project: s.project.Root, Role: s.plan.Role, Agent: s.agent,
		Command: append([]string{}, s.proxy.Scrub(s.cfg.Command)...), Started: s.started, Seconds: time.Since(s.started).Seconds(),
		Fence: fenceState(s.plan), Protections: s.plan.Protections,
	}
	limited := s.group.Usage()
	failure := s.recordEnd(report)

	// With too many new repositories to list, the gate must look for itself.
	brokered := s.plan.Host.Broker && len(s.repositories) <= maxRepositories
	// If the gate could not tell, that is among the violations.
	if s.contained == nil {
		report.Gate, _ = s.watch.Finish(gate.Run{Brokered: brokered, Repositories: s.repositories, RefFiles: s.refFiles})
	}
	s.watch = nil
	s.release()
	used := reaped()
	report.OutOfMemory, report.PeakMemoryBytes = limited.OOMKilled, cmp.Or(limited.PeakMemory, used.Maxrss<<10)
	report.CPUSeconds = max(limited.CPU, time.Duration(used.Utime.Nano()+used.Stime.Nano())).Seconds()
	report.Denials, report.DenialsOmitted = append([]Denial{}, s.log.Entries()...), s.log.Omitted()

	switch {
	case len(report.Gate.Violations) > 0:
		report.ExitCode = wire.ExitGate
	case report.TimedOut:
		report.ExitCode = wire.ExitTimeout
	case failure != nil:
		report.ExitCode = wire.ExitRefused
	default:
		report.ExitCode = report.CommandExitCode
	}
	s.explain(report)
	return report, failure
}

// recordEnd notes how the command ended, and returns why the sandbox broke, if it did.
func (s *Sandbox) recordEnd(report *Report) (failure error) {
	if s.unstarted != nil {
		report.CommandExitCode = s.unstarted.Code
	} else if s.main != nil {
		var err error
		if report.CommandExitCode, err = s.main.Wait(context.Background()); err != nil {
			report.CommandExitCode = wire.ExitKilled
		}
	}
	closing := s.client.Closing()
	report.TimedOut = s.timedOut.Load() || closing != nil && closing.TimedOut
	switch {
	case closing != nil && closing.Failure != "":
		failure = fmt.Errorf("the sandbox was ended: %s", closing.Failure)
	case closing == nil && !report.TimedOut && !s.stopped.Load():
		failure = errors.New("the sandbox was ended: its init, which is also the write broker, died")
	}
	if failure != nil {
		report.Failure = failure.Error()
	}
	return failure
}

func (s *Sandbox) explain(report *Report) {
	stderr := s.streams.files[2]
	if !s.cfg.Quiet {
		fmt.Fprint(stderr, denial.Digest(report.Denials, report.DenialsOmitted, s.project.Root))
	}
	if s.unstarted != nil {
		s.say("%v", s.unstarted)
	}
	if limit := s.plan.Limits.Memory; report.OutOfMemory && limit > 0 {
		s.say("out of memory: the kernel killed a process at the limit of %d MiB; limits.memory raises it", limit>>20)
	} else if report.OutOfMemory {
		s.say("out of memory: the kernel killed a process; the policy sets no memory limit, so look at the host's")
	}
	if report.TimedOut {
		s.say("timed out after %v; --timeout or limits.timeout gives it longer", s.plan.Limits.Timeout)
	}
	if report.Failure != "" {
		s.say("%s", report.Failure)
	}
	fmt.Fprint(stderr, report.Gate.Text())
}
