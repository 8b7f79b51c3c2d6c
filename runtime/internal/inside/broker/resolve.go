package broker

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
)

const maxSymlinks = 40 // as in the kernel

// errOthersLink stops a walk at another process's link in /proc, which we could follow
// even where the caller cannot.
var errOthersLink = fmt.Errorf("another process's link: %w", unix.EACCES)

// lookup is a path as the caller gave it.
type lookup struct {
	base    *node // nil for an absolute path
	path    string
	resolve uint64 // openat2's restrictions
}

func (l lookup) baseFD() int {
	if l.base == nil {
		return unix.AT_FDCWD
	}
	return l.base.fd
}

// lookupAt reads the path at addr, which is relative to the caller's descriptor at.
func (r *request) lookupAt(at int, addr uint64) (lookup, error) {
	p, err := r.call.String(addr)
	if err != nil {
		return lookup{}, err
	}
	return r.lookupOf(at, p, 0)
}

func (r *request) lookupOf(at int, p string, resolve uint64) (l lookup, err error) {
	if p == "" {
		return l, unix.ENOENT
	}
	if r.cfg.Redirects != nil && resolve == 0 {
		if l, moved := r.redirectOf(r.absolute(at, p)); moved {
			return l, nil
		}
	}
	l = lookup{path: p, resolve: resolve}
	if p[0] != '/' || resolve&unix.RESOLVE_IN_ROOT != 0 {
		l.base, err = r.base(at)
	}
	return l, err
}

// base is descriptor without the description, which most lookups do not need.
func (r *request) base(at int) (*node, error) {
	if at == unix.AT_FDCWD {
		fd, err := r.keep(r.call.OpenProc("cwd", unix.O_PATH))
		return &node{fd: fd}, err
	}
	if fd, err := r.keep(r.call.File(at)); err == nil {
		return &node{fd: fd}, nil
	}
	return r.descriptor(at)
}

func (l lookup) describeBase() error {
	if l.base == nil {
		return nil
	}
	if l.base.stat.Mask == 0 {
		if err := statAt(l.base.fd, "", &l.base.stat); err != nil {
			return err
		}
	}
	if !l.base.is(unix.S_IFDIR) {
		return unix.ENOTDIR
	}
	return nil
}

// route is how a lookup reached its end.
type route int

const (
	plain route = iota
	viaSymlink
	viaProc // through a link that means something else to us than to the caller
)

// find resolves l to a handle. flags may hold O_NOFOLLOW and O_DIRECTORY.
func (r *request) find(l lookup, flags int) (*node, route, error) {
	if l.resolve != 0 {
		n, err := r.newNode(openHandle(l.baseFD(), l.path, flags, l.resolve|unix.RESOLVE_NO_MAGICLINKS))
		return n, viaSymlink, err
	}
	n, err := r.newNode(openHandle(l.baseFD(), l.path, flags, unix.RESOLVE_NO_SYMLINKS))
	// Only a non-dumpable process itself may search its /proc/PID/fd.
	if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.EACCES) {
		if err := l.describeBase(); err != nil {
			return nil, plain, err
		}
		w := walker{request: r, at: l.base, route: viaSymlink}
		err := w.walk(l.path, flags)
		return w.at, w.route, err
	}
	return n, plain, err
}

// walker resolves a path one component at a time. The kernel cannot be left to follow symlinks,
// since any of them may lead to /proc/self, which would be us.
type walker struct {
	*request
	at    *node
	links int
	route route
}

func (w *walker) walk(p string, flags int) error {
	if strings.HasPrefix(p, "/") {
		root, err := w.newNode(openHandle(unix.AT_FDCWD, "/", 0, 0))
		if err != nil {
			return err
		}
		w.at = root
	}
	if strings.HasSuffix(p, "/") {
		flags = unix.O_DIRECTORY
	}
	first := len(w.opened)
	for rest := strings.Trim(p, "/"); rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		rest = strings.TrimLeft(rest, "/")
		if err := w.step(name, rest != "" || flags&unix.O_NOFOLLOW == 0); err != nil {
			return err
		}
		w.closePassed(first)
	}
	if flags&unix.O_DIRECTORY != 0 && !w.at.is(unix.S_IFDIR) {
		return unix.ENOTDIR
	}
	return nil
}

