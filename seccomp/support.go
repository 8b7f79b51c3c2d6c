package seccomp

import (
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"
)

// Support reports why loading would fail here: filter for any policy.Filters, listener
// for those with Broker. Nil means that it works. The caller stays unconfined.
func Support() (filter, listener error) {
	// The kernel checks the flags before it reads the program, so EFAULT
	// means that it knows them.
	if _, errno := setFilter(nil, 0); errno != unix.EFAULT {
		err := fmt.Errorf("seccomp filters are unavailable: %w", errno)
		return err, err
	}
	if _, errno := setFilter(nil, listenerFlags); errno != unix.EFAULT {
		return nil, fmt.Errorf("the seccomp listener needs Linux 5.19 or later: %w", errno)
	}
	if mode, err := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); err == nil && mode == unix.SECCOMP_MODE_DISABLED {
		return nil, nil
	}
	err := onDisposableThread(tryListener)
	if errors.Is(err, unix.EBUSY) {
		err = fmt.Errorf("an outer sandbox already holds the seccomp listener: %w", unix.EBUSY)
	}
	return nil, err
}

// tryListener is the only way to learn whether an outer filter has a listener.
func tryListener() error {
	allow := []unix.SockFilter{{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}}
	fd, err := install(allow, listenerFlags)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}

// onDisposableThread runs f on a thread that ends with it.
func onDisposableThread(f func() error) error {
	result := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			result <- f()
			return
		}
		// The main thread cannot end. Holding it forces the choice of another.
		defer runtime.UnlockOSThread()
		result <- onDisposableThread(f)
	}()
	return <-result
}
