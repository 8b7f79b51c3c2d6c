package proctree

import (
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// A tree that has lost its subreaper has nothing left in common but what its members inherit. So they
// carry a mark: a limit on file locks, which no kernel since 2.4 has enforced, and which only root can raise.
const (
	markBit = 1 << 62
	pidBits = 22
)

func markOf(launcher, keeper int) uint64 { return markBit | uint64(launcher)<<pidBits | uint64(keeper) }

// Mark marks this process, which is a keeper, and all that it will start. A lower limit that is set already stays.
func Mark() {
	mark := markOf(os.Getppid(), os.Getpid())
	_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: mark, Max: mark})
}

// KillOrphans kills what a keeper of this process's has left, once the keeper itself is dead.
func KillOrphans(keeper int) {
	killMarked(func(mark uint64) bool { return mark == markOf(os.Getpid(), keeper) })
}

// KillAbandoned kills what is left of the sandboxes of a launcher, if that is dead.
func KillAbandoned(launcher int) {
	if launcher > 0 && launcher != os.Getpid() && !alive(launcher) {
		killMarked(func(mark uint64) bool { return mark>>pidBits == markOf(launcher, 0)>>pidBits })
	}
}

// killMarked goes on until a look finds nothing, as a process may fork meanwhile. One that is stuck in the kernel ends later.
func killMarked(wanted func(mark uint64) bool) {
	for found, deadline := true, time.Now().Add(2*time.Second); found && time.Now().Before(deadline); {
		found = false
		entries, _ := os.ReadDir("/proc")
		for _, entry := range entries {
			pid, err := strconv.Atoi(entry.Name())
			if err != nil {
				continue
			}
			// The handle comes first, so that the mark is read from the process that is killed.
			process, _ := os.FindProcess(pid)
			var limit unix.Rlimit
			if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && wanted(limit.Max) && process.Kill() == nil {
				found = found || alive(pid)
			}
			_ = process.Release()
		}
	}
}

// alive is false for a zombie too.
func alive(pid int) bool {
	fields := statFields(strconv.Itoa(pid))
	return len(fields) > 0 && string(fields[0]) != "Z"
}
