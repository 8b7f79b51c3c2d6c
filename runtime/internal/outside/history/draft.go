package history

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
)

// draft makes a file as it was, under the draft's name. giveBack is set if the draft is the journal's only copy.
func (r *restorer) draft(dir int, s *slot, original *journal.State, kept *journal.Record, xattrs journal.Xattrs) (giveBack func() error, err error) {
	name := r.run.draftName()
	if kept.Content.How == journal.Linked {
		path := r.log.KeptPath(kept)
		if linked, err := r.linkBack(dir, path, original, kept); linked {
			return nil, err
		} else if errors.Is(err, unix.EPERM) && unix.Renameat(unix.AT_FDCWD, path, dir, name) == nil {
			// Another user's file can only be moved.
			return func() error { return unix.Renameat(dir, name, unix.AT_FDCWD, path) }, nil
		}
	}
	if !hasContent(original) {
		if err := unix.Mknodat(dir, name, original.Mode&unix.S_IFMT|0o600, 0); err != nil {
			return nil, err
		}
		return nil, setAttributesAt(dir, name, original)
	}
	source, err := r.open(s)
	if err != nil {
		return nil, err
	}
	defer source.close()
	if original.Is(unix.S_IFLNK) {
		target, err := io.ReadAll(source)
		if err == nil {
			err = unix.Symlinkat(string(target), dir, name)
		}
		if err != nil {
			return nil, err
		}
		return nil, setAttributesAt(dir, name, original)
	}
	if kept.Content.How == journal.Linked && s.base.first == kept.At || s.base.first == 0 && source.file != nil {
		// The file itself is at hand, and knows its owner better than a record made in a user namespace.
		fd := int(source.file.Fd())
		if state, err := journal.Stat(fd, ""); err == nil && state.ID == original.ID {
			original.UID, original.GID = state.UID, state.GID
		}
	}
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, err
	}
	if err = source.writeTo(fd); err == nil {
		err = setAttributes(fd, original, xattrs)
	}
	return nil, errors.Join(err, unix.Close(fd))
}

// open reads a slot's old content by a tree of its own, as the caller may hold a handle from the other.
func (r *restorer) open(s *slot) (*opened, error) {
	other := *r.view
	other.tree = &tree{}
	defer other.tree.close()
	if before := other.before(s); before != nil {
		return before()
	}
	return nil, errors.New(notKept)
}

// linkBack gives a removed file itself the draft's name, where a copy would not do as well.
func (r *restorer) linkBack(dir int, path string, original *journal.State, kept *journal.Record) (linked bool, err error) {
	state, err := journal.Stat(unix.AT_FDCWD, path)
	if err != nil || state.ID != kept.File.ID || state.Size <= maxCopied && original.Links == 1 && int(state.UID) == os.Geteuid() {
		return false, err
	}
	if err := unix.Linkat(unix.AT_FDCWD, path, dir, r.run.draftName(), 0); err != nil {
		return false, err
	}
	// If it was written through another name since, that stands, as it would have without the run.
	if sameStamp(&state, &kept.File) && !sameStamp(&state, original) {
		err = setAttributesAt(dir, r.run.draftName(), original)
	}
	return true, err
}

// rewrite puts the old content into the file that is there.
func (r *restorer) rewrite(s *slot, set func(fd int) error) error {
	source, err := r.open(s)
	if err != nil {
		return err
	}
	defer source.close()
	return r.change(s, journal.Change{Kind: journal.Write}, func(dir int, name string) error {
		handle, err := unix.Openat(dir, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(handle)
		if state, err := journal.Stat(handle, ""); err != nil || state.ID != r.original(s.base).ID {
			return unix.ESTALE
		}
		_ = unix.Chmod(journal.ProcPath(handle), 0o600) // another user's file is writable as it is
		fd, err := unix.Open(journal.ProcPath(handle), unix.O_WRONLY|unix.O_TRUNC|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		if err = source.writeTo(fd); err == nil {
			if err = set(fd); errors.Is(err, unix.EPERM) {
				err = nil // only the owner can set a time
			}
		}
		return errors.Join(err, unix.Close(fd))
	})
}

func (o *opened) writeTo(fd int) error {
	if o.file != nil {
		if from := int(o.file.Fd()); o.Size() <= journal.SmallFile || unix.IoctlFileClone(fd, from) != nil {
			return journal.Copy(fd, from, o.Size())
		}
		return nil
	}
	rest := make([]byte, o.Size())
	_, err := io.ReadFull(o, rest)
	for err == nil && len(rest) > 0 {
		var n int
		n, err = unix.Write(fd, rest)
		rest = rest[max(n, 0):]
	}
	return err
}
