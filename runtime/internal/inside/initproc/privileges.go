package initproc

// This file is the privilege sequence, from clone to exec. Each step only takes away.
//
//  1. The launcher clones init into new namespaces (outside/initctl/clone.go). Ambient capabilities
//     carry a few across the exec, and count in those namespaces only. Where the host allows
//     none, init starts with what the caller has.
//  2. harden: init can no longer be dumped or traced, and closes what it inherited.
//  3. Init builds the root and the network, and opens its listeners. Nothing of the command's runs yet.
//  4. confineInit: every thread gives up the capabilities that step 3 needed, CAP_SYS_ADMIN
//     among them, and takes on no_new_privs and the syscall allow-list. From here on init cannot
//     mount. A child of the launcher does that for a live sandbox (mounts/mounter.go).
//  5. confineForker: one thread gives up its last capabilities, and takes on Landlock and the
//     filter that sends calls to the broker. It tries each layer, and expects to be refused.
//  6. confineWorker: each thread that serves the broker keeps only CAP_SYS_PTRACE, to read its
//     callers, and can neither start nor trace a program.
//  7. The thread of step 5 forks the command, and later each exec and probe (spawn.go). They
//     inherit all of its confinement, and no exec can give any of it back.

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/inside/confine"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/mounts"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
	"github.com/paddock-sandbox/paddock/seccomp"
)

// harden is step 2.
func harden() error {
	// Otherwise the command, which has the same uid, could open init's memory and descriptors.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("PR_SET_DUMPABLE: %w", err)
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("PR_SET_CHILD_SUBREAPER: %w", err)
	}
	// The command must not inherit a descriptor that the caller left open: Landlock would not govern it.
	if unix.CloseRange(wire.InitFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC) == nil {
		return nil
	}
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd >= wire.InitFD {
			unix.CloseOnExec(fd)
		}
	}
	return err
}

// buildAndConfine is steps 3 to 5. It returns the listeners.
func (s *supervisor) buildAndConfine(root *mounts.Root, setup *wire.Setup) ([]*os.File, error) {
	if root != nil {
		if err := mount(root, setup); err != nil {
			return nil, err
		}
		if root.Notice != "" {
			_ = s.conn.Send(wire.Message{Events: &wire.Events{Notice: root.Notice}})
		}
	}
	listeners, err := listen(setup)
	if err == nil {
		err = s.confineInit(setup)
	}
	if err == nil {
		s.confined(func() { err = s.confineForker(setup) })
	}
	return listeners, err
}

// confineInit is step 4.
func (s *supervisor) confineInit(setup *wire.Setup) (err error) {
	// This takes CAP_SETPCAP, which is about to go.
	if s.confined(func() { err = confine.EmptyBoundingSet() }); err != nil {
		return err
	}
	keep := s.workerCapabilities(setup)
	if s.namespaces.Has(wire.NetworkNamespace) {
		// The person can let a host port below 1024 in during the run, and init then listens on it.
		keep = append(keep, unix.CAP_NET_BIND_SERVICE)
	}
	if err := confine.KeepInEveryThread(keep...); err != nil || !setup.Seccomp {
		return err
	}
	return seccomp.LoadProcess()
}

// confineForker is step 5. Landlock comes before the filter, which makes Landlock
// look absent, and each layer is tried before the next could answer in its place.
func (s *supervisor) confineForker(setup *wire.Setup) error {
	if err := confine.KeepCapabilities(); err != nil {
		return err
	}
	if err := confine.Landlock(setup.Landlock); err != nil {
		return err
	}
	if err := errors.Join(checkRefused(setup.Fence.Outside), checkGranted(setup.Fence.Direct)); err != nil || !setup.Seccomp {
		return err
	}
	listener, err := seccomp.LoadCommand(setup.Filters)
	if err != nil {
		return err
	}
	if listener >= 0 {
		go func() { s.fail(fmt.Errorf("the write broker failed: %w", s.serveBroker(listener, setup))) }()
	}
	return errors.Join(checkFilter(), checkGranted(setup.Fence.Brokered))
}

// confineWorker is step 6.
func (s *supervisor) confineWorker(setup *wire.Setup) error {
	if err := confine.KeepCapabilities(s.workerCapabilities(setup)...); err != nil {
		return err
	}
	return seccomp.LoadWorker()
}

// workerCapabilities is what it takes to read a caller that has made itself undumpable. Outside a
// user namespace of its own that capability would reach host processes, so the filter keeps callers dumpable instead.
func (s *supervisor) workerCapabilities(setup *wire.Setup) []int {
	if s.namespaces == 0 || !setup.Filters.Broker {
		return nil
	}
	return []int{unix.CAP_SYS_PTRACE}
}
