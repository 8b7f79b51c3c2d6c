// Package launch starts a sandbox, follows it and ends it. [Run.launch] lists the steps in order,
// and the other files hold them by topic.
package launch

import (
	"cmp"
	"context"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/host"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/terminal"
)

// A step is one part of a launch. It leaves what undoes it with onRelease.
type step func(context.Context) error

// launch is the whole sequence, on a host and in a container.
func (r *Run) launch(ctx context.Context) error {
	for _, next := range []step{
		r.onHost(r.refuseEarly),
		r.onHost(r.openStreams),
		r.onHost(r.awaitForeground), // first, so that a job that waits holds nothing
		r.onHost(r.createLimits),    // before init: on cgroup v2 the launcher may have to move, and init must follow

		// Init tries its namespaces while the launcher goes on as if they will work.
		r.startInit,
		r.inContainer(r.readRequest),
		r.inContainer(r.findVolumes),
		r.readyStandIns,
		r.compilePlan,
		r.catchSignals,
		r.claimName,
		r.openLog,
		r.onHost(r.openQuestions),
		r.listenInside,
		r.instructEarly,
		r.awaitInit, // compiles again if the host refused namespaces

		r.makeTemp,
		r.openNetwork,
		r.briefRole,
		r.prepareCommand,
		r.onHost(r.openJournal),
		r.onHost(r.furnishHome), // a container keeps its own HOME

		r.onHost(r.beginGate),
		r.withSteward(r.briefSteward), // it keeps a container's journal and gate, with the host's git
		r.openDesk,

		r.raiseFence,
		r.onHost(r.startJournal),
		r.withSteward(r.deferToSteward),
		r.keepMasks,
		r.serveNetwork,
		r.serveEndpoints,

		r.inContainer(r.awaitEngine),
		r.withSteward(r.reportStart),
		r.announce,
		r.startCommand,
	} {
		if err := next(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) onHost(s step) step      { return stepIf(r.engine == nil, s) }
func (r *Run) inContainer(s step) step { return stepIf(r.engine != nil, s) }

func stepIf(wanted bool, s step) step {
	if wanted {
		return s
	}
	return func(context.Context) error { return nil }
}

// Start builds a sandbox, checks its fence and starts the command. An error means that nothing was run.
// When ctx ends the sandbox is stopped.
func Start(ctx context.Context, cfg site.Config) (*Run, error) { return start(ctx, cfg, part{}) }

func start(ctx context.Context, cfg site.Config, p part) (*Run, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var notices []string
	var err error
	// A task's verdict goes to the run that delegated it, which is not to blame for another's.
	if len(p.chain) == 0 {
		if notices, err = judgeOverdue(ctx, cfg); err != nil {
			return nil, err
		}
	}
	d, err := draft.Read(cfg)
	if err != nil {
		return nil, err
	}
	r := &Run{draft: d, part: p, warnings: notices, kernel: host.Kernel(), started: time.Now(), done: make(chan struct{})}
	if err := r.launch(ctx); err != nil {
		return nil, r.abort(err)
	}
	go r.oversee(ctx)
	return r, nil
}

// abort undoes a launch that will not go on. A failure to start init explains more than err does, and replaces it.
func (r *Run) abort(err error) error {
	if r.greeting != nil {
		trial := r.greeting()
		trial.Abandon()
		err = cmp.Or(trial.Err, err)
	}
	r.release()
	if r.streams != nil {
		r.streams.Close()
	}
	return err
}

// Plan returns what Start would enforce. It starts an init to see what the host allows, and runs no command.
func Plan(cfg site.Config) (*policy.Plan, error) {
	d, err := draft.Read(cfg)
	if err != nil {
		return nil, err
	}
	r := &Run{draft: d, kernel: host.Kernel()}
	if r.streams, err = terminal.Open(nil, nil, nil); err != nil {
		return nil, err
	}
	if err = r.startInit(context.Background()); err == nil {
		d, err = d.Compile(r.kernel)
	}
	if trial := r.greeting(); err == nil && trial.Err == nil && trial.Kernel != r.kernel {
		d, err = d.Compile(trial.Kernel)
	}
	if err = r.abort(err); err != nil {
		return nil, err
	}
	return d.Plan, nil
}
