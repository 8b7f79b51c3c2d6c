package broker

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/notify"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/redirect"
)

// Without mounts, the calls that only look at a path come here too. A path that is redirected is
// looked up for the caller, and config in the project's parents is absent, as it is with mounts.
// Every other call is left to the kernel. That is safe: Landlock judges it there.

// addLookups adds those calls to the handlers of the others.
func (b *Broker) addLookups(handlers map[int32]notify.Handler) {
	for nr, op := range lookupCalls() {
		other := handlers[nr]
		handlers[nr] = func(c *notify.Call) notify.Reply {
			if other != nil && !onlyLooks(c) {
				return other(c)
			}
			return b.handle(c, op)
		}
	}
}

func lookupCalls() map[int32]operation {
	calls := map[int32]operation{
		unix.SYS_OPENAT:            func(r *request) error { return r.openToLook(r.num(0), r.arg(1), r.num(2)) },
		unix.SYS_NEWFSTATAT:        func(r *request) error { return r.stat(r.num(0), r.arg(1), r.arg(2), r.num(3)) },
		unix.SYS_STATX:             (*request).statx,
		unix.SYS_FACCESSAT:         func(r *request) error { return r.access(r.num(0), r.arg(1), r.num(2), 0) },
		unix.SYS_FACCESSAT2:        func(r *request) error { return r.access(r.num(0), r.arg(1), r.num(2), r.num(3)) },
		unix.SYS_READLINKAT:        func(r *request) error { return r.readlinkFor(r.num(0), r.arg(1), r.arg(2), r.num(3)) },
		unix.SYS_INOTIFY_ADD_WATCH: func(r *request) error { return r.bridge(r.named(cwd, r.arg(1))) },
	}
	for _, nr := range []int32{unix.SYS_CHDIR, unix.SYS_EXECVE, unix.SYS_STATFS, unix.SYS_GETXATTR, unix.SYS_LGETXATTR, unix.SYS_LISTXATTR, unix.SYS_LLISTXATTR} {
		calls[nr] = func(r *request) error { return r.bridge(r.named(cwd, r.arg(0))) }
	}
	maps.Copy(calls, legacyLookupCalls())
	return calls
}

// onlyLooks divides the calls that the broker also has another use for.
func onlyLooks(c *notify.Call) bool {
	o := openArgs{flags: c.Int(1)}
	switch c.Nr {
	case unix.SYS_NEWFSTATAT:
		return c.Int(3)&unix.AT_EMPTY_PATH == 0
	case unix.SYS_OPENAT:
		o.flags = c.Int(2)
	}
	return o.has(unix.O_PATH) || o.onlyReads()
}

// absolute joins a path to the caller's folder. It gives "" where that has no name.
func (r *request) absolute(at int, p string) string {
	if p == "" || p[0] == '/' {
		return p
	}
	name := "cwd"
	if at != cwd {
		name = "fd/" + strconv.Itoa(at)
	}
	dir, err := r.call.ReadlinkProc(name)
	if err != nil || !path.IsAbs(dir) {
		return ""
	}
	return join(dir, p)
}

// redirectOf returns the lookup that stands in for the caller's, if there is one.
func (r *request) redirectOf(absolute string) (lookup, bool) {
	if absolute == "" {
		return lookup{}, false
	}
	to, moved := r.cfg.Redirects.Apply(absolute)
	r.redirected = r.redirected || moved
	return lookup{path: to}, moved
}

// redirectTarget is where a symlink leads.
func (r *request) redirectTarget(target string) string {
	if path.IsAbs(target) {
		l, _ := r.redirectOf(target)
		return l.path
	}
	return target
}

// named reads the path of a call. It gives "" if it cannot, and the kernel then has the answer.
func (r *request) named(at int, addr uint64) string {
	r.cfg.Redirects.Crossed(r.call.Pid)
	p, err := r.call.String(addr)
	if err != nil {
		return ""
	}
	return r.absolute(at, p)
}

// look calls use with the file that a redirected path leads to. flags may hold O_NOFOLLOW and O_DIRECTORY.
func (r *request) look(name string, flags int, use func(*node) error) error {
	if name == "" {
		return errContinue
	}
	l, moved := r.redirectOf(name)
	if !moved {
		if r.hiddenAbove(path.Clean(name)) {
			return unix.ENOENT
		}
		return errContinue
	}
	n, _, err := r.find(l, flags)
	if err != nil {
		return err
	}
	return r.act(func() error { return use(n) })
}

// hiddenAbove reports whether a path is one where tools look for config above the project, and holds
// something that the sandbox may not read. Those are a parent's files, dot folders and node_modules.
func (r *request) hiddenAbove(name string) bool {
	parent := r.plan.Project
	for !abspath.Within(parent, name) {
		parent = path.Dir(parent)
	}
	first, _, deeper := strings.Cut(strings.TrimPrefix(name[len(parent):], "/"), "/")
	searched := strings.HasPrefix(first, ".") || first == "node_modules"
	if parent == r.plan.Project || first == "" || deeper && !searched || r.plan.ReadableBelow(name) {
		return false
	}
	n, _, err := r.find(lookup{path: name}, 0)
	if err != nil || r.locate(n) != nil || n.foreign || r.plan.ReadableBelow(n.path) {
		return false
	}
	return n.is(unix.S_IFREG) || n.is(unix.S_IFDIR) && searched
}

