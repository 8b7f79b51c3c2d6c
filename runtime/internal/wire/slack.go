package wire

import (
	"time"

	"golang.org/x/sys/unix"
)

// ExtraSlack lets the kernel delay init's timers. The Go runtime's monitor thread otherwise wakes
// every 70 microseconds of a launch, and inheritance is the only way to reach that thread.
const ExtraSlack = time.Millisecond

// ShiftSlack changes this thread's timer slack. A failure costs only speed.
func ShiftSlack(by time.Duration) {
	if slack, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0); err == nil && slack+int(by) > 0 {
		_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack+int(by)), 0, 0, 0)
	}
}
