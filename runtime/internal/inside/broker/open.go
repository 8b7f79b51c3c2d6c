package broker

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/gitpath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/notify"
)

const tmpfileBit = unix.O_TMPFILE &^ unix.O_DIRECTORY

// openArgs are the flags and mode of an open.
type openArgs struct {
	flags int
	mode  uint32
}

func (o openArgs) has(flag int) bool { return o.flags&flag != 0 }
func (o openArgs) reads() bool       { return o.flags&unix.O_ACCMODE != unix.O_WRONLY }
func (o openArgs) writes() bool      { return o.has(unix.O_ACCMODE | unix.O_TRUNC) }
func (o openArgs) canWrite() bool {
	return o.flags&unix.O_ACCMODE == unix.O_WRONLY || o.flags&unix.O_ACCMODE == unix.O_RDWR
}
func (o openArgs) exclusive() bool { return o.has(unix.O_CREAT) && o.has(unix.O_EXCL) }

// landlockGoverns reports whether Landlock would judge an open with these flags, whatever its path.
func (r *request) landlockGoverns(o openArgs) bool {
	access := o.flags & unix.O_ACCMODE
	return r.cfg.Backstop && !r.redirected && !r.mightReadHidden(o) &&
		(r.cfg.TruncateRight || !o.has(unix.O_TRUNC) || access == unix.O_WRONLY || access == unix.O_RDWR)
}

func (r *request) open(at int, addr uint64, flags int, mode uint64) error {
	if flags&unix.O_PATH != 0 {
		return errContinue // the kernel ignores the other flags, and the caller cannot change a register
	}
	o := openArgs{flags, uint32(mode) & 0o7777}
	if o.has(unix.O_TMPFILE) {
		if _, err := unix.Openat(-1, "", flags, 0); errors.Is(err, unix.EINVAL) {
			return err
		}
	}
	if o.onlyReads() {
		return r.openToRead(at, addr, o)
	}
	return r.openPath(at, addr, o, 0)
}

func (r *request) openat2(at int, addr, howAddr, size uint64) error {
	// Its flags are in memory, so even a read could turn into a truncation on its way to the kernel.
	// Programs fall back to openat, as they do before Linux 5.6.
	if !r.cfg.Backstop || !r.cfg.TruncateRight || r.cfg.JudgesReads {
		return unix.ENOSYS
	}
	if size < unix.SizeofOpenHow {
		return unix.EINVAL
	}
	if size > uint64(len(r.buffer)) {
		return unix.E2BIG
	}
	raw := r.buffer[:size]
	if err := r.call.Read(howAddr, raw); err != nil {
		return err
	}
	if slices.ContainsFunc(raw[unix.SizeofOpenHow:], func(b byte) bool { return b != 0 }) {
		return unix.E2BIG
	}
	word := binary.NativeEndian.Uint64
	how := unix.OpenHow{Flags: word(raw), Mode: word(raw[8:]), Resolve: word(raw[16:])}
	o := openArgs{int(how.Flags), uint32(how.Mode)}
	if o.has(unix.O_PATH) || o.onlyReads() {
		return errContinue
	}
	// The kernel checks how before it looks at the path.
	if _, err := unix.Openat2(-1, "", &how); !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EBADF) {
		return err
	}
	return r.openPath(at, addr, o, how.Resolve)
}

func (r *request) openPath(at int, addr uint64, o openArgs, resolve uint64) error {
	p, err := r.call.String(addr)
	if err != nil {
		return err
	}
	if p == "/dev/null" && r.landlockGoverns(o) {
		return errContinue
	}
	l, err := r.lookupOf(at, p, resolve)
	if err == nil {
		err = r.openOrCreate(l, o)
	}
	if errors.Is(err, errOthersLink) && r.landlockGoverns(o) {
		return errContinue
	}
	return err
}

func (r *request) openOrCreate(l lookup, o openArgs) error {
	// New files come in runs, and looking for one first is then wasted.
	if r.lastWasNew && o.has(unix.O_CREAT) && !o.exclusive() {
		if e, err := r.entryOf(l); err == nil && !e.fixed() && !e.slash && e.route == plain && r.hold(shared, e) == nil &&
			r.plainlyFree(e) && r.createHeld(e, o) == nil {
			return nil
		}
		r.lock.release()
		r.lastWasNew = false
	}
	for links := 0; links <= maxSymlinks; {
		first := len(r.opened)
		if !o.exclusive() && (!o.has(unix.O_CREAT) || !strings.HasSuffix(l.path, "/")) {
			n, _, err := r.find(l, o.flags&(unix.O_NOFOLLOW|unix.O_DIRECTORY))
			if err == nil {
				_, n.asked, _ = split(l.path)
				return r.openExisting(n, o)
			}
			if !o.has(unix.O_CREAT) || !errors.Is(err, unix.ENOENT) {
				return err
			}
		}
		e, err := r.entryOf(l)
		if err != nil {
			return err
		}
		if err := r.createFile(e, o); o.exclusive() || !errors.Is(err, unix.EEXIST) {
			return err
		}
		r.lock.release()
		// The name is a dangling symlink, or has appeared since we looked.
		link, err := r.newNode(openHandle(e.dir.fd, e.Name, unix.O_NOFOLLOW, 0))
		if err != nil || !link.is(unix.S_IFLNK) {
			if r.closeFrom(first); !r.call.Valid() {
				return unix.ESRCH
			}
			continue
		}
		if o.has(unix.O_NOFOLLOW) {
			break
		}
		if l, err = r.throughLink(l, e, link); err != nil {
			return err
		}
		links++
	}
	return unix.ELOOP
}

