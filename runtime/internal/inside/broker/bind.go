package broker

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// socketPath returns the file that binding to address would create, or "".
func socketPath(address []byte) string {
	if len(address) <= 2 || len(address) > unix.SizeofSockaddrUnix || binary.NativeEndian.Uint16(address) != unix.AF_UNIX {
		return ""
	}
	path, _, _ := bytes.Cut(address[2:], []byte{0})
	return string(path)
}

func bindRaw(socket int, address []byte) error {
	if _, _, errno := unix.Syscall(unix.SYS_BIND, uintptr(socket), uintptr(unsafe.Pointer(unsafe.SliceData(address))), uintptr(len(address))); errno != 0 {
		return errno
	}
	return nil
}

func (r *request) bind(fd int, addr uint64, size int) error {
	const largestAddress = 128
	if size < 0 || size > largestAddress {
		return unix.EINVAL
	}
	address := make([]byte, size)
	if err := r.call.Read(addr, address); err != nil {
		return err
	}
	path := socketPath(address)
	mayContinue := r.cfg.Backstop && !r.cfg.ExactBind
	if path == "" && mayContinue {
		return errContinue
	}
	socket, err := r.keep(r.call.File(fd))
	standIn := err != nil && !errors.Is(err, unix.EBADF)
	var original *node
	if standIn {
		if original, err = r.descriptorByProc(fd); err == nil {
			socket, err = r.keep(socketLike(original))
		}
	}
	if err != nil {
		return err
	}
	domain, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_DOMAIN)
	switch {
	case err != nil:
	case path == "" || domain != unix.AF_UNIX:
		err = r.act(func() error { return bindRaw(socket, address) })
	default:
		err = r.bindPath(socket, address, path, mayContinue)
	}
	if err != nil || !standIn {
		return err
	}
	return r.call.Replace(fd, socket, original.flags&unix.O_CLOEXEC != 0)
}

// bindPath binds to the caller's own spelling, which getsockname and peers will see. The kernel
// resolves it again, so every name on the way must stay as it is.
func (r *request) bindPath(socket int, address []byte, path string, mayContinue bool) error {
	l, err := r.lookupOf(unix.AT_FDCWD, path, 0)
	if err != nil {
		return err
	}
	e, err := r.entryOf(l)
	if err != nil {
		return err
	}
	if e.fixed() {
		return unix.EADDRINUSE
	}
	if e, err = r.holdRoute(l, e); err != nil {
		return err
	}
	c := &Change{Op: Create, Entry: e, Type: unix.S_IFSOCK}
	if err := r.judge(c); err != nil {
		return inUse(err)
	}
	if mayContinue && !r.redirected && r.surelyDirect(e.Path) {
		return errContinue
	}
	dir := -1
	if e.route == viaProc || r.redirected {
		dir, address = e.dir.fd, append(address[:2], e.given()...)
	} else if l.base != nil {
		dir = l.base.fd
	}
	umask, err := r.umask()
	if err != nil {
		return err
	}
	return inUse(r.apply(c, func() error { return r.call.WithFolder(dir, umask, func() error { return bindRaw(socket, address) }) }))
}

// inUse gives bind's word for a name that is taken.
func inUse(err error) error {
	if errors.Is(err, unix.EEXIST) {
		return unix.EADDRINUSE
	}
	return err
}

// holdRoute returns l's entry with all the names that lead to it held. For a plain path these are
// the entry's ancestors. Any other could lead anywhere, and takes the lock on the root.
func (r *request) holdRoute(l lookup, e *Entry) (*Entry, error) {
	if e.route == plain && !slices.Contains(strings.Split(l.path, "/"), "..") {
		if err := r.hold(exclusive, e); err != nil {
			return nil, err
		}
		again, err := r.entryOf(l)
		if err == nil && again.route == plain && inodeOf(&again.dir.stat) == inodeOf(&e.dir.stat) {
			return e, nil
		}
		r.lock.release()
	}
	if err := r.lock.take(exclusive, "/", "/"); err != nil {
		return nil, err
	}
	e, err := r.entryOf(l)
	if err != nil {
		return nil, err
	}
	return e, r.place(e)
}

// socketLike makes a socket to take the place of the caller's unbound Unix socket,
// where pidfd_getfd is refused and we cannot get at that one.
func socketLike(original *node) (int, error) {
	if !original.is(unix.S_IFSOCK) {
		return -1, unix.ENOTSOCK
	}
	table, err := os.Open("/proc/self/net/unix")
	if err != nil {
		return -1, err
	}
	defer table.Close()
	want := strconv.FormatUint(original.stat.Ino, 10)
	for lines := bufio.NewScanner(table); lines.Scan(); {
		// Num RefCount Protocol Flags Type St Inode Path
		fields := strings.Fields(lines.Text())
		if len(fields) < 7 || fields[6] != want {
			continue
		}
		typ, err := strconv.ParseUint(fields[4], 16, 8)
		if err != nil || len(fields) > 7 {
			return -1, unix.EINVAL // already bound
		}
		return unix.Socket(unix.AF_UNIX, int(typ)|original.flags&unix.O_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	}
	return -1, unix.EPERM
}
