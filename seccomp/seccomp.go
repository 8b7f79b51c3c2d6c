// Package seccomp loads paddock's syscall filter: an allow-list, plus rules
// that hand calls to a supervisor where namespaces and Landlock fall short.
// The filter is compiled ahead of time, so loading it needs no cgo.
package seccomp

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/seccomp/internal/program"
)

// baseStages is the allow-list, which init and the command share.
func baseStages() []program.Stage {
	return []program.Stage{program.Hazards, program.Allowed, program.Refused}
}

// The descriptor numbers whose close and fstat go to the broker.
const (
	FirstWatched = program.FirstWatched
	Watched      = program.Watched
)

// stagesOf is what the command gets on top of the allow-list.
func stagesOf(f policy.Filters) []program.Stage {
	var stages []program.Stage
	add := func(stage program.Stage, wanted bool) {
		if wanted {
			stages = append(stages, stage)
		}
	}
	add(program.FreeTimes, f.FreeTimes)
	add(program.Broker, f.Broker)
	add(program.Reads, f.Reads && f.Broker)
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
	add(program.Lookups, f.Lookups && f.Broker)
	add(program.Muted, f.Muted)
	return append(stages, program.Rest)
}

// Without WAIT_KILLABLE_RECV a signal restarts a call that the supervisor has
// already performed.
const listenerFlags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV

// LoadProcess sets no_new_privs and puts every thread of this process, and whatever
// they fork, under the allow-list for good.
func LoadProcess() error {
	// The two steps must happen on one thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	stray, err := load(unix.SECCOMP_FILTER_FLAG_TSYNC, baseStages()...)
	if err == nil && stray != 0 {
		err = fmt.Errorf("loading the seccomp filter: thread %d has a filter of its own", stray)
	}
	return err
}

// LoadCommand adds the command's rules for the calling thread and whatever it forks. It
// follows LoadProcess. The caller must have locked the thread and never unlock it.
// The listener is close-on-exec, or -1 without Filters.Broker.
func LoadCommand(f policy.Filters) (listener int, err error) {
	if f.Broker {
		return load(listenerFlags, stagesOf(f)...)
	}
	_, err = load(0, stagesOf(f)...)
	return -1, err
}

// LoadWorker keeps the calling thread, which must stay locked, from starting or tracing programs.
func LoadWorker() error {
	_, err := load(0, program.Worker)
	return err
}

func load(flags uintptr, stages ...program.Stage) (int, error) {
	filter, err := program.Link(runtime.GOARCH, stages...)
	if err != nil {
		return -1, err
	}
	return install(filter, flags)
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
