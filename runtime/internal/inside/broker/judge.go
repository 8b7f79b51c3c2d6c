package broker

import (
	"cmp"
	"errors"

	"golang.org/x/sys/unix"
)

// judge decides on a change to a name, and returns nil or the errno for the caller. Its entries must
// be held. A change to an existing file goes by judgeFile, since some refusals of those are waived.
func (r *request) judge(c *Change) error {
	switch c.Op {
	case Create, Link:
		if err := r.mayCreate(c.Entry, kindOfType(c.Type)); err != nil {
			return err
		}
		if err := r.mayLink(c.From, c.Entry); err != nil {
			return err
		}
		if c.Op == Link {
			if err := r.mayLinkHidden(c.From, c.Entry); err != nil {
				return err
			}
		}
		return r.judgeNewContent(c)
	case Remove:
		if err := r.mayRemove(c.Entry, c.Type == unix.S_IFDIR); err != nil {
			return err
		}
		if err := r.mayRemoveHidden(c.Entry); err != nil {
			return err
		}
		return r.judgeRemovedContent(c.Entry, c.Type == unix.S_IFDIR)
	case Rename, Exchange:
		return r.mayRename(c)
	}
	return unix.EPERM
}

// mayCreate judges a new entry, which must be held. Errors that the call would have met anyway come first.
func (r *request) mayCreate(e *Entry, k kind) error {
	why := cmp.Or(r.create(e.Path, k), r.mayAddHidden(e.Path))
	if why == nil {
		return nil
	}
	switch _, err := e.stat(); {
	case err == nil:
		return unix.EEXIST
	case !errors.Is(err, unix.ENOENT):
		return err
	case e.slash && k != kindFolder, e.dir.on(unix.PROC_SUPER_MAGIC):
		return unix.ENOENT
	}
	return r.refuse(why, e.dir.fd)
}

func outside(target string) *refusal {
	return builtIn("write", target, "outside the sandbox's file tree")
}

// mayLink refuses a second name for a file that could not be read and written under its first.
func (r *request) mayLink(from, e *Entry) error {
	// Of files with no name, the kernel links only those opened with O_TMPFILE. It links no folder.
	if from == nil || from.file.is(unix.S_IFDIR) {
		return nil
	}
	source := from.file
	g, why, err := r.judgeFile(source, true, true)
	if g != nil {
		why = g.refusal("write", source.path)
	}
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

// mayRemove judges a removal. As for a new entry, errors that the call would have met anyway come first.
func (r *request) mayRemove(e *Entry, wantFolder bool) error {
	// The rules are strictest with a symlink, so most calls need not look at the entry.
	if r.remove(e.Path, kindSymlink) == nil {
		return nil
	}
	st, err := e.stat()
	if err != nil {
		return err
	}
	k := kindOf(&st)
	why := r.remove(e.Path, k)
	if why == nil {
		return nil
	}
	if err := removable(e, k, wantFolder); err != nil {
		return err
	}
	return r.refuse(why, e.dir.fd)
}

// removable returns the error with which the kernel would refuse a removal.
func removable(e *Entry, k kind, wantFolder bool) error {
	switch {
	case k != kindFolder && (wantFolder || e.slash):
		return unix.ENOTDIR
	case k == kindFolder && !wantFolder:
		return unix.EISDIR
	case k == kindFolder && hasEntries(e):
		return unix.ENOTEMPTY
	}
	return nil
}

func hasEntries(e *Entry) bool {
	return errors.Is(eachEntry(e.dir.fd, e.Name, func(int, string, kind) error { return unix.ENOTEMPTY }), unix.ENOTEMPTY)
}

// judgeFile decides whether an existing file, which must have been located, may be read and written.
// With a guard and no refusal, the write is one that only its content can permit.
func (r *request) judgeFile(n *node, read, write bool) (g *guard, why *refusal, err error) {
	if n.foreign {
		return nil, outside(n.path), nil
	}
	if write {
		if why := r.write(n.path); why != nil {
			return nil, why, nil
		}
		if g, err = r.guardOf(n.path, kindOf(&n.stat), &outlook{}); err != nil {
			return nil, nil, err
		}
		switch {
		case g == nil:
			why = r.throughOtherName(n)
		case n.deleted:
			why = g.refusal("write", n.path)
		}
	}
	if why == nil {
		why = r.judgeHiddenFile(n, read, write)
	}
	if why != nil {
		return nil, why, nil
	}
	return g, nil, nil
}

// throughOtherName refuses to write a file that has a hard link which may not be written.
func (r *request) throughOtherName(n *node) *refusal {
	name := r.aliases.deniedName(n, r.closed)
	if name == "" {
		return nil
	}
	return cmp.Or(r.closed(name), builtIn("write", name, "cannot be searched for protected names of a hard link"))
}

// closed says why a file may not be written in place, whatever the content.
func (r *request) closed(path string) *refusal {
	if why := r.write(path); why != nil {
		return why
	}
	g, err := r.guardOf(path, kindFile, &outlook{})
	switch {
	case err != nil:
		return builtIn("write", path, "its folder cannot be searched")
	case g != nil:
		return g.refusal("write", path)
	}
	return nil
}
