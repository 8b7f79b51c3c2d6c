package initproc

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/mounts"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Exit statuses, as a shell gives them.
const (
	exitFailed        = 125
	exitNotExecutable = 126
	exitNotFound      = 127
	exitSignalBase    = 128
)

func runInit(namespaces Namespaces) error {
	// The main thread stands for the process in /proc and for signals, so it is never the confined one.
	runtime.LockOSThread()
	// Before hardening, which closes this process's /proc files to the parent.
	if namespaces != 0 {
		if err := awaitMapping(); err != nil {
			return err
		}
	}
	if err := harden(); err != nil {
		return err
	}
	conn, err := wire.FromFile(os.NewFile(wireFD, "wire"))
	if err != nil {
		return err
	}
	root, err := enter(namespaces)
	var hello wire.Hello
	if err != nil {
		hello.Failure, hello.ProcOnly = err.Error(), errors.Is(err, mounts.ErrFreshProc)
	}
	// From here on the launcher reports what went wrong, or is gone.
	if conn.Send(wire.Message{Hello: &hello}) != nil || hello.Failure != "" {
		return nil
	}
	s := newSupervisor(conn, namespaces)
	if root != nil {
		root.Begin()
	}
	message, files, err := conn.Receive()
	if err != nil || message.Setup == nil {
		return nil //nolint:nilerr // The launcher only wanted the trial, or refused the plan.
	}
	listeners, err := s.setUp(root, message.Setup, files)
	s.reply(message.ID, err, listeners...)
	if err == nil {
		s.supervise(message.Setup)
	}
	return nil
}

func harden() error {
	// Otherwise the command, which has the same uid, could open init's memory and descriptors.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("PR_SET_DUMPABLE: %w", err)
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("PR_SET_CHILD_SUBREAPER: %w", err)
	}
	// A descriptor that the caller left open would be a door in the fence.
	if unix.CloseRange(wireFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC) == nil {
		return nil
	}
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd >= wireFD {
			unix.CloseOnExec(fd)
		}
	}
	return err
}

// enter makes first use of the namespaces. Some hosts create them and then refuse that.
func enter(namespaces Namespaces) (*mounts.Root, error) {
	if namespaces == 0 {
		return nil, nil
	}
	if namespaces.Has(Network) {
		if err := loopbackUp(); err != nil {
			return nil, fmt.Errorf("bringing loopback up: %w", err)
		}
	}
	return mounts.Enter(namespaces.Has(PID))
}
