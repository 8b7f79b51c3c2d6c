package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/container"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/initctl"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/instruct"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/limits"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// refuseEarly refuses, without starting init, a plan that needs a broker or Landlock that this kernel lacks.
func (r *Run) refuseEarly(context.Context) error {
	if r.kernel.Broker && r.kernel.UsableLandlock() > 0 {
		return nil
	}
	d, err := r.draft.Compile(r.kernel)
	if err != nil {
		return err
	}
	return d.Plan.Refusal()
}

func (r *Run) createLimits(context.Context) (err error) {
	if r.group, err = limits.Create(r.draft.Name, r.draft.Loaded.Policy.Limits, r.draft.Site.Env); err == nil {
		r.onRelease(r.group.Remove)
	}
	return err
}

// startInit returns at once. greeting waits for the outcome.
func (r *Run) startInit(context.Context) error {
	outcome := make(chan initctl.Trial, 1)
	r.greeting = sync.OnceValue(func() initctl.Trial { return <-outcome })
	if stdio, d, kernel := r.streams.Files, r.draft, r.kernel; r.engine != nil {
		go func() { outcome <- initctl.TryInContainer(container.Program, stdio) }()
	} else {
		go func() { outcome <- initctl.Try(d.Binary, kernel, d.Loaded.Policy.Network.Shared, stdio) }()
	}
	runtime.Gosched() // init is the slower of the two, so it gets this core
	return nil
}

func (r *Run) compilePlan(context.Context) error {
	d, err := r.draft.Compile(r.kernel)
	if err != nil {
		return err
	}
	r.draft, r.setup = d, nil
	return d.Plan.Refusal()
}

// instructEarly uses the wait for init. An agent's mounts are not known yet: they depend on the namespaces.
func (r *Run) instructEarly(context.Context) error {
	if r.draft.Agent != "" {
		return nil
	}
	return r.instruct()
}

// instruct writes init's instructions, unless the current draft has them already.
func (r *Run) instruct() (err error) {
	if r.setup == nil {
		r.setup, r.notices, err = instruct.Describe(r.draft, r.etc)
	}
	return err
}

func (r *Run) awaitInit(ctx context.Context) error {
	if r.init = r.greeting(); r.init.Err != nil || r.engine != nil || r.init.Kernel == r.kernel {
		return r.init.Err
	}
	r.kernel = r.init.Kernel
	return r.compilePlan(ctx)
}

// raiseFence has init build the sandbox and check it, and does the launcher's own share meanwhile.
func (r *Run) raiseFence(ctx context.Context) error {
	if err := r.instruct(); err != nil {
		return err
	}
	setup := r.setup
	setup.Terminal = r.streams.Name()
	if err := r.network.AddTo(r.draft, setup); err != nil {
		return err
	}
	r.warnings = slices.Concat(r.warnings, r.draft.Notices(), r.notices, r.network.WithholdKeys(r.draft, setup))
	lock, err := os.OpenFile(filepath.Join(r.draft.Site.Dirs.Runtime, "broker.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()

	r.client = initctl.NewClient(r.init.Process.Conn, func(events *wire.Events) {
		for _, read := range r.hooks.events {
			read(events)
		}
	})
	prepared := make(chan error, 1)
	go func() { prepared <- r.prepare(setup.Plan) }()
	call, err := r.client.Ask(ctx, wire.Message{Setup: setup}, append([]*os.File{lock}, r.group.Files()...)...)
	if err != nil {
		return errors.Join(fmt.Errorf("refusing to start: %w", err), <-prepared)
	}
	call.Forget()
	if err := <-prepared; err != nil {
		wire.CloseAll(call.Files)
		return err
	}
	r.listeners = call.Files
	return nil
}

// prepare publishes the plan inside, and does the work that steps left with whileInitBuilds.
func (r *Run) prepare(planJSON []byte) error {
	if err := os.WriteFile(filepath.Join(r.draft.Layout.Run.Host, draft.PlanFile), planJSON, 0o400); err != nil {
		return err
	}
	for _, work := range r.hooks.prepare {
		if err := work(); err != nil {
			return err
		}
	}
	return nil
}
