// Package initproc is the sandbox's first process, which builds it, starts and
// reaps the commands, and hosts the broker. privileges.go tells what it may do at each step.
package initproc

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/inside/guard"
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
	// The parent writes the id maps in /proc, which harden would close to it.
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
	var host *guard.HostProcesses
	if namespaces.Has(wire.PIDNamespace) {
		host = guard.OpenHostProcesses()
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
	s.host = host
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

// awaitMapping waits for the parent to map the namespace's ids. It has nearly always done so by now.
func awaitMapping() error {
	for pause := 200 * time.Microsecond; ; pause = min(pause+pause/8, time.Second/10) {
		if content, err := os.ReadFile("/proc/self/uid_map"); err != nil || len(content) > 0 {
			return err
		}
		// The launcher's end closes with it, however it ends.
		launcher := []unix.PollFd{{Fd: wire.InitFD, Events: unix.POLLRDHUP}}
		if hungUp, _ := unix.Ppoll(launcher, new(unix.NsecToTimespec(pause.Nanoseconds())), nil); hungUp > 0 {
			os.Exit(wire.ExitRefused)
		}
	}
}
