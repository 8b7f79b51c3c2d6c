package broker

import "golang.org/x/sys/unix"

// legacyCalls decodes the calls from before the *at family.
func legacyCalls() map[int32]operation {
	const creat = unix.O_WRONLY | unix.O_CREAT | unix.O_TRUNC
	return map[int32]operation{
		unix.SYS_OPEN:      func(r *request) error { return r.open(cwd, r.arg(0), r.num(1), r.arg(2)) },
		unix.SYS_CREAT:     func(r *request) error { return r.open(cwd, r.arg(0), creat, r.arg(1)) },
		unix.SYS_MKDIR:     func(r *request) error { return r.mkdir(cwd, r.arg(0), r.arg(1)) },
		unix.SYS_MKNOD:     func(r *request) error { return r.mknod(cwd, r.arg(0), r.arg(1)) },
		unix.SYS_UNLINK:    func(r *request) error { return r.unlink(cwd, r.arg(0), 0) },
		unix.SYS_RMDIR:     func(r *request) error { return r.unlink(cwd, r.arg(0), unix.AT_REMOVEDIR) },
		unix.SYS_RENAME:    func(r *request) error { return r.rename(cwd, r.arg(0), cwd, r.arg(1), 0) },
		unix.SYS_LINK:      func(r *request) error { return r.link(cwd, r.arg(0), cwd, r.arg(1), 0) },
		unix.SYS_SYMLINK:   func(r *request) error { return r.symlink(r.arg(0), cwd, r.arg(1)) },
		unix.SYS_CHMOD:     func(r *request) error { return r.chmod(r.byPath(cwd, r.arg(0), 0), r.arg(1)) },
		unix.SYS_CHOWN:     func(r *request) error { return r.chown(r.byPath(cwd, r.arg(0), 0), r.arg(1), r.arg(2)) },
		unix.SYS_LCHOWN:    func(r *request) error { return r.chown(r.byPath(cwd, r.arg(0), noFollow), r.arg(1), r.arg(2)) },
		unix.SYS_UTIME:     func(r *request) error { return r.utimes(cwd, r.arg(0), r.arg(1), noFraction, 0) },
		unix.SYS_UTIMES:    func(r *request) error { return r.utimes(cwd, r.arg(0), r.arg(1), microseconds, 0) },
		unix.SYS_FUTIMESAT: func(r *request) error { return r.utimes(r.num(0), r.arg(1), r.arg(2), microseconds, 0) },
	}
}

const sysFstatat = unix.SYS_NEWFSTATAT
