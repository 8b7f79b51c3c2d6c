package initctl

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// rawCall is a system call's number and its arguments.
type rawCall [6]uintptr

// forkMounter starts the mounter in a sandbox's user namespace. Only a process with one thread
// can join that, and a Go program never is one. So this forks, and the child makes
// a prepared list of system calls that ends in exec.
func forkMounter(binary string, userNamespace, conn, mountNamespace *os.File) (int, error) {
	path, err := syscall.BytePtrFromString(binary)
	if err != nil {
		return 0, err
	}
	argv, err := syscall.SlicePtrFromStrings([]string{wire.MounterName})
	if err != nil {
		return 0, err
	}
	const kept = 1<<unix.CAP_SYS_ADMIN | 1<<unix.CAP_SYS_CHROOT | 1<<unix.CAP_DAC_READ_SEARCH
	header := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	sets := &[2]unix.CapUserData{{Effective: kept, Permitted: kept, Inheritable: kept}}
	// Pinning puts them on the heap, where the addresses below stay valid.
	var pinner runtime.Pinner
	defer pinner.Unpin()
	address := func(pointer unsafe.Pointer) uintptr {
		pinner.Pin(pointer)
		return uintptr(pointer)
	}

	calls := []rawCall{
		// Out of the terminal's job, so that it goes on working while that is suspended.
		{unix.SYS_SETSID},
		{unix.SYS_SETNS, userNamespace.Fd(), unix.CLONE_NEWUSER},
		{unix.SYS_CAPSET, address(unsafe.Pointer(header)), address(unsafe.Pointer(sets))},
	}
	for _, capability := range []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT, unix.CAP_DAC_READ_SEARCH} {
		calls = append(calls, rawCall{unix.SYS_PRCTL, unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, capability})
	}
	for target, file := range map[uintptr]*os.File{wire.InitFD: conn, wire.MounterNamespaceFD: mountNamespace} {
		// A copy above both targets cannot be overwritten by the other's move.
		fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, wire.MounterNamespaceFD+1)
		if err != nil {
			return 0, err
		}
		defer unix.Close(fd)
		calls = append(calls, rawCall{unix.SYS_DUP3, uintptr(fd), target})
	}
	// It must not hold the caller's pipes open. The Go runtime puts /dev/null in their place.
	for fd := range uintptr(3) {
		calls = append(calls, rawCall{unix.SYS_FCNTL, fd, unix.F_SETFD, unix.FD_CLOEXEC})
	}
	return forkAndCall(append(calls, rawCall{unix.SYS_EXECVE, address(unsafe.Pointer(path)), address(unsafe.Pointer(&argv[0]))}))
}

// forkAndCall runs the calls in a child. If one fails, the child exits with its errno.
func forkAndCall(calls []rawCall) (int, error) {
	syscall.ForkLock.Lock()
	defer syscall.ForkLock.Unlock()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// The child has Go's signal handlers but not its runtime.
	var all, before unix.Sigset_t
	all.Val[0] = ^uint64(0)
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before); err != nil {
		return 0, err
	}
	defer unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) //nolint:errcheck // It worked a moment ago.
	pid, errno := rawFork(calls)
	if errno != 0 {
		return 0, os.NewSyscallError("fork", errno)
	}
	return pid, nil
}

// rawFork must not allocate or grow its stack: the child has no other thread to help with that.
//
//go:nosplit
//go:norace
func rawFork(calls []rawCall) (int, syscall.Errno) {
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if errno != 0 || pid != 0 {
		return int(pid), errno
	}
	for i := 0; i < len(calls) && errno == 0; i++ {
		c := &calls[i]
		_, _, errno = syscall.RawSyscall6(c[0], c[1], c[2], c[3], c[4], c[5], 0)
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, uintptr(errno), 0, 0, 0, 0, 0)
	}
}

func reap(pid int) {
	awaitExit(pid)
	_, _ = unix.Wait4(pid, nil, 0, nil)
}
