package broker

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// entry is a name in a folder. It need not exist.
type entry struct {
	dir   *node
	route route // to dir
	name  string
	slash bool   // the caller's path ended in one
	path  string // set by hold
}

// given is the name for the kernel, which knows what a trailing slash means to each call.
func (e *entry) given() string {
	if e.slash {
		return e.name + "/"
	}
	return e.name
}

// fixed reports that the name is one that no call can create, remove or move.
func (e *entry) fixed() bool { return e.name == "." || e.name == ".." || e.name == "/" }

func (e *entry) stat() (st unix.Statx_t, err error) {
	err = statAt(e.dir.fd, e.name, &st)
	return st, err
}

func (r *request) entryAt(at int, addr uint64) (*entry, error) {
	l, err := r.lookupAt(at, addr)
	if err != nil {
		return nil, err
	}
	return r.entryOf(l)
}

func (r *request) entryOf(l lookup) (e *entry, err error) {
	e = &entry{dir: l.base}
	if l.path, e.name, e.slash = split(l.path); l.path == "" {
		return e, l.describeBase()
	}
	e.dir, e.route, err = r.find(l, unix.O_DIRECTORY)
	return e, err
}

// hold finds e's path, and keeps it true until the call ends.
func (r *request) hold(mode lockMode, e *entry) error {
	// The path must be read under its lock. A good guess saves reading it beforehand as well.
	guessed := r.lastFolder != "" && r.lock.try(mode, join(r.lastFolder, e.name))
	if err := r.place(e); err != nil {
		return err
	}
	if guessed && e.dir.path == r.lastFolder {
		return nil
	}
	r.lastFolder = e.dir.path
	return r.holdPlaced(mode, e, e)
}

// holdPlaced locks entries whose paths were true a moment ago.
func (r *request) holdPlaced(mode lockMode, a, b *entry) error {
	for {
		r.lock.release()
		pathA, pathB := a.path, b.path
		err := r.lock.take(mode, pathA, pathB)
		if err == nil {
			err = r.place(a)
		}
		if err == nil && b != a {
			err = r.place(b)
		}
		if err != nil || a.path == pathA && b.path == pathB {
			return err
		}
		if !r.call.Valid() {
			return unix.ESRCH
		}
	}
}

func (r *request) place(e *entry) error {
	if err := r.locate(e.dir); err != nil {
		return err
	}
	e.path = join(e.dir.path, e.name)
	switch {
	case e.dir.deleted:
		return unix.ENOENT
	case e.dir.foreign:
		return r.refuse(outside(e.path), e.dir.fd)
	}
	return nil
}

func outside(target string) *refusal {
	return builtIn("write", target, "outside the sandbox's file tree")
}

// mayCreate judges a new entry, which must be held. Errors that the call would have met anyway come first.
func (r *request) mayCreate(e *entry, k kind) error {
	why := r.create(e.path, k)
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

// created notes a new entry if err says that it was made.
func (r *request) created(e *entry, err error) error {
	if err == nil && gitrepo.MayMakeRepository(e.path) {
		r.foundRepository(e.path)
	}
	return err
}

func (r *request) foundRepository(path string) {
	if r.cfg.Repository != nil {
		r.cfg.Repository(path)
	}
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
