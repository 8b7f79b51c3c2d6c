package journal

import (
	"errors"
	"io"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// maxPacked leaves room for a small file that grows while it is read.
const maxPacked = 2 * SmallFile

// ownsNow reports that a file needs no keeping: the run wrote it since the last checkpoint, and what
// it held before that is kept. The person's own writer keeps everything.
func (w *Writer) ownsNow(s *State) bool {
	_, now := w.known.wrote(s)
	return now && !w.cfg.ByPerson && !s.Is(unix.S_IFDIR)
}

func (w *Writer) ownerOf(s *State) whose {
	// A small file that is new may be the person's, and is not worth the risk.
	if ever, _ := w.known.wrote(s); ever || w.watcher.files[s.ID] != nil || s.Size > SmallFile && (s.Born >= w.started || w.budget.charged[s.ID]) {
		return runs
	}
	return hosts
}

// keepAltered keeps what a Write or Attr would destroy.
func (w *Writer) keepAltered(c *Change) error {
	r := &c.record
	if r.File.Is(unix.S_IFREG) && r.File.Links > 1 {
		if err := w.detach(&r.File); err != nil {
			return err
		}
	}
	if c.Kind == Attr {
		return w.keepXattrs(c.Entry, &r.File)
	}
	return w.keepCopy(c.Entry, r)
}

// recordRemoval keeps what is about to lose its name, and writes the record.
func (w *Writer) recordRemoval(c *Change) (err error) {
	r := &c.record
	switch {
	case w.cfg.PathsOnly:
	case r.File.Is(unix.S_IFLNK):
		r.Content, err = w.packTarget(c.Entry)
	case !r.File.Is(unix.S_IFREG):
		err = w.keepXattrs(c.Entry, &r.File)
	case w.ownerOf(&r.File) == runs && r.File.Born >= w.started && !w.budget.spend(runs, &r.File):
		err = w.lose(r)
	default:
		err = w.keepLink(c)
		if errors.Is(err, unix.EPERM) && int(r.File.UID) != unix.Geteuid() {
			if err = w.recordAndSwap(c); !errors.Is(err, unix.EINVAL) {
				return err
			}
		}
		if err != nil {
			err = w.keepCopy(c.Entry, r)
		}
	}
	if err != nil {
		return err
	}
	return w.append(r)
}

func (w *Writer) lose(r *Record) error {
	if r.Content = (Content{How: Lost}); w.cfg.NotKept != nil {
		w.cfg.NotKept(r.Path)
	}
	return nil
}

// onHostMount names an entry by way of the mount that the journal is likely on.
func (w *Writer) onHostMount(e Entry) (folder int, name string) {
	if w.cfg.HostRoot == nil {
		return e.Folder, e.Name
	}
	return int(w.cfg.HostRoot.Fd()), e.Path[1:]
}

func (w *Writer) openKept() (err error) {
	if w.kept >= 0 {
		return nil
	}
	dir := int(w.cfg.Dir.Fd())
	if err := unix.Mkdirat(dir, keptFolder, 0o700); err != nil && !errors.Is(err, unix.EEXIST) {
		return err
	}
	// The thread may have the umask of the command that it serves.
	if err := unix.Fchmodat(dir, keptFolder, 0o700, 0); err != nil {
		return err
	}
	w.kept, err = unix.Openat(dir, keptFolder, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	return err
}

// newKept calls create with the names for a record's file until one is free.
func (w *Writer) newKept(r *Record, how Keeping, create func(name string) error) error {
	if err := w.openKept(); err != nil {
		return err
	}
	for version := int64(0); ; version++ {
		err := create(keptName(r.File.Inode, version))
		if err == nil {
			r.Content = Content{How: how, Span: Span{Offset: version}}
		}
		if !errors.Is(err, unix.EEXIST) {
			return err
		}
	}
}

func (w *Writer) keepLink(c *Change) error {
	folder, source := w.onHostMount(c.Entry)
	return w.newKept(&c.record, Linked, func(name string) error {
		err := unix.Linkat(folder, source, w.kept, name, 0)
		if err != nil && !errors.Is(err, unix.EEXIST) {
			return err
		}
		id, _ := identify(w.kept, name)
		switch {
		case id == c.record.File.ID:
			c.newLink = err == nil
			return nil
		case err == nil:
			// On the host the path has come to mean another file.
			return errors.Join(unix.ESTALE, unix.Unlinkat(w.kept, name, 0))
		}
		return err
	})
}

// recordAndSwap keeps another user's file, which can be removed but not linked, and perhaps not even
// read. The file moves into the journal, and an empty one takes its place for the change to remove.
func (w *Writer) recordAndSwap(c *Change) error {
	r := &c.record
	err := w.newKept(r, Linked, func(name string) error { return unix.Mknodat(w.kept, name, unix.S_IFREG|0o600, 0) })
	if c.newLink = err == nil; err == nil {
		err = w.append(r)
	}
	if err == nil {
		err = w.swap(c)
	}
	if c.swapped = err == nil; errors.Is(err, unix.EINVAL) {
		// This file system cannot exchange names.
		w.unkeep(c)
		_ = w.void(r.At)
		r.At = 0
	}
	return err
}

func (w *Writer) swap(c *Change) error {
	folder, name := w.onHostMount(c.Entry)
	return unix.Renameat2(folder, name, w.kept, keptName(c.record.File.Inode, c.record.Content.Offset), unix.RENAME_EXCHANGE)
}

// unkeep drops the link for a removal that failed, which would leave the file a link too many.
func (w *Writer) unkeep(c *Change) {
	// With several names, the removal of another may be relying on the same link.
	if c.newLink && c.record.File.Links == 1 && (!c.swapped || w.swap(c) == nil) {
		_ = unix.Unlinkat(w.kept, keptName(c.record.File.Inode, c.record.Content.Offset), 0)
	}
	c.newLink, c.swapped = false, false
}

// keepCopy keeps a regular file's content as it is now.
func (w *Writer) keepCopy(e Entry, r *Record) error {
	if w.cfg.PathsOnly {
		return nil
	}
	fd, err := OpenContent(e.Folder, e.Name)
	if errors.Is(err, unix.EACCES) && !w.cfg.ByPerson {
		return w.lose(r)
	}
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if r.File.Xattrs, err = w.packXattrs(fd); err != nil {
		return err
	}
	pay := func() bool { return w.cfg.ByPerson || w.budget.spend(w.ownerOf(&r.File), &r.File) }
	if r.File.Size <= SmallFile {
		if !pay() {
			return w.lose(r)
		}
		r.Content, err = w.packContent(fd, r.File.Size)
		return err
	}
	err = w.newKept(r, Copied, func(name string) error { return copyTo(w.kept, name, fd, r.File.Size, pay) })
	if errors.Is(err, errOverBudget) {
		return w.lose(r)
	}
	return err
}

var errOverBudget = errors.New("over the budget")

// copyTo makes a reflink if it can, and otherwise a copy if pay agrees.
func copyTo(folder int, name string, source int, size int64, pay func() bool) error {
	fd, err := unix.Openat(folder, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	if err = unix.Fchmod(fd, 0o600); err == nil && unix.IoctlFileClone(fd, source) != nil {
		if err = errOverBudget; pay() {
			err = Copy(fd, source, size)
		}
	}
	if err = errors.Join(err, unix.Close(fd)); err != nil {
		_ = unix.Unlinkat(folder, name, 0)
	}
	return err
}

// Copy writes the first size bytes of a file to an empty one. Holes stay holes.
func Copy(to, from int, size int64) error {
	for at := int64(0); at < size; {
		start, err := unix.Seek(from, at, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			break
		}
		if err == nil {
			at, err = unix.Seek(from, start, unix.SEEK_HOLE)
		}
		if err == nil {
			_, err = unix.Seek(to, start, io.SeekStart)
		}
		for at = min(at, size); err == nil && start < at; {
			var n int
			if n, err = unix.Sendfile(to, from, &start, int(min(at-start, 1<<30))); errors.Is(err, unix.EINTR) {
				err = nil
			} else if err == nil && n == 0 {
				break // the file has shrunk
			}
		}
		if err != nil {
			return err
		}
	}
	return unix.Ftruncate(to, size)
}

// OpenContent opens a regular file for reading, even one that its owner has made unreadable.
func OpenContent(folder int, name string) (int, error) {
	const flags = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Openat(folder, name, flags|unix.O_NOFOLLOW, 0)
	if !errors.Is(err, unix.EACCES) {
		return fd, err
	}
	handle, err := unix.Openat(folder, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(handle)
	s, err := Stat(handle, "")
	if err != nil || !s.Is(unix.S_IFREG) || unix.Chmod(ProcPath(handle), s.Mode&0o7777|0o400) != nil {
		return -1, unix.EACCES
	}
	defer unix.Chmod(ProcPath(handle), s.Mode&0o7777) //nolint:errcheck // It has just worked.
	return unix.Open(ProcPath(handle), flags, 0)
}

// ProcPath names a descriptor for the calls that take only a path.
func ProcPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func (w *Writer) packContent(fd int, size int64) (Content, error) {
	w.scratch = slices.Grow(w.scratch[:0], int(size))[:size]
	have := 0
	for have < len(w.scratch) {
		n, err := unix.Pread(fd, w.scratch[have:], int64(have))
		if n == 0 {
			break
		}
		if err != nil && !errors.Is(err, unix.EINTR) {
			return Content{}, err
		}
		have += max(n, 0)
	}
	span, err := w.addToPack(w.scratch[:have])
	return Content{How: Packed, Span: span}, err
}

func (w *Writer) packTarget(e Entry) (Content, error) {
	w.scratch = slices.Grow(w.scratch[:0], unix.PathMax)[:unix.PathMax]
	n, err := unix.Readlinkat(e.Folder, e.Name, w.scratch)
	if err != nil {
		return Content{}, err
	}
	span, err := w.addToPack(w.scratch[:n])
	return Content{How: Packed, Span: span}, err
}

func (w *Writer) addToPack(data []byte) (Span, error) {
	if len(data) == 0 {
		return Span{}, nil
	}
	if err := w.pack.open(w.cfg.Dir, packFile, ""); err != nil {
		return Span{}, err
	}
	return w.pack.append(data)
}

// keepResult copies a file as the run left it, if the ration allows. Nobody edits a read-only file.
func (w *Writer) keepResult(e Entry, s *State) (content Content) {
	switch {
	case w.cfg.PathsOnly:
	case s.Is(unix.S_IFLNK):
		content, err := w.packTarget(e)
		if err == nil {
			return content
		}
	case s.Is(unix.S_IFREG) && s.Mode&0o600 == 0o600 && w.budget.spendResult(s.Size):
		fd, err := OpenContent(e.Folder, e.Name)
		if err != nil {
			break
		}
		defer unix.Close(fd)
		if content, err := w.packContent(fd, s.Size); err == nil {
			return content
		}
	}
	return Content{}
}

// detach turns the links that the project's journals hold on a file into copies, before it is
// changed through a name that it still has.
func (w *Writer) detach(s *State) error {
	fd, err := unix.Openat(int(w.cfg.Dir.Fd()), "..", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	journals := os.NewFile(uintptr(fd), "journals")
	defer journals.Close()
	names, err := journals.Readdirnames(-1)
	for _, journal := range names {
		for version := int64(0); err == nil; version++ {
			name := journal + "/" + keptFolder + "/" + keptName(s.Inode, version)
			id, absent := identify(fd, name)
			if absent != nil {
				break
			}
			if id == s.ID {
				err = replaceByCopy(fd, name, s)
			}
		}
	}
	return err
}

func replaceByCopy(folder int, name string, s *State) error {
	source, err := OpenContent(folder, name)
	if err != nil {
		return err
	}
	defer unix.Close(source)
	draft := name + ".new"
	_ = unix.Unlinkat(folder, draft, 0) // a killed writer's
	if err := copyTo(folder, draft, source, s.Size, func() bool { return true }); err != nil {
		return err
	}
	return unix.Renameat(folder, draft, folder, name)
}