// throughLink is l with its last component, a symlink, replaced by what that points to.
func (r *request) throughLink(l lookup, e *Entry, link *node) (lookup, error) {
	if l.resolve&unix.RESOLVE_NO_SYMLINKS != 0 || link.on(unix.PROC_SUPER_MAGIC) {
		return l, unix.ELOOP
	}
	target, err := r.linkTarget(e.dir, link)
	if err != nil {
		return l, err
	}
	if l.resolve == 0 {
		return lookup{base: e.dir, path: r.redirectTarget(target)}, nil
	}
	// openat2's restrictions are relative to the caller's base.
	if dir, _, _ := split(l.path); !strings.HasPrefix(target, "/") {
		target = dir + target
	}
	l.path = target
	return l, nil
}

// createFile never opens a file that is already there, so it can show nothing and cannot block.
func (r *request) createFile(e *Entry, o openArgs) error {
	if e.fixed() && o.exclusive() {
		return alreadyThere(e)
	}
	if e.fixed() || e.slash {
		if err := unix.Faccessat(e.dir.fd, ".", unix.F_OK, 0); err != nil {
			return err
		}
		return unix.EISDIR
	}
	if err := r.hold(shared, e); err != nil {
		return err
	}
	if err := r.mayCreate(e, kindFile); err != nil {
		return err
	}
	g, err := r.guardOf(e.Path, kindFile, &outlook{added: e.Path})
	switch {
	case err != nil:
		return err
	case g != nil:
		if err := vacant(e); err != nil {
			return err
		}
		return r.openStandIn(e, g, o)
	case gitpath.IsMarker(e.Name): // no other new file can make a git folder
		if err := r.judgeNewContent(newFile(e)); err != nil {
			return err
		}
	}
	if r.landlockGoverns(o) && r.surelyDirect(e.Path) {
		if _, err := e.stat(); err == nil {
			return unix.EEXIST
		}
		return errContinue
	}
	return r.createHeld(e, o)
}

// plainlyFree reports that a file may be made at a held entry with no further judging.
func (r *request) plainlyFree(e *Entry) bool {
	if r.create(e.Path, kindFile) != nil || r.mayAddHidden(e.Path) != nil || gitpath.IsMarker(e.Name) {
		return false
	}
	g, err := r.guardOf(e.Path, kindFile, &outlook{})
	return g == nil && err == nil
}

func newFile(e *Entry) *Change { return &Change{Op: Create, Entry: e, Type: unix.S_IFREG} }

// createHeld makes a file that has been judged. O_EXCL keeps it from following a link that has just appeared.
func (r *request) createHeld(e *Entry, o openArgs) error {
	c := newFile(e)
	c.Opens = o.canWrite()
	err := r.applyMasked(c, func() error {
		if r.cfg.JudgesReads && r.hiddenName(e.Path) != nil {
			return r.give(o)(r.createHidden(e, o))
		}
		return r.give(o)(unix.Openat(e.dir.fd, e.Name, o.flags|unix.O_EXCL|unix.O_CLOEXEC, o.mode))
	})
	r.lastWasNew = err == nil
	if err == nil && r.deniesDeletes && !r.plan.Check(policy.Delete, e.Path).Permits() {
		r.drafts.add(e.Path)
	}
	return err
}

// give makes the result of an open of ours the result of the caller's.
func (r *request) give(o openArgs) func(int, error) error {
	return func(fd int, err error) error {
		if err == nil {
			r.reply = notify.Descriptor(fd, o.has(unix.O_CLOEXEC))
		}
		return err
	}
}

