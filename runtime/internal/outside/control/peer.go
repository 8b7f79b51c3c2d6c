package control

import (
	"bytes"
	"errors"
	"net/http"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// ErrInside refuses a caller that is in a sandbox.
var ErrInside = errors.New("only the person answers, and this process is inside a sandbox; ask them to run it on the host")

type connKey struct{}

// FromOutside fails unless the process that connected is outside every sandbox. A socket's place
// and mode cannot ensure that: a policy can grant any socket, and a sandbox has the person's user id.
func FromOutside(request *http.Request) error {
	conn, ok := request.Context().Value(connKey{}).(*slotConn)
	if !ok {
		return ErrInside
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	verdict := ErrInside
	err = raw.Control(func(fd uintptr) {
		peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		if err != nil || peer.Pid == 0 || Enclosed(int(peer.Pid)) {
			return
		}
		// If the caller has ended since it connected, the id may be another process's by now.
		pidfd, err := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_PEERPIDFD)
		if err == nil {
			defer unix.Close(pidfd)
			if ended, err := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0); err == nil && ended == 0 {
				verdict = nil
			}
		} else if process, ok := inspect(int(peer.Pid)); errors.Is(err, unix.ENOPROTOOPT) && ok && process.started <= conn.accepted {
			verdict = nil // before Linux 6.5
		}
	})
	return errors.Join(verdict, err)
}

// Enclosed reports whether a process is a sandbox's init or descends from one. No process can leave
// that tree, since init adopts its orphans, and none inside can change init's name.
func Enclosed(pid int) bool {
	process, ok := inspect(pid)
	for ok && !process.isInit && process.parent != 0 {
		child := process
		// A parent that is younger than its child has died, and its id was used again.
		process, ok = inspect(child.parent)
		ok = ok && process.started <= child.started
	}
	if ok {
		return process.isInit
	}
	// The line of descent is broken or hidden. Every process in a sandbox has no_new_privs, for good.
	status, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	return err != nil || !bytes.Contains(status, []byte("\nNoNewPrivs:\t0\n"))
}

type process struct {
	parent  int
	started int64 // in ticks since boot
	isInit  bool
}

func inspect(pid int) (p process, ok bool) {
	dir := "/proc/" + strconv.Itoa(pid)
	stat, statErr := os.ReadFile(dir + "/stat")
	argv, argvErr := os.ReadFile(dir + "/cmdline")
	// The name, in brackets, may hold anything. The state is the first field after it.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	const stateField, parentField, startField = 0, 1, 19
	if statErr != nil || argvErr != nil || len(fields) <= startField || fields[stateField] == "Z" || len(argv) == 0 {
		return p, false
	}
	p.parent, statErr = strconv.Atoi(fields[parentField])
	p.started, argvErr = strconv.ParseInt(fields[startField], 10, 64)
	p.isInit = bytes.HasPrefix(argv, []byte(wire.InitName+"\x00"))
	return p, statErr == nil && argvErr == nil
}

// ticksSinceBoot is the time now, in the unit of a process's start in /proc.
func ticksSinceBoot() int64 {
	const nanosPerTick = 1e7
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now)
	return now.Nano() / nanosPerTick
}
