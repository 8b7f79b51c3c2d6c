// Package threads keeps paddock's processes alive when the command has used up the user's processes.
// The Go runtime crashes if it cannot start a thread. It never ends an idle one, so enough are started early.
package threads

import (
	"errors"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// scarceBelow is a limit on processes that an ordinary command can reach within moments.
	scarceBelow = 1024
	// afterLaunch is when a process with a higher limit provides for itself, which keeps that out of the launch's time.
	afterLaunch = 100 * time.Millisecond
)

var scarce = sync.OnceValue(func() bool {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NPROC, &limit) != nil || limit.Cur >= scarceBelow {
		return false
	}
	// The runtime would want a thread for each core.
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), 2))
	return true
})

// ErrLimit says that not even paddock's own threads fit.
var ErrLimit = errors.New("the limit on processes leaves no room for paddock's own threads; raise `ulimit -u` by 40")

// Reserve sees to it that the runtime has this many idle threads.
func Reserve(idle int) error {
	if !scarce() {
		time.AfterFunc(afterLaunch, func() { start(idle) })
	} else if !start(idle) {
		return ErrLimit
	}
	return nil
}

// Spare reports whether a thread can be taken for good, and still leave this many idle.
// Under a low limit the answer is no: the command could take the last place between the trial and the start.
func Spare(idle int) bool { return !scarce() && start(idle+1) }

// start occupies threads one after another, and then frees them all.
func start(count int) bool {
	occupied, free := make(chan struct{}), make(chan struct{})
	defer close(free)
	for range count {
		// Unlike a thread, a process can be tried. This one ends at once, as a folder cannot be run.
		// It shares our descriptors, since its copy of one would keep a file just written from being run.
		trial := &syscall.ProcAttr{Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Cloneflags: unix.CLONE_FILES}}
		if _, err := syscall.ForkExec("/", nil, trial); errors.Is(err, unix.EAGAIN) {
			return false
		}
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			occupied <- struct{}{}
			<-free
		}()
		<-occupied
	}
	return true
}
