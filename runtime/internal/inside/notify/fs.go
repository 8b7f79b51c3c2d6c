package notify

import (
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// sharedFS guards the process's umask and working folder where a thread cannot have its own:
// Docker's filter refuses every unshare.
var sharedFS sync.RWMutex

func newCall(p *pool) *Call {
	c := &Call{pool: p, caller: noCaller(), Pid: unix.Gettid()}
	sharedFS.RLock()
	defer sharedFS.RUnlock()
	c.ownFS = unix.Unshare(unix.CLONE_FS) == nil
	c.umask = -1
	if !c.ownFS {
		c.umask, _, _ = c.Umask() // unknown is slower, not wrong
	}
	return c
}

// WithUmask runs create under the given umask. The kernel must apply it, not we: a default ACL overrides it.
func (c *Call) WithUmask(umask int, create func() error) error {
	return c.WithFolder(-1, umask, create)
}

// WithFolder is WithUmask with dir, unless it is negative, as the working folder.
func (c *Call) WithFolder(dir, umask int, create func() error) error {
	switch {
	case c.ownFS:
		if c.umask != umask {
			unix.Umask(umask)
			c.umask = umask
		}
	case dir < 0 && c.umask == umask:
		sharedFS.RLock()
		defer sharedFS.RUnlock()
	default:
		sharedFS.Lock()
		defer sharedFS.Unlock()
		syscall.ForkLock.RLock() // a command started now would inherit the change
		defer syscall.ForkLock.RUnlock()
		defer unix.Umask(unix.Umask(umask))
	}
	if dir >= 0 {
		previous, err := unix.Open("/proc/thread-self/cwd", unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(previous)
		if err := unix.Fchdir(dir); err != nil {
			return err
		}
		defer func() { _ = unix.Fchdir(previous) }() // nothing depends on it but unmounting dir
	}
	return create()
}
