package broker

import (
	"errors"

	"golang.org/x/sys/unix"
)

// newEntry resolves, holds and judges the name that a call is about to add.
func (r *request) newEntry(at int, addr uint64, k kind) (*entry, error) {
	e, err := r.entryAt(at, addr)
	if err != nil {
		return nil, err
	}
	if e.fixed() {
		return nil, alreadyThere(e)
	}
	if err := r.hold(shared, e); err != nil {
		return nil, err
	}
	return e, r.mayCreate(e, k)
}

func alreadyThere(e *entry) error {
	if _, err := e.stat(); err != nil {
		return err
	}
	return unix.EEXIST
}

func (r *request) mkdir(at int, addr, mode uint64) error {
	e, err := r.newEntry(at, addr, kindFolder)
	if err != nil {
		return err
	}
	return r.created(e, r.actMasked(func() error { return unix.Mkdirat(e.dir.fd, e.name, uint32(mode)) }))
}

func (r *request) mknod(at int, addr, mode uint64) error {
	switch mode & unix.S_IFMT {
	case 0, unix.S_IFREG, unix.S_IFIFO, unix.S_IFSOCK:
	case unix.S_IFCHR, unix.S_IFBLK, unix.S_IFDIR:
		return unix.EPERM
	default:
		return unix.EINVAL
	}
	e, err := r.newEntry(at, addr, kindFile)
	if err != nil {
		return err
	}
	return r.created(e, r.actMasked(func() error { return unix.Mknodat(e.dir.fd, e.given(), uint32(mode), 0) }))
}

func (r *request) symlink(targetAddr uint64, at int, addr uint64) error {
	target, err := r.call.String(targetAddr)
	if err != nil {
		return err
	}
	if target == "" {
		return unix.ENOENT
	}
	e, err := r.newEntry(at, addr, kindSymlink)
	if err != nil {
		return err
	}
	return r.created(e, r.act(func() error { return unix.Symlinkat(target, e.dir.fd, e.given()) }))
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
	k := kindOf(&source.stat)
	if k == kindFolder {
		k = kindFile // for the kernel to refuse
	}
	e, err := r.newEntry(at, addr, k)
	if err != nil {
		return err
	}
	if err := r.mayLink(source, e); err != nil {
		return err
	}
	err = r.act(func() error {
		return unix.Linkat(unix.AT_FDCWD, procPath(source.fd), e.dir.fd, e.given(), unix.AT_SYMLINK_FOLLOW)
	})
	if err == nil {
		r.aliases.clear(inodeOf(&source.stat), source.stat.Nlink+1)
	}
	return r.created(e, err)
}

// mayLink refuses a second name for a file that could not be read and written under its first.
func (r *request) mayLink(source *node, e *entry) error {
	// Of files with no name, the kernel links only those opened with O_TMPFILE.
	if source.stat.Nlink == 0 || source.is(unix.S_IFDIR) {
		return nil
	}
	why, err := r.judge(source, true, true)
	if why == nil {
		return err
	}
	if _, err := e.stat(); err == nil {
		return unix.EEXIST
	}
	if source.stat.Mnt_id != e.dir.stat.Mnt_id {
		return unix.EXDEV
	}
	return r.refuse(why, e.dir.fd)
}

func (r *request) unlink(at int, addr uint64, flags int) error {
	if flags&^unix.AT_REMOVEDIR != 0 {
		return unix.EINVAL
	}
	e, err := r.entryAt(at, addr)
	if err != nil {
		return err
	}
	if !e.fixed() {
		if err := r.hold(exclusive, e); err != nil {
			return err
		}
		if lock := r.takeStandIn(e.path); lock != nil {
			return lock.Close()
		}
		if err := r.mayRemove(e, flags != 0); err != nil {
			return err
		}
	}
	if err := r.act(func() error { return unix.Unlinkat(e.dir.fd, e.given(), flags) }); err != nil {
		return err
	}
	r.drafts.drop(e.path)
	return nil
}

func (r *request) mayRemove(e *entry, wantFolder bool) error {
	// The rules are strictest with a symlink, so most calls need not look at the entry.
	if r.remove(e.path, kindSymlink) == nil {
		return nil
	}
	st, err := e.stat()
	if err != nil {
		return err
	}
	k := kindOf(&st)
	why := r.remove(e.path, k)
	switch {
	case why == nil:
		return nil
	case k != kindFolder && (wantFolder || e.slash):
		return unix.ENOTDIR
	case k == kindFolder && !wantFolder:
		return unix.EISDIR
	case k == kindFolder && hasEntries(e):
		return unix.ENOTEMPTY
	}
	return r.refuse(why, e.dir.fd)
}

func hasEntries(e *entry) bool {
	return errors.Is(eachEntry(e.dir.fd, e.name, func(int, string, kind) error { return unix.ENOTEMPTY }), unix.ENOTEMPTY)
}
