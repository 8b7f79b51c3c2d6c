package history

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
)

const (
	// A file is made whole under a name that starts so, and then renamed.
	draftPrefix = ".paddock-undo-"
	// maxCopied is the size beyond which a removed file is linked back, and so shared with the journal.
	maxCopied = 16 << 20
	// overflowID is how a user namespace shows the owners that it does not map.
	overflowID = 65534
)

// restorer carries a plan out. Each thing that it does is recorded first, as a sandbox's change would be.
type restorer struct {
	*plan
	writer *journal.Writer
	// begin adds the undo's checkpoint, the first time that it is called.
	begin func() error
	// unlocked has the modes of the folders that had to be opened to their owner.
	unlocked map[*slot]uint32
	made     map[*slot]bool
	progress func(done, total int)
}

func (r *Run) draftName() string {
	return draftPrefix + strconv.FormatInt(r.Started.UnixNano(), 36)
}

// change records a change to a slot, and makes it.
func (r *restorer) change(s *slot, c journal.Change, do func(dir int, name string) error) error {
	if err := r.begin(); err != nil {
		return err
	}
	return r.tree.in(s, func(dir int, name string) error {
		c := c
		c.Entry = journal.Entry{Folder: dir, Name: name, Path: s.path()}
		if err := r.writer.Begin(&c); err != nil {
			return err
		}
		err := do(dir, name)
		r.writer.Finish(&c, err)
		return err
	})
}

// unlock opens a folder to its owner until the undo ends.
func (r *restorer) unlock(s *slot) error {
	if s.parent == nil {
		return unix.EACCES
	}
	// A tree of its own, as the caller holds a handle from the other.
	other := *r
	other.plan = &plan{view: &view{model: r.model, tree: &tree{}}}
	defer other.tree.close()
	disk, err := other.tree.stat(s)
	if err != nil || disk.Mode&0o700 == 0o700 || !disk.Is(unix.S_IFDIR) {
		return unix.EACCES
	}
	if err = other.chmod(s, disk.Mode|0o700); err == nil {
		r.unlocked[s] = disk.Mode
	}
	return err
}

func (r *restorer) chmod(s *slot, mode uint32) error {
	return r.alter(s, func(fd int) error { return unix.Chmod(journal.ProcPath(fd), mode&0o7777) })
}

// alter changes a file's attributes through a handle, which no link can lead elsewhere.
func (r *restorer) alter(s *slot, do func(fd int) error) error {
	return r.change(s, journal.Change{Kind: journal.Attr}, func(dir int, name string) error {
		fd, err := unix.Openat(dir, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		return do(fd)
	})
}

// carryOut stops only at an error that would meet every later step too.
func (r *restorer) carryOut() error {
	r.undoing = true
	total, done := 2*len(r.steps), 0
	each := func(steps func(func(int, *slot) bool), do func(*slot) error) error {
		for _, s := range steps {
			var err error
			if done++; r.left[s] == "" {
				err = do(s)
			}
			switch {
			case r.err != nil:
				return r.err
			case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT), errors.Is(err, unix.EIO), errors.Is(err, errInterrupted):
				return fmt.Errorf("%s: %w", r.run.shown(s), err)
			case errors.Is(err, unix.ENOTEMPTY):
				r.left[s] = holdsMore
			case err != nil:
				r.left[s] = "could not be changed: " + err.Error()
			}
			if r.progress != nil && done <= total {
				r.progress(done/2, total/2)
			}
		}
		return nil
	}
	if err := each(slices.Backward(r.steps), r.clear); err != nil {
		return err
	}
	// What was removed from where the run had moved it is now in the journal.
	if err := r.read(); err != nil {
		return err
	}
	if err := each(slices.All(r.steps), r.restore); err != nil {
		return err
	}
	return r.finishFolders()
}

// clear removes what is in the way, and what belongs elsewhere. A file that is only replaced stays until then.
func (r *restorer) clear(s *slot) error {
	disk, err := r.tree.stat(s)
	folder := disk.Is(unix.S_IFDIR)
	switch {
	case err != nil || !disk.Exists():
		return err
	case !r.force && r.repositoryOf(s) == nil && !r.asLeft(s, &disk):
		r.left[s] = changedSince // just now
		return nil
	case s.base != nil && s.base.folder == folder && (folder || s.now == nil || s.now.home == nil || s.now.home == s):
		return nil
	}
	flags := 0
	if folder {
		flags = unix.AT_REMOVEDIR
	}
	return r.change(s, journal.Change{Kind: journal.Remove}, func(dir int, name string) error { return unix.Unlinkat(dir, name, flags) })
}