func followFlag(flags int) int {
	if flags&unix.AT_SYMLINK_NOFOLLOW != 0 {
		return unix.O_NOFOLLOW
	}
	return 0
}

// openToLook is for an open that changes nothing.
func (r *request) openToLook(at int, addr uint64, flags int) error {
	o, name := openArgs{flags: flags}, r.named(at, addr)
	l, moved := r.redirectOf(name)
	if clean := path.Clean(l.path); name != "" && !o.has(unix.O_PATH) {
		r.cfg.Redirects.List(clean)
		if !moved && clean != r.plan.Project && abspath.Within(clean, r.plan.Project) && r.read(clean) != nil {
			// A parent of the project lists as empty.
			return r.give(o)(unix.Open(r.cfg.Redirects.Empty, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0))
		}
	}
	judged := r.cfg.JudgesReads && !o.has(unix.O_PATH|unix.O_DIRECTORY)
	err := errContinue
	if !judged || !moved {
		err = r.look(name, flags&(unix.O_NOFOLLOW|unix.O_DIRECTORY), func(n *node) error { return r.openRedirected(n, name, o) })
	}
	if judged && errors.Is(err, errContinue) {
		return r.openToRead(at, addr, o)
	}
	return err
}

// openRedirected opens a file as init, which Landlock does not confine. So the plan judges where the path has led.
func (r *request) openRedirected(n *node, name string, o openArgs) error {
	plain := n.is(unix.S_IFREG) || n.is(unix.S_IFDIR)
	if o.has(unix.O_PATH) && !plain {
		// Only the caller can open a bare handle.
		return r.bridge(name)
	}
	if n.is(unix.S_IFLNK) {
		return unix.ELOOP
	}
	if err := r.locate(n); err != nil {
		return err
	}
	if n.foreign || n.on(unix.PROC_SUPER_MAGIC) || !plain && !n.is(unix.S_IFIFO) || r.read(n.path) != nil || n.is(unix.S_IFREG) && r.cfg.JudgesReads {
		return r.bridge(name)
	}
	if n.is(unix.S_IFDIR) {
		r.cfg.Redirects.List(n.path)
	}
	if o.has(unix.O_PATH) {
		o.flags &= unix.O_CLOEXEC
	}
	return r.reopenFor(n, o)
}

// bridge serves a call that only its caller can make.
func (r *request) bridge(name string) error {
	if _, moved := r.redirectOf(name); moved {
		r.cfg.Redirects.Bridge(r.call.Pid, name, r.handFolder)
	}
	return errContinue
}

// handFolder takes the place of no descriptor but one that it gave earlier.
func (r *request) handFolder(folder string) error {
	if held, err := r.call.ReadlinkProc("fd/" + strconv.Itoa(redirect.Descriptor)); err == nil && !slices.Contains(r.plan.Private, held) {
		return unix.EBUSY
	}
	fd, err := r.keep(unix.Open(folder, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0))
	if err != nil {
		return err
	}
	return r.call.Replace(redirect.Descriptor, fd, true)
}

func (r *request) stat(at int, addr, result uint64, flags int) error {
	return r.look(r.named(at, addr), followFlag(flags), func(n *node) error {
		var st unix.Stat_t
		if err := unix.Fstat(n.fd, &st); err != nil {
			return err
		}
		return r.call.Write(result, unsafe.Slice((*byte)(unsafe.Pointer(&st)), unsafe.Sizeof(st)))
	})
}

func (r *request) statx() error {
	return r.look(r.named(r.num(0), r.arg(1)), followFlag(r.num(2)), func(n *node) error {
		var st unix.Statx_t
		if err := unix.Statx(n.fd, "", r.num(2)|unix.AT_EMPTY_PATH, r.num(3), &st); err != nil {
			return err
		}
		return r.call.Write(r.arg(4), unsafe.Slice((*byte)(unsafe.Pointer(&st)), unsafe.Sizeof(st)))
	})
}

func (r *request) access(at int, addr uint64, mode, flags int) error {
	return r.look(r.named(at, addr), followFlag(flags), func(n *node) error {
		// With AT_EACCESS the check is made with this thread's capabilities, which are none, even for root.
		return unix.Faccessat2(n.fd, "", uint32(mode), unix.AT_EMPTY_PATH|unix.AT_EACCESS)
	})
}

func (r *request) readlinkFor(at int, addr, result uint64, size int) error {
	return r.look(r.named(at, addr), unix.O_NOFOLLOW, func(n *node) error {
		if !n.is(unix.S_IFLNK) || size <= 0 || n.on(unix.PROC_SUPER_MAGIC) {
			return unix.EINVAL
		}
		target, err := r.readlink(n.fd, "")
		if err != nil {
			return err
		}
		target = target[:min(len(target), size)]
		r.reply = notify.Value(int64(len(target)))
		return r.call.Write(result, []byte(target))
	})
}
