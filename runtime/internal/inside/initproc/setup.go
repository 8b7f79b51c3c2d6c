package initproc

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/broker"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/confine"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/guard"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/mounts"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/notify"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
	"github.com/paddock-sandbox/paddock/seccomp"
)

type handlerSource func() (map[int32]notify.Handler, error)

// setUp builds the sandbox and checks it. It returns the listeners for the launcher.
func (s *supervisor) setUp(root *mounts.Root, setup *wire.Setup, files []*os.File) ([]*os.File, error) {
	if len(files) == 0 {
		return nil, errors.New("the broker's lock file did not arrive")
	}
	s.paddock, s.brokerLock, s.cgroups = setup.Paddock, files[0], files[1:]
	// Reading the plan overlaps with mounting and confining.
	s.handlers = sync.OnceValues(func() (map[int32]notify.Handler, error) { return s.brokerHandlers(setup) })
	go s.handlers() //nolint:errcheck // The broker asks again.
	if root != nil {
		if err := s.mount(root, setup); err != nil {
			return nil, err
		}
	}
	var err error
	s.confined(func() { err = s.raiseFence(setup, s.handlers) })
	if err != nil {
		return nil, err
	}
	return listen(setup.Listen)
}

// runForker is the thread that will have the command's confinement. It first arms
// the signals, so that no command can start before they are.
func (s *supervisor) runForker() {
	s.catchSignals()
	// Never unlocked: the thread must not run other goroutines once it is confined.
	runtime.LockOSThread()
	if s.namespaces.Has(wire.PIDNamespace) {
		wire.ShiftSlack(-wire.ExtraSlack) // commands get the caller's own; a keeper adds none
	}
	for work := range s.forker {
		work()
	}
}

// confined runs work on the thread that has the command's confinement.
func (s *supervisor) confined(work func()) {
	done := make(chan struct{})
	s.forker <- func() {
		defer close(done)
		work()
	}
	<-done
}

func (s *supervisor) mount(root *mounts.Root, setup *wire.Setup) error {
	if err := root.Build(setup.Mounts, setup.Terminal, setup.Landlock.ABI == 0); err != nil {
		return err
	}
	for _, path := range setup.Pins {
		if err := mounts.Pin(path); err != nil {
			return err
		}
	}
	for _, path := range setup.ReadOnly {
		if err := mounts.ReadOnly(path); err != nil {
			return err
		}
	}
	if len(setup.Masks) == 0 {
		return nil
	}
	var err error
	if s.masks, err = mounts.NewMasks(setup.Masks); err == nil {
		go func() { s.fail(s.masks.Keep()) }()
	}
	return err
}

// raiseFence confines the calling thread. Landlock comes before seccomp, which
// makes Landlock look absent, and each layer is tried before the next can mask it.
func (s *supervisor) raiseFence(setup *wire.Setup, handlers handlerSource) error {
	if err := confine.DropPrivileges(); err != nil {
		return err
	}
	if err := confine.Landlock(setup.Landlock); err != nil {
		return err
	}
	if err := errors.Join(checkRefused(setup.Fence.Outside), checkGranted(setup.Fence.Direct)); err != nil || !setup.Seccomp {
		return err
	}
	listener, err := seccomp.Load(setup.Filters)
	if err != nil {
		return err
	}
	if listener >= 0 {
		go func() { s.fail(fmt.Errorf("the write broker failed: %w", s.serveBroker(listener, handlers))) }()
	}
	return errors.Join(checkFilter(), checkGranted(setup.Fence.Brokered))
}

func (s *supervisor) brokerHandlers(setup *wire.Setup) (map[int32]notify.Handler, error) {
	plan, err := readPlan(setup.Plan)
	if err != nil {
		return nil, err
	}
	s.plan.Store(plan)
	filters := setup.Filters
	s.broker = broker.New(broker.Config{
		Plan: plan, Masks: setup.Masks, Lock: s.brokerLock, Shm: setup.Shm, ExactBind: filters.Sockets, OwnMounts: s.namespaces != 0,
		Backstop: setup.Landlock.ABI > 0, TruncateRight: setup.Landlock.ABI >= policy.ABITruncate,
		Observer: &observer{events: s.events, plan: s.plan.Load},
	})
	var reachable []netip.AddrPort
	for _, address := range setup.Reachable {
		parsed, err := netip.ParseAddrPort(address)
		if err != nil {
			return nil, err
		}
		reachable = append(reachable, parsed)
	}
	return guard.Wrap(s.broker.Handlers(), guard.Config{
		Plan: s.plan.Load, Reachable: reachable, UnixPaths: setup.UnixPaths, Denied: s.events.denied,
		Sockets: filters.Sockets, Signals: filters.Signals, Processes: filters.Processes, IPC: filters.IPC,
	}), nil
}

func (s *supervisor) serveBroker(listener int, source handlerSource) error {
	// Closing the listener makes every waiting and later call fail.
	defer unix.Close(listener)
	handlers, err := source()
	if err != nil {
		return err
	}
	// Outside a user namespace of its own, the capability would reach host processes.
	var keep []int
	if s.namespaces != 0 {
		keep = []int{unix.CAP_SYS_PTRACE}
	}
	return notify.Serve(listener, notify.Config{Handlers: handlers, Prepare: func() error { return confine.KeepCapabilities(keep...) }})
}
