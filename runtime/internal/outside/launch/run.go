package launch

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/denial"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/initctl"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/instruct"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/limits"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/network"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/probe"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/team"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/terminal"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// initGrace is how much longer than the command init gets before it is killed too.
const initGrace = 2 * time.Second

// Run is one sandbox, from its launch to its end. Its exported methods are safe for concurrent use.
type Run struct {
	draft   *draft.Draft
	kernel  policy.Host
	started time.Time
	// engine is nil except in a container.
	engine *engine
	part   part

	// The steps of the launch set these, in this order.
	streams     *terminal.Streams
	shell       bool // the command is an interactive shell
	group       *limits.Group
	greeting    func() initctl.Trial // waits for init's hello
	signals     chan os.Signal
	use         *os.File // the lock on the project's state
	log         *denial.Log
	inside      net.Listener
	setup       *wire.Setup
	notices     []string // about setup
	init        initctl.Trial
	network     *network.Network
	roleContext string // what the role's agent is told
	desk        *team.Desk
	argv        []string
	env         environ.Env
	etc         map[string]string // the agent's managed config
	journal     journalSetup
	remotes     gitRemotes
	client      *initctl.Client
	listeners   []*os.File // opened by init, inside
	mounts      liveMounts
	// main is nil for an idle sandbox, and for a command that could not be started, which unstarted explains.
	main      *initctl.Call
	unstarted *initctl.Refusal

	// live is nil until an answer has replaced the draft's plan.
	live   atomic.Pointer[policy.Plan]
	asking asking

	// warnings are shown before the command starts.
	warnings []string
	hooks    hooks

	stopped, timedOut atomic.Bool
	done              chan struct{}
	outcome           *Outcome
}

// Name is what the sandbox is listed by.
func (r *Run) Name() string { return r.draft.Name }

// Plan is what the sandbox enforces now. It must not be changed.
func (r *Run) Plan() *policy.Plan {
	if plan := r.live.Load(); plan != nil {
		return plan
	}
	return r.draft.Plan
}

// Wait returns when every process has ended, the gate has run and all output is written.
func (r *Run) Wait() *Outcome {
	<-r.done
	return r.outcome
}

// Probe makes a real write attempt under the command's confinement.
func (r *Run) Probe(ctx context.Context, path string) probe.Result {
	return r.prober().Probe(ctx, path)
}

func (r *Run) prober() probe.Prober {
	return probe.Prober{Plan: r.Plan(), Layout: r.draft.Layout, Paddock: r.draft.PaddockInside(), Init: r.client}
}

// Signal sends a signal to the command.
func (r *Run) Signal(signal syscall.Signal) error {
	return r.client.Tell(wire.Message{ID: wire.MainID, Signal: &wire.Signal{Number: signal}})
}

// Stop sends TERM to every process inside, and KILL after five seconds or when ctx
// ends, whichever is first. It returns once the sandbox has ended.
func (r *Run) Stop(ctx context.Context) {
	r.terminate(instruct.StopGrace)
	select {
	case <-ctx.Done():
		r.terminate(0)
		<-r.done
	case <-r.done:
	}
}

func (r *Run) terminate(grace time.Duration) {
	r.stopped.Store(true)
	go func() { _ = r.client.Tell(wire.Message{Stop: &wire.Stop{Grace: grace}}) }()
	go func() {
		select {
		case <-time.After(grace + initGrace):
			r.init.Process.Kill()
		case <-r.client.Ended():
		}
	}()
}

// oversee follows the sandbox to its end.
func (r *Run) oversee(ctx context.Context) {
	defer close(r.done)
	defer r.streams.Close()
	defer context.AfterFunc(ctx, func() { r.terminate(instruct.StopGrace) })()
	if timeout := r.Plan().Limits.Timeout; timeout > 0 {
		// Init keeps the time. This is for an init that no longer answers.
		defer time.AfterFunc(timeout+instruct.StopGrace+initGrace, func() {
			r.timedOut.Store(true)
			r.init.Process.Kill()
		}).Stop()
	}
	if r.signals != nil {
		r.relaySignals()
	}
	<-r.client.Ended()
	if r.client.Closing() == nil {
		r.init.Process.Kill()
	}
	r.outcome = r.conclude()
}

// say writes one of paddock's own lines.
func (r *Run) say(format string, args ...any) {
	fmt.Fprintf(r.streams.Files[2], "paddock: "+format+"\n", args...)
}
