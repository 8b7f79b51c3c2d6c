package broker

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// given is the name for the kernel, which knows what a trailing slash means to each call.
func (e *Entry) given() string {
	if e.slash {
		return e.Name + "/"
	}
	return e.Name
}

// fixed reports that the name is one that no call can create, remove or move.
func (e *Entry) fixed() bool { return e.Name == "." || e.Name == ".." || e.Name == "/" }

func (e *Entry) stat() (st unix.Statx_t, err error) {
	err = statAt(e.dir.fd, e.Name, &st)
	return st, err
}

// Beside returns another name in the entry's folder, for an Observer that makes changes of its own.
func (e *Entry) Beside(name string) (*Entry, error) {
	_, err := e.Folder()
	return &Entry{request: e.request, dir: e.dir, Name: name, Path: join(path.Dir(e.Path), name)}, err
}

func (r *request) entryAt(at int, addr uint64) (*Entry, error) {
	l, err := r.lookupAt(at, addr)
	if err != nil {
		return nil, err
	}
	return r.entryOf(l)
}

func (r *request) entryOf(l lookup) (e *Entry, err error) {
	e = &Entry{request: r, dir: l.base}
	if l.path, e.Name, e.slash = split(l.path); l.path == "" {
		return e, l.describeBase()
	}
	e.asked = l.path
	e.dir, e.route, err = r.find(l, unix.O_DIRECTORY)
	return e, err
}

// hold finds e's path, and keeps it true until the call ends.
func (r *request) hold(mode lockMode, e *Entry) error {
	// The path must be read under its lock. A good guess saves reading it beforehand as well.
	guess := r.guess(e)
	guessed := r.lock.try(mode, guess)
	if err := r.place(e); err != nil {
		return err
	}
	if guessed && e.Path == guess {
		return nil
	}
	if !path.IsAbs(e.asked) {
		r.lastBase = strings.TrimSuffix(e.dir.path, path.Clean("/"+e.asked))
	}
	return r.holdPlaced(mode, e, e)
}

// guess is e's path if the caller's had no link in it, and started where the last one did.
func (r *request) guess(e *Entry) string {
	if path.IsAbs(e.asked) {
		return path.Join(e.asked, e.Name)
	}
	return path.Join("/", r.lastBase, e.asked, e.Name)
}

// holdBoth is hold for the two entries of a rename.
func (r *request) holdBoth(a, b *Entry) error {
	a.Path, b.Path = r.guess(a), r.guess(b)
	return r.holdPlaced(exclusive, a, b)
}

// holdPlaced locks entries whose paths are likely to be true.
func (r *request) holdPlaced(mode lockMode, a, b *Entry) error {
	for {
		r.lock.release()
		pathA, pathB := a.Path, b.Path
		err := r.lock.take(mode, pathA, pathB)
		if err == nil {
			err = r.place(a)
		}
		if err == nil && b != a {
			err = r.place(b)
		}
		if err != nil || a.Path == pathA && b.Path == pathB {
			return err
		}
		if !r.call.Valid() {
			return unix.ESRCH
		}
	}
}

// holdFile finds the path of an existing file, and keeps it true until the call ends. A folder's
// lock is shared, so that setting its mode does not wait for the work below it.
func (r *request) holdFile(n *node) error {
	mode := exclusive
	if n.is(unix.S_IFDIR) {
		mode = shared
	}
	for held := ""; ; {
		if err := r.locate(n); err != nil || n.foreign || n.path == held {
			return err
		}
		if held != "" && !r.call.Valid() {
			return unix.ESRCH
		}
		r.lock.release()
		held = n.path
		if err := r.lock.take(mode, held, held); err != nil {
			return err
		}
	}
}

// place asks the kernel for e's path as it is now.
func (r *request) place(e *Entry) error {
	if err := r.locate(e.dir); err != nil {
		return err
	}
	e.Path = join(e.dir.path, e.Name)
	switch {
	case e.dir.deleted:
		return unix.ENOENT
	case e.dir.foreign:
		return r.refuse(outside(e.Path), e.dir.fd)
	}
	return nil
}

// eachEntry lists the folder name in parent, without following it.
func eachEntry(parent int, name string, visit func(dir int, name string, k kind) error) error {
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	// On a file system that lists no types, package os looks them up under this name.
	dir := os.NewFile(uintptr(fd), procPath(fd))
	defer dir.Close()
	for {
		batch, err := dir.ReadDir(256)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		for _, child := range batch {
			k := kindFile
			if child.IsDir() {
				k = kindFolder
			} else if child.Type() == fs.ModeSymlink {
				k = kindSymlink
			}
			if err := visit(fd, child.Name(), k); err != nil {
				return err
			}
		}
	}
}
