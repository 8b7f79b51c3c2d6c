package notify

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Reply is a handler's answer. The zero Reply makes the call return 0.
type Reply struct {
	value   int64
	errno   unix.Errno
	proceed bool
	hasFile bool // value is a descriptor of ours
	cloexec bool
	// readOnly says that our copy of the file may outlive the answer.
	readOnly bool
}

// Value makes the call return v.
func Value(v int64) Reply { return Reply{value: v} }

// Error makes the call fail with err's errno, or with EPERM if it has none. For nil the call returns 0.
func Error(err error) Reply {
	if err == nil {
		return Reply{}
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok && errno != 0 {
		return Reply{errno: errno}
	}
	return Reply{errno: unix.EPERM}
}

// Descriptor makes the call return a copy of fd, which the reply then closes.
func Descriptor(fd int, cloexec bool) Reply {
	return Reply{value: int64(fd), hasFile: true, cloexec: cloexec}
}

// ReadOnlyDescriptor is Descriptor for a file that is not open for writing, which takes a step less.
func ReadOnlyDescriptor(fd int, cloexec bool) Reply {
	return Reply{value: int64(fd), hasFile: true, cloexec: cloexec, readOnly: true}
}

// Continue lets the kernel run the call. The caller can change its memory and descriptors first,
// so this is safe only where another layer judges whatever the call may turn into.
func Continue() Reply { return Reply{proceed: true} }

// Errno is the error the call will fail with, or 0.
func (r Reply) Errno() unix.Errno { return r.errno }

// Continues reports whether the reply is Continue.
func (r Reply) Continues() bool { return r.proceed }

// response is struct seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// addFD is struct seccomp_notif_addfd.
type addFD struct {
	id                           uint64
	flags, source, target, modes uint32
}

func (c *Call) send(r Reply) error {
	if r.readOnly {
		_, err := c.add(addFD{flags: unix.SECCOMP_ADDFD_FLAG_SEND, source: uint32(r.value)}, r.cloexec)
		if unix.Close(int(r.value)); err == nil {
			return nil
		}
		r = Error(err)
	}
	if r.hasFile {
		// SECCOMP_ADDFD_FLAG_SEND would save a step. But our copy would outlive the answer, so that
		// running a file just written could fail with ETXTBSY.
		theirs, err := c.Install(int(r.value), r.cloexec)
		unix.Close(int(r.value))
		if r = Value(int64(theirs)); err != nil {
			r = Error(err)
		}
	}
	resp := response{id: c.id, value: r.value, errno: -int32(r.errno)}
	if r.proceed {
		resp.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	switch _, errno := ioctl(c.pool.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&resp)); errno {
	case 0, unix.ENOENT, unix.EINPROGRESS: // answered, or the caller was killed
		return nil
	default:
		return errno
	}
}

// Install gives the caller a copy of our fd, and returns its number there.
func (c *Call) Install(fd int, cloexec bool) (int, error) {
	return c.add(addFD{source: uint32(fd)}, cloexec)
}

// Replace puts a copy of our fd at the caller's descriptor target, as dup3 would.
func (c *Call) Replace(target, fd int, cloexec bool) error {
	_, err := c.add(addFD{flags: unix.SECCOMP_ADDFD_FLAG_SETFD, source: uint32(fd), target: uint32(target)}, cloexec)
	return err
}

func (c *Call) add(req addFD, cloexec bool) (int, error) {
	req.id = c.id
	if cloexec {
		req.modes = unix.O_CLOEXEC
	}
	fd, errno := ioctl(c.pool.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&req))
	if errno != 0 {
		return -1, errno
	}
	return fd, nil
}

func ioctl(fd int, request uintptr, arg unsafe.Pointer) (int, unix.Errno) {
	for {
		if result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(arg)); errno != unix.EINTR {
			return int(result), errno
		}
	}
}
