// Package seccomp loads paddock's syscall filter: an allow-list, plus rules
// that hand calls to a supervisor where namespaces and Landlock fall short.
// The filter is compiled ahead of time, so loading it needs no cgo.
package seccomp

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/seccomp/internal/program"
)

// Filters selects the rules that are added to the allow-list.
type Filters struct {
	// Broker sends calls that change files to the listener, and makes Landlock
	// look disabled. Without it there is no listener.
	Broker bool
	// Sockets is for a sandbox without a network namespace, or without Landlock's
	// rule for Unix sockets. Creating, binding, connecting and listening go to the
	// listener. Without Broker, UDP is refused.
	Sockets bool
	// Signals is for a sandbox without Landlock's signal scope or without a pid
	// namespace. Sending signals goes to the listener. Without Broker, kill(0) is refused.
	Signals bool
	// Processes is for a sandbox without a pid namespace. Setting another
	// process's limits or scheduling goes to the listener. It needs Broker.
	Processes bool
	// IPC is for a sandbox without an IPC namespace. POSIX queues are refused,
	// and System V calls go to the listener or, without Broker, are refused.
	IPC bool
	// Tracing is for a sandbox with neither Landlock nor a pid namespace, where
	// ptrace and its kin would reach host processes. They are refused.
	Tracing bool
	// Dumpable makes PR_SET_DUMPABLE(0) succeed without effect, so that a
	// supervisor without CAP_SYS_PTRACE can still read its callers.
	Dumpable bool
}

func (f Filters) stages() []program.Stage {
	var stages []program.Stage
	add := func(stage program.Stage, wanted bool) {
		if wanted {
			stages = append(stages, stage)
		}
	}
	add(program.Hazards, true)
	add(program.Broker, f.Broker)
	add(program.Dumpable, f.Dumpable)
	add(program.Tracing, f.Tracing)
	add(program.SocketDetours, f.Sockets)
	add(program.Sockets, f.Sockets && f.Broker)
	add(program.SocketsUnbrokered, f.Sockets && !f.Broker)
	add(program.Signals, f.Signals && f.Broker)
	add(program.SignalsUnbrokered, f.Signals && !f.Broker)
	add(program.Processes, f.Processes && f.Broker)
	add(program.IPC, f.IPC && f.Broker)
	add(program.IPCUnbrokered, f.IPC && !f.Broker)
	return append(stages, program.Allowed, program.Refused)
}

// Without WAIT_KILLABLE_RECV a signal restarts a call that the supervisor has
// already performed.
const listenerFlags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV

// Load sets no_new_privs and confines the calling thread, and whatever it
// forks, for good. The caller must have locked the thread and never unlock it.
// The listener is close-on-exec, or -1 without Filters.Broker.
func Load(f Filters) (listener int, err error) {
	filter, err := program.Link(runtime.GOARCH, f.stages()...)
	if err != nil {
		return -1, err
	}
	if f.Broker {
		return install(filter, listenerFlags)
	}
	_, err = install(filter, 0)
	return -1, err
}

func install(filter []unix.SockFilter, flags uintptr) (int, error) {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return -1, fmt.Errorf("setting no_new_privs: %w", err)
	}
	fd, errno := setFilter(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}, flags)
	if errno != 0 {
		return -1, fmt.Errorf("loading the seccomp filter: %w", errno)
	}
	return fd, nil
}

func setFilter(filter *unix.SockFprog, flags uintptr) (int, unix.Errno) {
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(filter)))
	return int(fd), errno
}