func (r *restorer) restore(s *slot) error {
	if s.base == nil {
		return nil
	}
	if s.base.folder {
		return r.makeFolder(s)
	}
	if err := r.makeFolder(s.parent); err != nil {
		return err
	}
	original, kept := r.original(s.base), r.record(s.base.kept)
	xattrs, err := r.originalXattrs(s.base)
	if err != nil {
		return err
	}
	disk, err := r.tree.stat(s)
	if err != nil {
		return err
	}
	set := func(fd int) error { return setAttributes(fd, &original, xattrs) }
	switch same := disk.Exists() && s.now == s.base; {
	case same && !s.base.written && r.asLeft(s, &disk):
		return r.alter(s, set)
	case same && disk.ID == original.ID && (disk.Links > 1 || int(disk.UID) != os.Geteuid()):
		// A new file would not be the one that its other names have, or would have the wrong owner.
		return r.rewrite(s, set)
	}
	if disk.ID == original.ID {
		original.UID, original.GID = disk.UID, disk.GID
	}
	// Only an undo that is known to have begun gets its drafts cleared up.
	if err := r.begin(); err != nil {
		return err
	}
	return r.tree.in(s, func(dir int, name string) error {
		_ = unix.Unlinkat(dir, r.run.draftName(), 0) // an interrupted undo's
		giveBack, err := r.draft(dir, s, &original, &kept, xattrs)
		if err == nil {
			err = r.change(s, journal.Change{Kind: journal.Create, Replaces: true}, func(dir int, name string) error {
				if err := unix.Renameat(dir, r.run.draftName(), dir, name); err != nil || giveBack != nil {
					return err
				}
				// A rename between two names of one file leaves both.
				_ = unix.Unlinkat(dir, r.run.draftName(), 0)
				return nil
			})
		}
		if err != nil && (giveBack == nil || giveBack() == nil) {
			_ = unix.Unlinkat(dir, r.run.draftName(), 0)
		}
		return err
	})
}

// makeFolder makes a folder and those above it, open to their owner for now.
func (r *restorer) makeFolder(s *slot) error {
	if _, err := r.tree.folder(s); !errors.Is(err, unix.ENOENT) {
		return err
	}
	if err := r.makeFolder(s.parent); err != nil {
		return err
	}
	mode := uint32(0o700)
	if r.original(s.base).Inode == 0 {
		mode = 0o777 // nothing more is known of it
	}
	r.made[s] = true
	return r.change(s, journal.Change{Kind: journal.Create}, func(dir int, name string) error { return unix.Mkdirat(dir, name, mode) })
}

// finishFolders comes last and works upwards, because a folder's mode may close it and its time moves
// with each change in it.
func (r *restorer) finishFolders() error {
	planned := map[*slot]bool{}
	for _, s := range r.steps {
		planned[s] = r.left[s] == "" && s.base != nil && s.base.folder
	}
	var folders []*slot
	for s := range r.made {
		planned[s] = true
	}
	for s := range r.unlocked {
		if _, ok := planned[s]; !ok {
			planned[s] = false
		}
	}
	for s, restore := range planned {
		if _, unlocked := r.unlocked[s]; restore || unlocked {
			folders = append(folders, s)
		}
	}
	slices.SortFunc(folders, func(a, b *slot) int { return b.depth() - a.depth() })
	r.tree.unlock = nil
	for _, s := range folders {
		original := r.original(s.base)
		xattrs, err := r.originalXattrs(s.base)
		switch disk, _ := r.tree.stat(s); {
		case err != nil || !disk.Is(unix.S_IFDIR):
		case planned[s] && original.Inode != 0:
			err = r.alter(s, func(fd int) error { return setAttributes(fd, &original, xattrs) })
		case r.unlocked[s] != 0:
			err = r.chmod(s, r.unlocked[s])
		}
		if err != nil {
			r.left[s] = "its mode could not be set: " + err.Error()
		}
	}
	return r.err
}

func (s *slot) depth() (n int) {
	for ; s != nil; s = s.parent {
		n++
	}
	return n
}

// removeDrafts clears up after an undo that was interrupted.
func (r *restorer) removeDrafts() {
	r.root.walk(func(s *slot) bool {
		dir, err := -1, error(unix.ENOTDIR)
		if len(s.kids) > 0 {
			dir, err = r.tree.folder(s)
		}
		// Another user's file may have no other name left.
		if draft, _ := journal.Stat(dir, r.run.draftName()); err == nil && (draft.Links > 1 || int(draft.UID) == os.Geteuid() || os.Geteuid() == 0) {
			_ = unix.Unlinkat(dir, r.run.draftName(), 0)
		}
		return err == nil
	})
}
