package launch

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/initctl"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/instruct"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// builtInMasksDelay spares short commands the mounter's start where only the system's secrets are masked, which hardly ever change.
const builtInMasksDelay = 100 * time.Millisecond

// liveMounts is the sandbox's file system after launch.
type liveMounts struct {
	mounter *initctl.Mounter
	// first is the plan of the launch, which Landlock goes on enforcing.
	first *policy.Plan
	// failure says why the masks could not be kept.
	failure atomic.Pointer[error]

	mutex sync.Mutex
	setup *wire.Setup
}

// list returns the mounts, with those added during the run.
func (m *liveMounts) list() []wire.Mount {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.setup == nil {
		return nil
	}
	return m.setup.Mounts
}

// keepMasks has the masks put back when they fall off, and ends the sandbox if that cannot be done.
// A broker that judges reads holds them without that.
func (r *Run) keepMasks(context.Context) error {
	fail := func(err error) {
		select {
		case <-r.client.Ended():
		default:
			r.mounts.failure.CompareAndSwap(nil, &err)
			r.terminate(0)
		}
	}
	r.mounts.first, r.mounts.setup = r.Plan(), r.setup
	r.mounts.mounter = initctl.NewMounter(r.draft.Binary, r.client, fail)
	r.onRelease(r.mounts.mounter.Close)
	masks, delay := r.setup.Masks, builtInMasksDelay
	if len(masks) == 0 || r.setup.Filters.Reads {
		return nil
	}
	if slices.ContainsFunc(r.Plan().Rules, func(rule policy.Rule) bool { return rule.Class == policy.Read }) {
		delay = 0
	}
	start := time.AfterFunc(delay, func() {
		if err := r.mounts.mounter.Mount(context.Background(), wire.Mounting{Masks: masks}); err != nil && !errors.Is(err, initctl.ErrEnded) {
			fail(err)
		}
	})
	r.onRelease(func() error { start.Stop(); return nil })
	return nil
}

// openFolder makes a host folder or file readable, or writable, in the live sandbox, with what next
// denies in it masked. next is the plan with that grant: put it in force afterwards, since the
// broker makes the writes. If the kernel cannot do this, the error wraps instruct.ErrNextRun.
func (r *Run) openFolder(ctx context.Context, next *policy.Plan, grant policy.Grant) error {
	r.mounts.mutex.Lock()
	defer r.mounts.mutex.Unlock()
	request, widened, err := instruct.Widen(r.mounts.setup, r.mounts.first, next, grant)
	if err != nil || len(request.Mounts) == 0 {
		return err
	}
	// Only a launch can arrange for a copy without the credential, so here the whole file is hidden.
	folder := abspath.Real(grant.Path)
	for _, config := range gitrepo.Credentials(nil, next.Home, []string{folder}) {
		if abspath.Within(folder, config) && !slices.Contains(next.Redacted, config) {
			request.Masks = append(request.Masks, config)
		}
	}
	widened.Masks = slices.Concat(r.mounts.setup.Masks, request.Masks)
	// Giving up halfway would leave mounts that the record lacks.
	if err := r.mounts.mounter.Mount(context.WithoutCancel(ctx), request); err != nil {
		return err
	}
	r.mounts.setup = widened
	return nil
}
