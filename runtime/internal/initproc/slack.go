package initproc

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// extraSlack lets the kernel delay init's timers. The Go runtime's monitor thread otherwise wakes
// every 70 microseconds of a launch, and inheritance is the only way to reach that thread.
const extraSlack = time.Millisecond

// withExtraSlack runs fork on a thread that passes extraSlack on to its child.
func withExtraSlack(fork func() (int, error)) (int, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	shiftSlack(extraSlack)
	defer shiftSlack(-extraSlack)
	return fork()
}

// shiftSlack changes this thread's timer slack. A failure costs only speed.
func shiftSlack(by time.Duration) {
	if slack, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0); err == nil && slack+int(by) > 0 {
		_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack+int(by)), 0, 0, 0)
	}
}
