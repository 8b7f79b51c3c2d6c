package sandbox

import (
	"cmp"
	"context"
	"sync"
	"syscall"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/launch"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
)

// Sandbox is a running sandbox. Its methods are safe for concurrent use.
type Sandbox struct {
	run  *launch.Run
	wait func() (*Report, error)
}

// Start builds a sandbox, checks its fence and starts the command. An error means
// that nothing was run; a command that cannot be found is in the [Report], as status 127.
// When ctx ends the sandbox is stopped. Call [Sandbox.Wait] for the outcome.
func Start(ctx context.Context, cfg Config) (*Sandbox, error) {
	file, err := openReport(cfg)
	if err != nil {
		return nil, err
	}
	shield := launch.NewShield(cfg.RelaySignals)
	run, err := launch.Start(ctx, site.Config(cfg))
	if err != nil {
		defer shield.Lower()
		return nil, writeRefusal(file, err)
	}
	shield.Raise()
	return &Sandbox{run, sync.OnceValues(func() (*Report, error) {
		defer shield.Lower()
		report, err := writeReport(file, run.Wait())
		return report, cmp.Or(run.Wait().Failure, err)
	})}, nil
}

// Plan returns what [Start] would enforce on this host. It tries the kernel's features, and runs no command.
// A plan that cannot be enforced is no error: its Refusal method says so.
func Plan(cfg Config) (*policy.Plan, error) { return launch.Plan(site.Config(cfg)) }

// Name is what [List] and [Attach] know the sandbox by.
func (s *Sandbox) Name() string { return s.run.Name() }

// Plan is what the sandbox enforces. It must not be changed.
func (s *Sandbox) Plan() *policy.Plan { return s.run.Plan() }

// Wait returns when the command and everything it started have ended, the gate
// has run and all output is written. There is always a report. A command's failure
// is in it; the error is for a sandbox that broke, as when its broker was killed,
// or else for a Config.Report that could not be written.
func (s *Sandbox) Wait() (*Report, error) { return s.wait() }

// Signal sends a signal to the command.
func (s *Sandbox) Signal(signal syscall.Signal) error { return s.run.Signal(signal) }

// Stop sends TERM to every process inside, and KILL after five seconds or when ctx
// ends, whichever is first. It returns once the sandbox has ended.
func (s *Sandbox) Stop(ctx context.Context) { s.run.Stop(ctx) }

// ProbeResult says whether a sandbox can write a path of the host.
type ProbeResult struct {
	Path string `json:"path"`
	// Outcome is "writable": the write worked and would land on the host; "denied": the
	// sandbox stopped it, or hides or shadows the path; or "unknown": anything else.
	Outcome string `json:"outcome"`
	Detail  string `json:"detail"`
	// Rule is the policy's deciding rule, where it agrees with the outcome.
	Rule string `json:"rule"`
}

// Probe makes a real write attempt, by a process under exactly the command's confinement.
// It leaves nothing behind and changes no content. A relative path starts at the project.
func (s *Sandbox) Probe(ctx context.Context, path string) ProbeResult {
	return ProbeResult(s.run.Probe(ctx, path))
}