func (r *request) openExisting(n *node, o openArgs) error {
	switch {
	case o.has(tmpfileBit):
		return r.openTmpfile(n, o)
	case n.is(unix.S_IFLNK):
		return unix.ELOOP
	case n.is(unix.S_IFDIR):
		return unix.EISDIR
	case n.is(unix.S_IFSOCK):
		_, err := r.keep(r.reopen(n.fd, o.flags&unix.O_ACCMODE|o.flags&unix.O_TRUNC))
		return cmp.Or(err, error(unix.ENXIO)) // no socket opens, but its mode is checked first
	}
	if r.cfg.JudgesReads && !o.writes() {
		if err := r.locate(n); err != nil {
			return err
		}
		return r.readLocated(n, o)
	}
	governed := r.landlockGoverns(o)
	if governed && !o.writes() && n.stat.Nlink > 0 {
		return errContinue
	}
	if n.on(unix.PROC_SUPER_MAGIC) {
		return r.openProcFile(n, o)
	}
	if err := r.holdFile(n); err != nil {
		return err
	}
	g, why, err := r.judgeFile(n, o.reads(), o.writes())
	if err != nil {
		return err
	}
	if g != nil {
		e := r.entryFor(n)
		if _, err := e.Folder(); err != nil {
			return err
		}
		return r.openStandIn(e, g, o)
	}
	if why != nil || !o.writes() {
		r.lock.release() // no change of ours follows, and a FIFO or a device may make the call wait
	}
	switch {
	case governed && why == nil && !n.deleted && r.surelyDirect(n.path):
		return errContinue
	case why != nil && (n.is(unix.S_IFCHR) || n.is(unix.S_IFBLK)) && r.masked("write", n.path) == nil:
		return r.openDevice(n, o, why)
	case why != nil && !n.alreadyGives(o) && !n.anonymous():
		return r.refuse(why, n.fd)
	case why != nil || !o.writes():
		return r.openAgain(n, o)
	}
	return r.alter(Change{Op: Write, Truncates: o.has(unix.O_TRUNC), Opens: o.canWrite()}, n, func(n *node) error { return r.reopenFor(n, o) })
}

// alreadyGives reports whether the caller reached n through a descriptor that can do all that o asks.
func (n *node) alreadyGives(o openArgs) bool {
	if !n.held || n.flags&unix.O_PATH != 0 {
		return false
	}
	access := n.flags & unix.O_ACCMODE
	return access == unix.O_RDWR || access == unix.O_WRONLY && !o.reads() || access == unix.O_RDONLY && !o.writes()
}

// anonymous reports whether n, once located, is a pipe, socket, memfd or the like.
func (n *node) anonymous() bool {
	return n.foreign && (!strings.HasPrefix(n.path, "/") || n.stat.Nlink == 0 && strings.HasPrefix(n.path, "/memfd:"))
}

// openAgain opens a file for the caller where that changes nothing in the tree.
func (r *request) openAgain(n *node, o openArgs) error {
	return r.act(func() error { return r.reopenFor(n, o) })
}

// reopenFor opens the very file that was judged, by its handle.
func (r *request) reopenFor(n *node, o openArgs) error {
	flags := o.flags &^ (unix.O_CREAT | unix.O_NOFOLLOW)
	again := func() error { return r.give(o)(r.reopen(n.fd, flags)) }
	if !n.is(unix.S_IFREG) && !o.has(unix.O_NONBLOCK) {
		return r.call.Block(again)
	}
	if o.has(unix.O_NOFOLLOW) && (n.is(unix.S_IFREG) || n.is(unix.S_IFIFO)) {
		if fd, ok := openByName(n, o); ok {
			return r.give(o)(fd, nil)
		}
	}
	return again()
}

// openByName keeps O_NOFOLLOW among the file's flags, which an open through /proc cannot.
func openByName(n *node, o openArgs) (fd int, ok bool) {
	const passed = unix.O_ACCMODE | unix.O_APPEND | unix.O_SYNC | unix.O_DIRECT | unix.O_NOATIME | unix.O_NOFOLLOW
	if o.has(unix.O_TRUNC) && unix.Access(procPath(n.fd), unix.W_OK) != nil {
		return -1, false
	}
	fd, err := unix.Openat2(unix.AT_FDCWD, n.path, &unix.OpenHow{
		Flags:   uint64(o.flags&passed | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC),
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return -1, false
	}
	var st unix.Statx_t
	if statAt(fd, "", &st) == nil && inodeOf(&st) == inodeOf(&n.stat) && st.Mnt_id == n.stat.Mnt_id {
		if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETFL, o.flags); err == nil && (!o.has(unix.O_TRUNC) || !n.is(unix.S_IFREG) || unix.Truncate(procPath(fd), 0) == nil) {
			return fd, true
		}
	}
	unix.Close(fd)
	return -1, false
}

// openTmpfile makes a file with no name. Its name is judged if it ever gets one.
func (r *request) openTmpfile(dir *node, o openArgs) error {
	if err := r.locate(dir); err != nil {
		return err
	}
	if dir.foreign {
		return r.refuse(outside(dir.path), dir.fd)
	}
	if why := r.create(dir.path, kindFolder); why != nil {
		return r.refuse(why, dir.fd)
	}
	umask, err := r.umask()
	if err != nil {
		return err
	}
	create := func() error { return r.give(o)(unix.Openat(dir.fd, ".", o.flags|unix.O_CLOEXEC, o.mode)) }
	return r.act(func() error { return r.call.WithUmask(umask, create) })
}
