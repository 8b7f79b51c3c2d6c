package broker

import "golang.org/x/sys/unix"

func legacyLookupCalls() map[int32]operation {
	return map[int32]operation{
		unix.SYS_OPEN:     func(r *request) error { return r.openToLook(cwd, r.arg(0), r.num(1)) },
		unix.SYS_STAT:     func(r *request) error { return r.stat(cwd, r.arg(0), r.arg(1), 0) },
		unix.SYS_LSTAT:    func(r *request) error { return r.stat(cwd, r.arg(0), r.arg(1), noFollow) },
		unix.SYS_ACCESS:   func(r *request) error { return r.access(cwd, r.arg(0), r.num(1), 0) },
		unix.SYS_READLINK: func(r *request) error { return r.readlinkFor(cwd, r.arg(0), r.arg(1), r.num(2)) },
	}
}
