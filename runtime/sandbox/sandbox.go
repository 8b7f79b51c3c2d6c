package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/denial"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/egress"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gate"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/initctl"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/limits"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/view"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

const (
	// stopGrace is the time between TERM and KILL.
	stopGrace = 5 * time.Second
	// initGrace is how much longer init gets before it is killed too.
	initGrace = 2 * time.Second
	// maxRepositories bounds what a sandbox can make the launcher remember.
	maxRepositories = 10000
)

// Sandbox is a running sandbox. Its methods are safe for concurrent use.
type Sandbox struct {
	*draft
	started time.Time
	streams *streams
	init    trial
	client  *initctl.Client
	use     *os.File
	group   *limits.Group
	proxy   *egress.Proxy
	log     *denial.Log
	watch   *gate.Watch
	inside  net.Listener
	signals chan os.Signal

	argv       []string
	commandEnv environ.Env
	warnings   []string
	// main is nil for an idle sandbox, and for a command that could not be started, which unstarted explains.
	main      *initctl.Call
	unstarted *initctl.Refusal
	// shell says that the command is an interactive shell, which keeps the terminal for a group of its own.
	shell bool

	// repositories and refFiles belong to the goroutine that reads from init, until that ends.
	repositories, refFiles []string
	stopped                atomic.Bool
	timedOut               atomic.Bool
	cleanUp                []func() error

	done   chan struct{}
	report *Report
	err    error
}

// Name is what [List] and [Attach] know the sandbox by.
func (s *Sandbox) Name() string { return s.name }

// Plan is what the sandbox enforces. It must not be changed.
func (s *Sandbox) Plan() *policy.Plan { return s.plan }

// Wait returns when the command and everything it started have ended, the gate
// has run and all output is written. There is always a report. A command's failure
// is in it; the error is for a sandbox that broke, as when its broker was killed.
func (s *Sandbox) Wait() (*Report, error) {
	<-s.done
	return s.report, s.err
}

// Signal sends a signal to the command.
func (s *Sandbox) Signal(signal syscall.Signal) error {
	return s.client.Tell(wire.Message{ID: wire.MainID, Signal: &wire.Signal{Number: signal}})
}

// Stop sends TERM to every process inside, and KILL after five seconds or when ctx
// ends, whichever is first. It returns once the sandbox has ended.
func (s *Sandbox) Stop(ctx context.Context) {
	s.terminate(stopGrace)
	select {
	case <-ctx.Done():
		s.terminate(0)
		<-s.done
	case <-s.done:
	}
}

func (s *Sandbox) terminate(grace time.Duration) {
	s.stopped.Store(true)
	go func() { _ = s.client.Tell(wire.Message{Stop: &wire.Stop{Grace: grace}}) }()
	go func() {
		select {
		case <-time.After(grace + initGrace):
			s.init.process.Kill()
		case <-s.client.Ended():
		}
	}()
}

// oversee follows the sandbox to its end.
func (s *Sandbox) oversee(ctx context.Context) {
	defer close(s.done)
	defer s.streams.close()
	defer context.AfterFunc(ctx, func() { s.terminate(stopGrace) })()
	if timeout := s.plan.Limits.Timeout; timeout > 0 {
		// Init keeps the time. This is for an init that no longer answers.
		defer time.AfterFunc(timeout+stopGrace+initGrace, func() {
			s.timedOut.Store(true)
			s.init.process.Kill()
		}).Stop()
	}
	if s.signals != nil {
		s.relaySignals()
	}
	<-s.client.Ended()
	if s.client.Closing() == nil {
		s.init.process.Kill()
	}
	s.report, s.err = s.conclude()
}

func (s *Sandbox) record(events *wire.Events) {
	for _, refusal := range events.Denials {
		s.log.Add(denial.Event{Op: refusal.Op, Target: refusal.Target, Decision: refusal.Decision, Count: int64(refusal.Count)})
	}
	s.refFiles = append(s.refFiles, events.RefFiles...)
	for _, path := range events.Repositories {
		// What is made in the private folders never reaches the host's projects.
		private := !abspath.Within(s.plan.Project, path) && abspath.WithinAny(s.plan.Private, path)
		if !private && len(s.repositories) <= maxRepositories && !slices.Contains(s.repositories, path) {
			s.repositories = append(s.repositories, path)
			s.forgetScratchRepositories()
		}
	}
}

// forgetScratchRepositories keeps a test suite's from filling the list. A list that would soon
// be full again stays so, or every new entry would cost a look at them all.
func (s *Sandbox) forgetScratchRepositories() {
	if len(s.repositories) <= maxRepositories {
		return
	}
	standing := slices.DeleteFunc(slices.Clone(s.repositories), func(path string) bool {
		_, err := os.Lstat(path)
		return gitrepo.Absent(err)
	})
	if len(standing) <= maxRepositories/2 {
		s.repositories = standing
	}
}

// onRelease pushes a step on the clean-up stack.
func (s *Sandbox) onRelease(undo func() error) { s.cleanUp = append(s.cleanUp, undo) }

func (s *Sandbox) release() {
	if s.watch != nil {
		s.watch.Close()
	}
	for _, undo := range slices.Backward(s.cleanUp) {
		if err := undo(); err != nil && !errors.Is(err, net.ErrClosed) {
			s.say("while cleaning up: %s", printable.Text(err.Error()))
		}
	}
	s.cleanUp = nil
}

// say writes one of paddock's own lines.
func (s *Sandbox) say(format string, args ...any) {
	fmt.Fprintf(s.streams.files[2], "paddock: "+format+"\n", args...)
}

// projectWritable reports whether the plan grants a write anywhere in the project.
func projectWritable(plan *policy.Plan) bool {
	return slices.ContainsFunc(view.Shown(plan, false), func(grant policy.Grant) bool {
		return grant.Write && (abspath.Within(plan.Project, grant.Path) || abspath.Within(grant.Path, plan.Project))
	})
}
