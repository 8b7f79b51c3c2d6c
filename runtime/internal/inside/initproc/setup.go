package initproc

import (
	"errors"
	"net/netip"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/inside/broker"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/guard"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/mounts"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/notify"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/redirect"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

type handlerSource func() (map[int32]notify.Handler, error)

// setUp builds the sandbox and checks it. It returns the listeners for the launcher.
func (s *supervisor) setUp(root *mounts.Root, setup *wire.Setup, files []*os.File) ([]*os.File, error) {
	if len(files) == 0 {
		return nil, errors.New("the broker's lock file did not arrive")
	}
	s.paddock, s.brokerLock, s.cgroups = setup.Paddock, files[0], files[1:]
	s.temp, s.redirects = openTemp(root, setup.Temp), redirect.New(setup, s.plan.Load)
	// Reading the plan overlaps with mounting and confining.
	s.handlers = sync.OnceValues(func() (map[int32]notify.Handler, error) { return s.brokerHandlers(setup) })
	go s.handlers() //nolint:errcheck // The broker asks again.
	return s.buildAndConfine(root, setup)
}

// runForker is the thread that will have the command's confinement. It first arms
// the signals, so that no command can start before they are.
func (s *supervisor) runForker() {
	s.catchSignals()
	// Never unlocked: the thread must not run other goroutines once it is confined.
	runtime.LockOSThread()
	if s.namespaces.Has(wire.PIDNamespace) {
		wire.ShiftSlack(-wire.ExtraSlack) // Commands get the caller's timer slack, not the extra that init was started with.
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

func mount(root *mounts.Root, setup *wire.Setup) error {
	if err := root.Build(setup); err != nil {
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
	for _, path := range setup.Masks {
		if err := mounts.Mask(path); err != nil {
			return err
		}
	}
	return nil
}

// namespaceFiles opens what the mounter needs to join the sandbox.
func namespaceFiles() ([]*os.File, error) {
	user, err := os.Open("/proc/self/ns/user")
	if err != nil {
		return nil, err
	}
	mount, err := os.Open("/proc/self/ns/mnt")
	if err != nil {
		user.Close()
		return nil, err
	}
	return []*os.File{user, mount}, nil
}

func (s *supervisor) brokerHandlers(setup *wire.Setup) (map[int32]notify.Handler, error) {
	plan, err := readPlan(setup.Plan)
	if err != nil {
		return nil, err
	}
	s.plan.Store(plan)
	e := plan.Enforcement()
	s.broker = broker.New(broker.Config{
		Plan: plan, Masks: setup.Masks, Lock: s.brokerLock, Redirects: s.redirects, ExactBind: e.Sockets, OwnMounts: e.Mounts,
		JudgesReads: setup.Filters.Reads, IsMember: guard.IsMember,
		Backstop: e.Landlock > 0, TruncateRight: e.LandlockTruncates,
		Ask:      s.requests.ask,
		Observer: &observer{events: s.events, plan: s.plan.Load, recorder: s.recorder.Load},
	})
	var reachable []netip.AddrPort
	for _, address := range setup.Reachable {
		parsed, err := netip.ParseAddrPort(address)
		if err != nil {
			return nil, err
		}
		reachable = append(reachable, parsed)
	}
	proxy, _ := netip.ParseAddrPort(setup.Proxy) // there is none on a shared network
	return guard.Wrap(s.broker.Handlers(), guard.Config{
		Plan: s.plan.Load, Proxy: proxy, Reachable: reachable, UnixPaths: setup.UnixPaths, Denied: s.events.denied,
		Enforcement: e, Redirects: s.redirects, Host: s.host,
	}), nil
}

func (s *supervisor) serveBroker(listener int, setup *wire.Setup) error {
	// Closing the listener makes every waiting and later call fail.
	defer unix.Close(listener)
	handlers, err := s.handlers()
	if err != nil {
		return err
	}
	var mounted []string
	for _, m := range setup.Mounts {
		mounted = append(mounted, m.Path)
	}
	s.broker.Mounted(mounted)
	return notify.Serve(listener, notify.Config{Handlers: handlers, Prepare: func() error { return s.confineWorker(setup) }})
}
