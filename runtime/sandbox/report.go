package sandbox

import (
	"time"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/launch"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/team"
)

// ReportVersion is the format of the reports that this release writes.
const ReportVersion = 1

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
	// Answers are what the person decided during the run, and Questions what they left open.
	Answers   []Answer   `json:"answers,omitempty"`
	Questions []Question `json:"questions,omitempty"`
	// Tasks are those that the run delegated, without their replies.
	Tasks []Task `json:"tasks,omitempty"`
	// Changes are what the run changed on the host, without patches. Files lists the first 1,000.
	Changes Changes `json:"changes,omitzero"`
}

func newReport(o *launch.Outcome) *Report {
	report := &Report{
		Version: ReportVersion, Name: o.Name, Project: o.Project, Role: o.Role, Agent: o.Agent, Command: o.Command,
		Started: o.Started, Seconds: o.Seconds,
		ExitCode: o.ExitCode, CommandExitCode: o.CommandExitCode, TimedOut: o.TimedOut, OutOfMemory: o.OutOfMemory,
		PeakMemoryBytes: o.PeakMemoryBytes, CPUSeconds: o.CPUSeconds,
		Fence: o.Fence, Protections: o.Protections,
		Denials: each(o.Denials, newDenial), DenialsOmitted: o.DenialsOmitted,
		Gate: newGateResult(o.Gate), Tasks: each(o.Tasks, func(t team.Result) Task { return Task(t) }),
		Answers: each(o.Answers, newAnswer), Questions: each(o.Questions, newQuestion), Changes: newChanges(o.Name, o.Project, o.Changes),
	}
	if o.Failure != nil {
		report.Failure = o.Failure.Error()
	}
	return report
}

// each converts a list. The result is never nil, so it is [] in JSON.
func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}
