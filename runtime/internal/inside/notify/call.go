package notify

import (
	"bytes"
	"errors"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Call is one system call, whose thread waits for the answer.
//
// A killed caller's id can pass to another process. So check Valid after gathering what a decision
// needs and before acting on it, and act only on those copies.
type Call struct {
	Pid  int // the calling thread
	Nr   int32
	Args [6]uint64

	id uint64
	// yielded says that the call gave up its wait for the sake of others, and is to be handled again.
	yielded bool
	pool    *pool
	caller  procFiles
	ownFS   bool // this worker has its own umask and working folder
	umask   int
	pinned  *pinned
	buffer  [2 * unix.PathMax]byte
}

// pinned is a descriptor and a piece of memory of the caller's, as an outer handler saw them.
type pinned struct {
	fd, file int
	addr     uint64
	memory   []byte
}

// Delegate runs h on arguments that have already been judged: meanwhile the caller's descriptor fd
// is our file, and its memory at addr is memory, whatever the caller has done since.
func (c *Call) Delegate(h Handler, fd, file int, addr uint64, memory []byte) Reply {
	c.pinned = &pinned{fd, file, addr, memory}
	defer func() { c.pinned = nil }()
	return h(c)
}

// Int is argument i as a C int, whose upper half the kernel ignores.
func (c *Call) Int(i int) int { return int(int32(c.Args[i])) }

// Valid reports whether the caller is still waiting.
func (c *Call) Valid() bool {
	_, errno := ioctl(c.pool.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id))
	return errno == 0
}

// Read fills buf from the caller's memory. It fails with EFAULT for a bad address,
// and with EPERM if the caller may not be inspected.
func (c *Call) Read(addr uint64, buf []byte) error {
	if p := c.pinned; p != nil && p.addr == addr {
		if copy(buf, p.memory) < len(buf) {
			return unix.EFAULT
		}
		return nil
	}
	err := c.transfer(unix.ProcessVMReadv, unix.Pread, addr, buf)
	if errors.Is(err, unix.EPERM) && unix.Tgkill(unix.Getpid(), c.Pid, 0) == nil {
		return readOwn(addr, buf)
	}
	return err
}

// readOwn serves a caller in this process, whose mem file only root may open once it is not dumpable.
func readOwn(addr uint64, buf []byte) error {
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return err
	}
	defer unix.Close(pipe[0])
	defer unix.Close(pipe[1])
	if n, _, errno := unix.Syscall(unix.SYS_WRITE, uintptr(pipe[1]), uintptr(addr), uintptr(len(buf))); errno != 0 || int(n) < len(buf) {
		return unix.EFAULT
	}
	_, err := unix.Read(pipe[0], buf)
	return err
}

// Write copies buf to the caller's memory.
func (c *Call) Write(addr uint64, buf []byte) error {
	if !c.Valid() {
		return unix.ESRCH
	}
	return c.transfer(unix.ProcessVMWritev, unix.Pwrite, addr, buf)
}

func (c *Call) transfer(move func(int, []unix.Iovec, []unix.RemoteIovec, uint) (int, error), byFile func(int, []byte, int64) (int, error), addr uint64, buf []byte) error {
	if len(buf) == 0 {
		return nil
	}
	local := []unix.Iovec{{Base: &buf[0], Len: uint64(len(buf))}}
	n, err := move(c.Pid, local, []unix.RemoteIovec{{Base: uintptr(addr), Len: len(buf)}}, 0)
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) {
		n, err = c.transferByFile(byFile, addr, buf)
	}
	if err == nil && n < len(buf) {
		return unix.EFAULT
	}
	return err
}

// transferByFile serves where a filter refuses process_vm_readv, as containerd 1.6's does.
// The file is opened each time, because an open one stays with the memory from before an exec.
func (c *Call) transferByFile(move func(int, []byte, int64) (int, error), addr uint64, buf []byte) (int, error) {
	fd, err := unix.Open("/proc/"+strconv.Itoa(c.Pid)+"/mem", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, unix.EPERM
	}
	defer unix.Close(fd)
	n, err := move(fd, buf, int64(addr))
	if err != nil {
		return 0, unix.EFAULT
	}
	return n, nil
}

// String reads a C string. As for a path, one of PATH_MAX bytes or more fails with ENAMETOOLONG.
func (c *Call) String(addr uint64) (string, error) {
	const smallestPage = 4096
	for have, step := 0, 256; have < unix.PathMax; step = unix.PathMax {
		at := addr + uint64(have)
		// The page after the string may be unmapped.
		chunk := c.buffer[have : have+min(step, smallestPage-int(at%smallestPage), unix.PathMax-have)]
		if err := c.Read(at, chunk); err != nil {
			return "", err
		}
		if end := bytes.IndexByte(chunk, 0); end >= 0 {
			return string(c.buffer[:have+end]), nil
		}
		have += len(chunk)
	}
	return "", unix.ENAMETOOLONG
}

// File returns our own copy of the caller's descriptor, for the handler to close. It fails with EBADF
// if there is none, and with EPERM or ENOSYS where pidfd_getfd is refused, as in Docker.
func (c *Call) File(fd int) (int, error) {
	if p := c.pinned; p != nil && p.fd == fd {
		return unix.FcntlInt(uintptr(p.file), unix.F_DUPFD_CLOEXEC, 0)
	}
	return c.withCaller(func(p *procFiles) (int, error) {
		if p.pidfd < 0 {
			pidfd, err := c.openPidfd()
			if err != nil {
				return -1, err
			}
			p.pidfd = pidfd
		}
		return unix.PidfdGetfd(p.pidfd, fd, 0)
	})
}

func (c *Call) openPidfd() (int, error) {
	const pidfdThread = unix.O_EXCL // Linux 6.9
	if fd, err := unix.PidfdOpen(c.Pid, pidfdThread); err == nil {
		return fd, nil
	}
	tgid, err := c.Tgid()
	if err != nil {
		return -1, err
	}
	return unix.PidfdOpen(tgid, 0)
}