// closePassed closes the handles opened since first but for the current one, so that a long path
// cannot use up our descriptors.
func (w *walker) closePassed(first int) {
	kept := w.opened[:first]
	for _, fd := range w.opened[first:] {
		if fd == w.at.fd {
			kept = append(kept, fd)
		} else {
			unix.Close(fd)
		}
	}
	w.opened = kept
}

func (w *walker) step(name string, follow bool) error {
	const procRootInode = 1
	dir := w.at
	inProc := follow && dir.is(unix.S_IFDIR) && dir.on(unix.PROC_SUPER_MAGIC)
	if inProc {
		if done, err := w.stepToDescriptor(name); done {
			return err
		}
	}
	next, err := w.newNode(openHandle(dir.fd, name, unix.O_NOFOLLOW, 0))
	if err != nil {
		return err
	}
	if !follow || !next.is(unix.S_IFLNK) {
		w.at = next
		return nil
	}
	if w.links++; w.links > maxSymlinks {
		return unix.ELOOP
	}
	if inProc {
		w.route = viaProc
		if dir.stat.Ino != procRootInode {
			if _, own := w.inOwnProc(dir); !own {
				return w.followOthersLink(dir, name)
			}
			w.at, err = w.newNode(openHandle(dir.fd, name, 0, 0))
			return err
		}
		if name == "self" || name == "thread-self" {
			return w.stepToSelf(name)
		}
	}
	if err := w.mayFollow(next); err != nil {
		return err
	}
	target, err := w.linkTarget(dir, next)
	if err != nil {
		return err
	}
	return w.walk(w.redirectTarget(target), 0)
}

func (w *walker) stepToSelf(name string) error {
	tgid, err := w.call.Tgid()
	if err != nil {
		return err
	}
	target := strconv.Itoa(tgid)
	if name == "thread-self" {
		target += "/task/" + strconv.Itoa(w.call.Pid)
	}
	return w.walk(target, 0)
}

// stepToDescriptor takes the step from the caller's own fd folder, if that is where we are.
func (w *walker) stepToDescriptor(name string) (done bool, err error) {
	fd, err := strconv.ParseUint(name, 10, 31)
	if err != nil || strconv.FormatUint(fd, 10) != name {
		return false, nil
	}
	if rest, own := w.inOwnProc(w.at); !own || rest != "fd" {
		return false, nil
	}
	w.route = viaProc
	if w.at, err = w.descriptor(int(fd)); errors.Is(err, unix.EBADF) {
		err = unix.ENOENT
	}
	return true, err
}

// inOwnProc reports whether n lies in the caller's folder in /proc, and where in it.
func (r *request) inOwnProc(n *node) (rest string, own bool) {
	tgid, err := r.call.Tgid()
	if err != nil || r.locate(n) != nil || n.foreign {
		return "", false
	}
	process, thread := "/proc/"+strconv.Itoa(tgid), strconv.Itoa(r.call.Pid)
	for _, root := range []string{process + "/task/" + thread, process, "/proc/" + thread} {
		if abspath.Within(root, n.path) {
			return strings.TrimPrefix(n.path[len(root):], "/"), true
		}
	}
	return "", false
}

// linkTarget reads a symlink in dir, unless the kernel would refuse to follow it.
func (r *request) linkTarget(dir, link *node) (string, error) {
	const sharedFolder, noSymfollow = unix.S_ISVTX | unix.S_IWOTH, 0x2000
	// fs.protected_symlinks, which every distribution sets.
	if owner := link.stat.Uid; dir.stat.Mode&sharedFolder == sharedFolder && owner != dir.stat.Uid && int(owner) != unix.Geteuid() {
		return "", unix.EACCES
	}
	if fs, err := filesystem(link.fd); err == nil && fs.Flags&noSymfollow != 0 {
		return "", unix.ELOOP
	}
	return r.readlink(link.fd, "")
}
