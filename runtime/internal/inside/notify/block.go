package notify

import (
	"errors"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// interruptSignal breaks a worker out of a system call. The Go runtime catches and drops it.
	interruptSignal = unix.Signal(63)
	// errRestart is the kernel's ERESTARTSYS: the caller runs its signal handler, then repeats
	// the call or sees EINTR, as SA_RESTART says.
	errRestart = unix.Errno(512)
	watchEvery = 20 * time.Millisecond
)

// allowInterrupts clears SA_RESTART from the runtime's handler of interruptSignal.
var allowInterrupts = sync.OnceFunc(func() {
	const saRestart, maskSize = 0x10000000, 8
	var action struct{ handler, flags, restorer, mask uint64 }
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(interruptSignal), 0, uintptr(unsafe.Pointer(&action)), maskSize, 0, 0)
	if errno == 0 {
		action.flags &^= saRestart
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(interruptSignal), uintptr(unsafe.Pointer(&action)), 0, maskSize, 0, 0)
	}
})

// Block runs wait, a system call that may sleep for ever, and repeats it after EINTR. It gives up
// when the caller is killed or has a signal to handle, or when other calls need its thread. Pass
// the result to Error either way.
func (c *Call) Block(wait func() error) error {
	allowInterrupts()
	worker, done := unix.Gettid(), make(chan struct{})
	var abandon, yield atomic.Bool
	var watcher sync.WaitGroup
	watcher.Go(func() {
		tick := time.NewTicker(watchEvery)
		defer tick.Stop()
		for {
			select {
			case <-done:
				return
			case <-tick.C:
				abandon.Store(abandon.Load() || !c.Valid() || hasSignal(c.Pid))
				if yield.Store(yield.Load() || c.pool.crowded()); abandon.Load() || yield.Load() {
					_ = unix.Tgkill(unix.Getpid(), worker, interruptSignal) // sent again at the next tick
				}
			}
		}
	})
	defer watcher.Wait()
	defer close(done)
	for {
		if err := wait(); !errors.Is(err, unix.EINTR) {
			return err
		}
		if c.yielded = yield.Load() && !abandon.Load(); c.yielded || abandon.Load() {
			return errRestart
		}
	}
}

// hasSignal reports whether the thread is sure to handle a signal on its way out of the kernel.
// One sent to a whole process goes to its main thread unless that blocks it.
func hasSignal(tid int) bool {
	status, err := os.ReadFile("/proc/" + strconv.Itoa(tid) + "/status")
	if err != nil {
		return false
	}
	pending, _ := statusField(status, "SigPnd", 16)
	blocked, _ := statusField(status, "SigBlk", 16)
	if tgid, _ := statusField(status, "Tgid", 10); int(tgid) == tid {
		shared, _ := statusField(status, "ShdPnd", 16)
		pending |= shared
	}
	return pending&^blocked != 0
}

// Await waits for done, and returns false if the caller is killed first. Other calls get workers of their own meanwhile.
func (c *Call) Await(done <-chan struct{}) bool {
	tick := time.NewTicker(watchEvery)
	defer tick.Stop()
	for {
		select {
		case <-done:
			return true
		case <-tick.C:
			if !c.Valid() {
				return false
			}
		}
	}
}
