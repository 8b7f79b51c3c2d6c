package guard

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/inside/notify"
)

// A descriptor's owner gets a signal, of the caller's choice, when it is ready.

const fioSetOwn = 0x8901

// checkOwner takes a process, or a group as its leader's negated id. 0 clears the owner.
func (g processGuard) checkOwner(owner int) error {
	if owner == 0 {
		return nil
	}
	return g.check(max(owner, -owner))
}

func (g processGuard) fcntlSetOwner(c *notify.Call) notify.Reply {
	if c.Int(1) == unix.F_SETOWN {
		return continueUnless(g.checkOwner(c.Int(2)))
	}
	const kindAndID = 2 // struct f_owner_ex
	return notify.Error(g.setOwnerFromMemory(c, kindAndID))
}

func (g processGuard) ioctlSetOwner(next notify.Handler) notify.Handler {
	return func(c *notify.Call) notify.Reply {
		if request := c.Int(1); request == fioSetOwn || request == unix.SIOCSPGRP {
			return notify.Error(g.setOwnerFromMemory(c, 1))
		}
		if next == nil {
			return notify.Error(unix.ENOSYS)
		}
		return next(c)
	}
}

// setOwnerFromMemory repeats an fcntl or ioctl whose argument points to count ints, the last being the owner.
func (g processGuard) setOwnerFromMemory(c *notify.Call, count int) error {
	words := make([]int32, count)
	if err := c.Read(c.Args[2], unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), 4*count)); err != nil {
		return err
	}
	if err := g.checkOwner(int(words[count-1])); err != nil {
		return err
	}
	file, err := c.File(c.Int(0))
	if err != nil {
		return err
	}
	defer unix.Close(file)
	if !c.Valid() {
		return unix.ESRCH
	}
	_, _, errno := unix.Syscall(uintptr(c.Nr), uintptr(file), uintptr(c.Int(1)), uintptr(unsafe.Pointer(&words[0])))
	return asError(errno)
}

func asError(errno unix.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}
