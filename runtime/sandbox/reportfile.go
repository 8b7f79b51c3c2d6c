package sandbox

import (
	"errors"
	"path/filepath"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/launch"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/reportfile"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// openReport pins the file of Config.Report before the sandbox can move it.
func openReport(cfg Config) (*reportfile.File, error) {
	path := cfg.Report
	if path != "" && cfg.Dir != "" && !filepath.IsAbs(path) {
		path = filepath.Join(cfg.Dir, path)
	}
	return reportfile.Open(path)
}

func writeReport(file *reportfile.File, outcome *launch.Outcome) (*Report, error) {
	report := newReport(outcome)
	return report, reportfile.Write(file, report)
}

// writeRefusal reports a launch that ran nothing, so that no earlier report is taken for it.
func writeRefusal(file *reportfile.File, cause error) error {
	report := &Report{
		Version: ReportVersion, Started: time.Now(), ExitCode: wire.ExitRefused, CommandExitCode: wire.ExitRefused, Failure: cause.Error(), Fence: "none",
		Command: []string{}, Protections: []policy.Protection{}, Denials: []Denial{},
	}
	if overdue, ok := errors.AsType[*launch.Overdue](cause); ok {
		report.ExitCode, report.Gate = wire.ExitGate, newGateResult(overdue.Result)
		cause = &GateError{Result: report.Gate, text: overdue.Error()}
	}
	return errors.Join(cause, reportfile.Write(file, report))
}

// GateError is why [Start] ran nothing: the launcher of an earlier run in the project was killed,
// and that run has now failed the gate. It is returned once.
type GateError struct {
	Result GateResult
	text   string
}

func (e *GateError) Error() string { return e.text }
