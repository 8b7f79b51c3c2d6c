// Package initproc is the sandbox's first process, which builds it, starts and
// reaps the commands, and hosts the broker.
//
// The privileges, in order: init is cloned into new namespaces and keeps a few
// capabilities there. It makes itself undumpable and mounts. One thread then
// drops every capability, takes on Landlock and seccomp, checks the fence, and
// forks each command. The broker's threads keep only CAP_SYS_PTRACE.
package initproc

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/inside/mounts"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Dispatch runs this process as init, and never returns, if it was started as that.
func Dispatch() {
	if len(os.Args) != 2 || os.Args[0] != wire.InitName {
		return
	}
	flags, err := strconv.ParseUint(os.Args[1], 10, 64)
	if err == nil {
		err = runInit(wire.Namespaces(flags))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "paddock: init:", err)
		os.Exit(wire.ExitRefused)
	}
	os.Exit(0)
}

func runInit(namespaces wire.Namespaces) error {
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
	conn, err := wire.FromFile(os.NewFile(wire.InitFD, "wire"))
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

// enter makes first use of the namespaces. Some hosts create them and then refuse that.
func enter(namespaces wire.Namespaces) (*mounts.Root, error) {
	if namespaces == 0 {
		return nil, nil
	}
	if namespaces.Has(wire.NetworkNamespace) {
		if err := loopbackUp(); err != nil {
			return nil, fmt.Errorf("bringing loopback up: %w", err)
		}
	}
	return mounts.Enter(namespaces.Has(wire.PIDNamespace))
}

// awaitMapping waits for the parent to finish mapIDs, which takes far less time than init needs to get here.
func awaitMapping() error {
	const patience, pause = 30 * time.Second, 200 * time.Microsecond
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(pause) {
		if content, err := os.ReadFile("/proc/self/uid_map"); err != nil || len(content) > 0 {
			return err
		}
	}
	return errors.New("the launcher never mapped this namespace's ids")
}
