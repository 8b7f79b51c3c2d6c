package broker

import (
	"encoding/binary"
	"errors"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Landlock does not govern metadata, so nothing in this file is ever left to the kernel.

// subject resolves the file that a call changes, once its other arguments have been checked.
type subject func() (*node, error)

func (r *request) byPath(at int, addr uint64, flags int) subject {
	return func() (*node, error) {
		n, err := r.nodeAt(at, addr, flags)
		if errors.Is(err, unix.ENOENT) {
			return r.standInNamed(at, addr)
		}
		return n, err
	}
}

func (r *request) byDescriptor(fd int) subject {
	return func() (*node, error) {
		if fd < 0 {
			return nil, unix.EBADF
		}
		n, err := r.descriptor(fd)
		if err == nil && (!n.held || n.flags&unix.O_PATH != 0) {
			err = unix.EBADF
		}
		return n, err
	}
}

// nodeAt resolves a path under AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH.
func (r *request) nodeAt(at int, addr uint64, flags int) (*node, error) {
	if flags&^(unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return nil, unix.EINVAL
	}
	p, err := r.call.String(addr)
	if err != nil {
		return nil, err
	}
	if p == "" && flags&unix.AT_EMPTY_PATH != 0 {
		return r.descriptor(at)
	}
	l, err := r.lookupOf(at, p, 0)
	if err != nil {
		return nil, err
	}
	follow := 0
	if flags&unix.AT_SYMLINK_NOFOLLOW != 0 {
		follow = unix.O_NOFOLLOW
	}
	n, _, err := r.find(l, follow)
	return n, err
}

// setMetadata applies a change of metadata if the file may be written, or is the caller's own affair.
// harmless, if given, names further files for which this change is. guarded, if given, judges it for a protected file.
func (r *request) setMetadata(s subject, harmless func(*node) bool, guarded func(*node, *guard) error, apply func(*node) error) error {
	n, err := s()
	if err != nil {
		return err
	}
	if n.on(unix.PROC_SUPER_MAGIC) {
		return unix.EPERM
	}
	if err := r.holdFile(n); err != nil {
		return err
	}
	g, why, err := r.judgeFile(n, false, true)
	switch {
	case err != nil:
		return err
	case g != nil && guarded == nil:
		why = g.refusal("write", n.path)
	case g != nil:
		if err := guarded(n, g); err != nil {
			return err
		}
	}
	switch {
	case why == nil:
		return r.alter(Change{Op: SetMetadata}, n, apply)
	case r.private(n) || harmless != nil && harmless(n):
		return r.act(func() error { return apply(n) })
	}
	return r.refuse(why, n.fd)
}

// private reports whether nobody outside can see a located file's metadata, or it is the caller's terminal.
func (r *request) private(n *node) bool {
	return n.anonymous() || n.deleted && n.stat.Nlink == 0 ||
		n.is(unix.S_IFCHR) && n.stat.Rdev_major == ptyMajor && r.ownsPty(n)
}

func (r *request) chmod(s subject, mode uint64) error {
	guarded := func(n *node, g *guard) error { return r.judgeMode(n, g, uint32(mode)&0o7777) }
	return r.setMetadata(s, nil, guarded, func(n *node) error {
		if n.is(unix.S_IFLNK) {
			return unix.EOPNOTSUPP
		}
		if n.held {
			if err := unix.Fchmod(n.fd, uint32(mode)); !errors.Is(err, unix.EBADF) {
				return err
			}
		}
		return unix.Chmod(procPath(n.fd), uint32(mode))
	})
}

func (r *request) chown(s subject, uid, gid uint64) error {
	unchanged := func(n *node, g *guard) error {
		keeps := func(asked uint64, has uint32) bool { return int32(asked) == -1 || uint32(asked) == has }
		if keeps(uid, n.stat.Uid) && keeps(gid, n.stat.Gid) {
			return nil
		}
		return r.refuse(g.refusal("write", n.path), n.fd)
	}
	return r.setMetadata(s, nil, unchanged, func(n *node) error {
		return setOwner(n, int(int32(uid)), int(int32(gid)))
	})
}

// setOwner answers as the host would. A user namespace maps only the caller's own ids: it shows
// all others as one, and takes none of them, which is the only cause of EINVAL.
func setOwner(n *node, uid, gid int) error {
	err := unix.Fchownat(n.fd, "", uid, gid, unix.AT_EMPTY_PATH)
	if errors.Is(err, unix.EINVAL) && gid == int(n.stat.Gid) && int(n.stat.Uid) == unix.Geteuid() {
		err = unix.Fchownat(n.fd, "", uid, -1, unix.AT_EMPTY_PATH) // an owner may name the group that a file has
	}
	if errors.Is(err, unix.EINVAL) {
		return unix.EPERM
	}
	return err
}

func (r *request) truncate(addr uint64, length int64) error {
	if length < 0 {
		return unix.EINVAL
	}
	n, err := r.nodeAt(unix.AT_FDCWD, addr, 0)
	switch {
	case err != nil:
		return err
	case n.is(unix.S_IFDIR):
		return unix.EISDIR
	case !n.is(unix.S_IFREG):
		return unix.EINVAL
	}
	if err := r.holdFile(n); err != nil {
		return err
	}
	g, why, err := r.judgeFile(n, false, true)
	if err != nil {
		return err
	}
	if g != nil {
		return r.truncateGuarded(n, g, length)
	}
	cut := func(n *node) error { return unix.Truncate(procPath(n.fd), length) }
	switch {
	case why == nil:
		return r.alter(Change{Op: Write, Truncates: true}, n, cut)
	case n.anonymous() || n.alreadyGives(openArgs{flags: unix.O_WRONLY}):
		return r.act(func() error { return cut(n) })
	}
	return r.refuse(why, n.fd)
}

// timeUnit is the unit of the second field in a call's times.
type timeUnit int64

const (
	noFraction   timeUnit = 0
	nanoseconds  timeUnit = 1
	microseconds timeUnit = 1000
)

// readTimes returns nil for "now".
func (r *request) readTimes(addr uint64, unit timeUnit) ([]unix.Timespec, error) {
	if addr == 0 {
		return nil, nil
	}
	raw := r.buffer[:32]
	if unit == noFraction {
		raw = raw[:16]
	}
	if err := r.call.Read(addr, raw); err != nil {
		return nil, err
	}
	word := func(i int) int64 { return int64(binary.NativeEndian.Uint64(raw[8*i:])) }
	if unit == noFraction {
		return []unix.Timespec{{Sec: word(0)}, {Sec: word(1)}}, nil
	}
	if unit == microseconds && (uint64(word(1)) >= 1e6 || uint64(word(3)) >= 1e6) {
		return nil, unix.EINVAL
	}
	return []unix.Timespec{{Sec: word(0), Nsec: word(1) * int64(unit)}, {Sec: word(2), Nsec: word(3) * int64(unit)}}, nil
}

func (r *request) utimes(at int, addr, timesAddr uint64, unit timeUnit, flags int) error {
	times, err := r.readTimes(timesAddr, unit)
	if err != nil {
		return err
	}
	if times != nil && times[0].Nsec == unix.UTIME_OMIT && times[1].Nsec == unix.UTIME_OMIT {
		return nil
	}
	s := r.byPath(at, addr, flags)
	if addr == 0 && at != unix.AT_FDCWD {
		if flags != 0 {
			return unix.EINVAL
		}
		n, err := r.byDescriptor(at)()
		if err != nil {
			return err
		}
		// tar and its kin set the times of each file that they write, and the open was judged.
		if r.openedForWritingHere(n) {
			return r.act(func() error { return unix.UtimesNanoAt(n.fd, "", times, unix.AT_EMPTY_PATH) })
		}
		s = func() (*node, error) { return n, nil }
	}
	// Touching a device or an inherited output does no more than a write would.
	device := func(n *node) bool { return times == nil && n.is(unix.S_IFCHR) && n.stat.Rdev_major == memoryMajor }
	likeWrite := func(n *node) bool { return device(n) || times == nil && n.alreadyGives(openArgs{flags: unix.O_WRONLY}) }
	// Times run nothing, so those of a protected file may be set.
	return r.setMetadata(s, likeWrite, func(*node, *guard) error { return nil }, func(n *node) error {
		if device(n) {
			return nil // /dev/null is mounted read-only, and scripts touch it
		}
		return unix.UtimesNanoAt(n.fd, "", times, unix.AT_EMPTY_PATH)
	})
}

// openedForWritingHere reports, without asking for its path, that n can only have come from a permitted open for writing.
func (r *request) openedForWritingHere(n *node) bool {
	_, own := r.mounts.Load(n.stat.Mnt_id)
	return r.cfg.OwnMounts && own && n.is(unix.S_IFREG) && n.alreadyGives(openArgs{flags: unix.O_WRONLY}) && !n.on(unix.PROC_SUPER_MAGIC)
}

func (r *request) xattrName(addr uint64) (string, error) {
	const longest = 255
	name, err := r.call.String(addr)
	if errors.Is(err, unix.ENAMETOOLONG) || err == nil && (name == "" || len(name) > longest) {
		return "", unix.ERANGE
	}
	return name, err
}

// setxattr takes name, value, size and flags from the call, where all three forms have them.
func (r *request) setxattr(s subject) error {
	const largest = 64 << 10
	size, flags := r.call.Args[3], r.call.Int(4)
	if flags&^(unix.XATTR_CREATE|unix.XATTR_REPLACE) != 0 {
		return unix.EINVAL
	}
	name, err := r.xattrName(r.call.Args[1])
	if err != nil {
		return err
	}
	if size > largest {
		return unix.E2BIG
	}
	value := make([]byte, size)
	if err := r.call.Read(r.call.Args[2], value); err != nil {
		return err
	}
	return r.setMetadata(s, nil, r.refuseAttribute(name), func(n *node) error { return unix.Setxattr(procPath(n.fd), name, value, flags) })
}

func (r *request) removexattr(s subject) error {
	name, err := r.xattrName(r.call.Args[1])
	if err != nil {
		return err
	}
	return r.setMetadata(s, nil, r.refuseAttribute(name), func(n *node) error { return unix.Removexattr(procPath(n.fd), name) })
}

// refuseAttribute has a protected path seem to lie on a file system without ACLs. `cp -a` then uses chmod, which is judged.
func (r *request) refuseAttribute(name string) func(*node, *guard) error {
	return func(n *node, g *guard) error {
		if strings.HasPrefix(name, "system.posix_acl_") {
			return unix.EOPNOTSUPP
		}
		return r.refuse(g.refusal("write", n.path), n.fd)
	}
}

// ioctl handles the requests behind chattr.
func (r *request) ioctl(fd int, command uint32, addr uint64) error {
	const setFlags32, setAttributes = 0x40046602, 0x401c5820 // FS_IOC32_SETFLAGS, FS_IOC_FSSETXATTR
	var arg [28]byte
	size := len(arg)
	switch command {
	case unix.FS_IOC_SETFLAGS, setFlags32:
		size = 4
	case setAttributes:
	default:
		return unix.ENOTTY
	}
	noAttributes := func(n *node) bool { return !n.is(unix.S_IFREG) && !n.is(unix.S_IFDIR) }
	return r.setMetadata(r.byDescriptor(fd), noAttributes, nil, func(n *node) error {
		if noAttributes(n) {
			return unix.ENOTTY
		}
		if err := r.call.Read(addr, arg[:size]); err != nil {
			return err
		}
		if command != setAttributes && startsIgnoringCase(n, binary.NativeEndian.Uint32(arg[:])) {
			return unix.EOPNOTSUPP
		}
		set := func(fd int) error {
			if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), uintptr(command), uintptr(unsafe.Pointer(&arg))); errno != 0 {
				return errno
			}
			return nil
		}
		if err := set(n.fd); !errors.Is(err, unix.EBADF) {
			return err
		}
		file, err := r.keep(r.reopen(n.fd, n.flags&unix.O_ACCMODE|unix.O_NONBLOCK))
		if err != nil {
			return err
		}
		return set(file)
	})
}

// startsIgnoringCase reports whether flags would make a folder ignore case, which the plan would not know.
func startsIgnoringCase(n *node, flags uint32) bool {
	const casefold = 0x40000000 // FS_CASEFOLD_FL
	if flags&casefold == 0 {
		return false
	}
	has, err := unix.IoctlGetUint32(n.fd, unix.FS_IOC_GETFLAGS)
	return err != nil || has&casefold == 0
}
