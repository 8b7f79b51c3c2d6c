package guard

import (
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/inside/notify"
)

// HostProcesses tells a sandbox with a pid namespace whether a process of the host's is alive. A server
// asks that about the pid in a lock file, and would take "no such process" as leave to break the lock.
type HostProcesses struct {
	proc int // a handle on the host's /proc
	// apart says that the sandbox's own ids are far from the host's.
	apart bool
	// seen holds the ids that were the sandbox's own when last asked for. A script may be waiting for one to end.
	seen recent[int, struct{}]
}

// OpenHostProcesses is for pid 1 of a new namespace, while it still has the host's /proc and its capabilities.
func OpenHostProcesses() *HostProcesses {
	proc, _ := unix.Open("/proc", unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0) // without /proc no sandbox starts
	return &HostProcesses{proc: proc, apart: moveIDs()}
}

// moveIDs has this namespace count from half the range past the host, so that an id seldom has two meanings.
// Not every kernel can.
func moveIDs() bool {
	self, _ := os.Readlink("/proc/self")
	limit, _ := os.ReadFile("/proc/sys/kernel/pid_max")
	onHost, selfErr := strconv.Atoi(self)
	count, limitErr := strconv.Atoi(strings.TrimSpace(string(limit)))
	if selfErr != nil || limitErr != nil {
		return false
	}
	// Not too near either end, where the count wraps to the ids of the host's first processes.
	first := min(max((onHost+count/2)%count, count/16), count-count/8)
	// The setting belongs to the writer's own pid namespace.
	return os.WriteFile("/proc/sys/kernel/ns_last_pid", []byte(strconv.Itoa(first)), 0) == nil
}

// answerLiveness has the calls that only ask whether a process exists tell the truth about the host's.
// EPERM would not do for signal 0: Postgres, for one, takes it to mean that the id has passed to another user.
func answerLiveness(all handlers, host *HostProcesses) {
	// first has answer try before the handler that is there already.
	first := func(nr int32, answer func(*notify.Call) (notify.Reply, bool)) {
		next := all[nr]
		all[nr] = func(c *notify.Call) notify.Reply {
			if reply, answered := answer(c); answered {
				return reply
			}
			if next == nil {
				return notify.Continue()
			}
			return next(c)
		}
	}
	first(unix.SYS_KILL, func(c *notify.Call) (notify.Reply, bool) {
		pid := c.Int(0)
		switch {
		case pid <= 0 || c.Int(1) != 0:
			return notify.Reply{}, false
		case host == nil || host.isOwn(pid):
			return notify.Error(unix.Kill(pid, 0)), true
		}
		return notify.Error(host.ask(pid)), true
	})
	first(unix.SYS_PIDFD_SEND_SIGNAL, func(c *notify.Call) (notify.Reply, bool) {
		if c.Int(1) != 0 {
			return notify.Reply{}, false
		}
		fd, err := c.File(c.Int(0))
		if err != nil {
			return notify.Reply{}, false
		}
		defer unix.Close(fd)
		return notify.Error(unix.PidfdSendSignal(fd, 0, nil, c.Int(3))), true
	})
	// These would say more than that it lives. Go's os.FindProcess falls back to kill when refused.
	for _, nr := range []int32{unix.SYS_PIDFD_OPEN, unix.SYS_GETPGID, unix.SYS_GETSID} {
		first(nr, func(c *notify.Call) (notify.Reply, bool) {
			pid := c.Int(0)
			return notify.Error(unix.EPERM), pid > 0 && host != nil && !host.isOwn(pid) && !errors.Is(host.ask(pid), unix.ESRCH)
		})
	}
}

func (h *HostProcesses) isOwn(pid int) bool {
	if !errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
		h.seen.put(pid, struct{}{})
	}
	_, seen := h.seen.get(pid)
	return seen
}

// ask gives the answer that the person would get outside.
func (h *HostProcesses) ask(pid int) error {
	var stat unix.Stat_t
	switch err := unix.Fstatat(h.proc, strconv.Itoa(pid), &stat, 0); {
	case err != nil:
		return unix.ESRCH
	case int(stat.Uid) == os.Geteuid() && (h.apart || stat.Uid != 0), h.apart && os.Geteuid() == 0:
		return nil
	case h.apart:
		return unix.EPERM
	}
	// The sandbox's ids are those of the host's kernel threads, which lock nothing.
	return unix.ESRCH
}
