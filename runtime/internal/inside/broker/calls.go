package broker

import "golang.org/x/sys/unix"

const (
	cwd      = unix.AT_FDCWD
	noFollow = unix.AT_SYMLINK_NOFOLLOW
)

func (r *request) arg(i int) uint64 { return r.call.Args[i] }
func (r *request) num(i int) int    { return r.call.Int(i) }

// commonCalls decodes the calls that every architecture has.
func commonCalls() map[int32]operation {
	return map[int32]operation{
		unix.SYS_OPENAT:    func(r *request) error { return r.open(r.num(0), r.arg(1), r.num(2), r.arg(3)) },
		unix.SYS_OPENAT2:   func(r *request) error { return r.openat2(r.num(0), r.arg(1), r.arg(2), r.arg(3)) },
		unix.SYS_MKDIRAT:   func(r *request) error { return r.mkdir(r.num(0), r.arg(1), r.arg(2)) },
		unix.SYS_MKNODAT:   func(r *request) error { return r.mknod(r.num(0), r.arg(1), r.arg(2)) },
		unix.SYS_UNLINKAT:  func(r *request) error { return r.unlink(r.num(0), r.arg(1), r.num(2)) },
		unix.SYS_RENAMEAT:  func(r *request) error { return r.rename(r.num(0), r.arg(1), r.num(2), r.arg(3), 0) },
		unix.SYS_RENAMEAT2: func(r *request) error { return r.rename(r.num(0), r.arg(1), r.num(2), r.arg(3), r.num(4)) },
		unix.SYS_LINKAT:    func(r *request) error { return r.link(r.num(0), r.arg(1), r.num(2), r.arg(3), r.num(4)) },
		unix.SYS_SYMLINKAT: func(r *request) error { return r.symlink(r.arg(0), r.num(1), r.arg(2)) },
		unix.SYS_TRUNCATE:  func(r *request) error { return r.truncate(r.arg(0), int64(r.arg(1))) },
		unix.SYS_UMASK:     (*request).noteUmask,
		unix.SYS_BIND:      func(r *request) error { return r.bind(r.num(0), r.arg(1), r.num(2)) },
		unix.SYS_IOCTL:     func(r *request) error { return r.ioctl(r.num(0), uint32(r.arg(1)), r.arg(2)) },

		unix.SYS_FCHMOD:    func(r *request) error { return r.chmod(r.byDescriptor(r.num(0)), r.arg(1)) },
		unix.SYS_FCHMODAT:  func(r *request) error { return r.chmod(r.byPath(r.num(0), r.arg(1), 0), r.arg(2)) },
		unix.SYS_FCHMODAT2: func(r *request) error { return r.chmod(r.byPath(r.num(0), r.arg(1), r.num(3)), r.arg(2)) },
		unix.SYS_FCHOWN:    func(r *request) error { return r.chown(r.byDescriptor(r.num(0)), r.arg(1), r.arg(2)) },
		unix.SYS_FCHOWNAT:  func(r *request) error { return r.chown(r.byPath(r.num(0), r.arg(1), r.num(4)), r.arg(2), r.arg(3)) },
		unix.SYS_UTIMENSAT: func(r *request) error { return r.utimes(r.num(0), r.arg(1), r.arg(2), nanoseconds, r.num(3)) },

		unix.SYS_SETXATTR:     func(r *request) error { return r.setxattr(r.byPath(cwd, r.arg(0), 0)) },
		unix.SYS_LSETXATTR:    func(r *request) error { return r.setxattr(r.byPath(cwd, r.arg(0), noFollow)) },
		unix.SYS_FSETXATTR:    func(r *request) error { return r.setxattr(r.byDescriptor(r.num(0))) },
		unix.SYS_REMOVEXATTR:  func(r *request) error { return r.removexattr(r.byPath(cwd, r.arg(0), 0)) },
		unix.SYS_LREMOVEXATTR: func(r *request) error { return r.removexattr(r.byPath(cwd, r.arg(0), noFollow)) },
		unix.SYS_FREMOVEXATTR: func(r *request) error { return r.removexattr(r.byDescriptor(r.num(0))) },
	}
}
