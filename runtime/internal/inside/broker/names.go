package broker

import (
	"cmp"
	"errors"
	"path"

	"golang.org/x/sys/unix"
)

// newEntry resolves and holds the name that a call is about to add.
func (r *request) newEntry(at int, addr uint64) (*Entry, error) {
	e, err := r.entryAt(at, addr)
	if err != nil {
		return nil, err
	}
	if e.fixed() {
		return nil, alreadyThere(e)
	}
	return e, r.hold(shared, e)
}

// createAt adds an entry of the given type, under the caller's umask.
func (r *request) createAt(at int, addr uint64, format uint32, create func(*Entry) error) error {
	e, err := r.entryAt(at, addr)
	if err != nil {
		return err
	}
	// Most calls of mkdir are for a folder that is there, which takes no lock to tell.
	if err := alreadyThere(e); e.fixed() || errors.Is(err, unix.EEXIST) {
		return err
	}
	if err := r.hold(shared, e); err != nil {
		return err
	}
	c := &Change{Op: Create, Entry: e, Type: format}
	if err := r.judge(c); err != nil {
		return err
	}
	return r.applyMasked(c, func() error { return create(e) })
}

func alreadyThere(e *Entry) error {
	if _, err := e.stat(); err != nil {
		return err
	}
	return unix.EEXIST
}

func (r *request) mkdir(at int, addr, mode uint64) error {
	return r.createAt(at, addr, unix.S_IFDIR, func(e *Entry) error { return unix.Mkdirat(e.dir.fd, e.Name, uint32(mode)) })
}

func (r *request) mknod(at int, addr, mode uint64) error {
	switch mode & unix.S_IFMT {
	case 0, unix.S_IFREG, unix.S_IFIFO, unix.S_IFSOCK:
	case unix.S_IFCHR, unix.S_IFBLK, unix.S_IFDIR:
		return unix.EPERM
	default:
		return unix.EINVAL
	}
	format := cmp.Or(uint32(mode&unix.S_IFMT), unix.S_IFREG)
	return r.createAt(at, addr, format, func(e *Entry) error { return unix.Mknodat(e.dir.fd, e.given(), uint32(mode), 0) })
}

func (r *request) symlink(targetAddr uint64, at int, addr uint64) error {
	target, err := r.call.String(targetAddr)
	if err != nil {
		return err
	}
	if target == "" {
		return unix.ENOENT
	}
	e, err := r.newEntry(at, addr)
	if err != nil {
		return err
	}
	return r.perform(&Change{Op: Create, Entry: e, Type: unix.S_IFLNK, target: target}, func() error { return unix.Symlinkat(target, e.dir.fd, e.given()) })
}

func (r *request) link(fromAt int, fromAddr uint64, at int, addr uint64, flags int) error {
	if flags&^(unix.AT_SYMLINK_FOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return unix.EINVAL
	}
	if flags&unix.AT_SYMLINK_FOLLOW == 0 {
		flags |= unix.AT_SYMLINK_NOFOLLOW
	}
	source, err := r.nodeAt(fromAt, fromAddr, flags&^unix.AT_SYMLINK_FOLLOW)
	if err != nil {
		return err
	}
	e, err := r.newEntry(at, addr)
	if err != nil {
		return err
	}
	c := &Change{Op: Link, Entry: e, Type: uint32(source.stat.Mode & unix.S_IFMT), source: source}
	if source.is(unix.S_IFDIR) {
		c.Type = unix.S_IFREG // for the kernel to refuse
	}
	if source.stat.Nlink > 0 {
		if err := r.holdSource(source, e); err != nil {
			return err
		}
		if c.From = r.entryFor(source); path.Dir(source.path) == e.dir.path {
			c.From.dir = e.dir
		}
	}
	err = r.perform(c, func() error {
		return unix.Linkat(unix.AT_FDCWD, procPath(source.fd), e.dir.fd, e.given(), unix.AT_SYMLINK_FOLLOW)
	})
	if err == nil && c.instead == nil {
		r.aliases.clear(inodeOf(&source.stat), source.stat.Nlink+1)
	}
	return err
}

// holdSource adds the source of a link to the entry that is held, since a file that is about to become
// protected must gain no other name.
func (r *request) holdSource(source *node, e *Entry) error {
	if err := r.locate(source); err != nil || source.foreign {
		return err
	}
	from, to := source.path, e.Path
	if mode, _ := widen(shared, to); mode != shared || !r.lock.try(shared, from) {
		r.lock.release()
		if err := r.lock.take(shared, from, to); err != nil {
			return err
		}
		if err := r.place(e); err != nil {
			return err
		}
	}
	if err := r.locate(source); err != nil || source.path == from && e.Path == to {
		return err
	}
	return errAgain
}

func (r *request) unlink(at int, addr uint64, flags int) error {
	if flags&^unix.AT_REMOVEDIR != 0 {
		return unix.EINVAL
	}
	e, err := r.entryAt(at, addr)
	if err != nil {
		return err
	}
	remove := func() error { return unix.Unlinkat(e.dir.fd, e.given(), flags) }
	if e.fixed() {
		return r.act(remove) // for the kernel to refuse
	}
	if err := r.hold(exclusive, e); err != nil {
		return err
	}
	if s := r.standInFor(e); s != nil && flags == 0 {
		s.path.Store(nil)
		return nil
	}
	c := &Change{Op: Remove, Entry: e}
	if flags != 0 {
		c.Type = unix.S_IFDIR
	}
	if err := r.perform(c, remove); err != nil {
		return err
	}
	r.drafts.drop(e.Path)
	return nil
}
