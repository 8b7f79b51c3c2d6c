package mounts

import (
	"errors"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// An earlier sandbox wrote the private HOME, and another may be writing it now. So mount points are
// made one name at a time, by handle, and no link is followed.

// makePlace makes, at path, the link that m is or the mount point that it needs.
func makePlace(m wire.Mount, path string, folder bool) error {
	if m.Kind != wire.Link {
		return makeMountPoint(path, folder)
	}
	dir, err := makeFolder(unix.AT_FDCWD, filepath.Dir(path))
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	name := filepath.Base(path)
	if typeAt(dir, name) == unix.S_IFLNK {
		_ = unix.Unlinkat(dir, name, 0)
	}
	// A file or folder of that name in the private HOME is worth more than a second name for a grant.
	if err := unix.Symlinkat(m.Source, dir, name); !errors.Is(err, unix.EEXIST) {
		return fail("link", path, err)
	}
	return nil
}

func makeMountPoint(path string, folder bool) error {
	dir, err := makeFolder(unix.AT_FDCWD, filepath.Dir(path))
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return fail("make mount point", path, makeEntry(dir, filepath.Base(path), folder))
}

// makeFolder returns a handle on a folder below root, and makes what is missing of it.
func makeFolder(root int, path string) (int, error) {
	if fd, err := openHandle(root, path+"/"); err == nil || path == "/" {
		return fd, err
	}
	parent, err := makeFolder(root, filepath.Dir(path))
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	if err := makeEntry(parent, filepath.Base(path), true); err != nil {
		return -1, fail("make mount point", path, err)
	}
	return openHandle(parent, filepath.Base(path)+"/")
}

// makeEntry makes an empty file or folder, unless one is there. Anything else of that name is moved aside.
func makeEntry(dir int, name string, folder bool) error {
	create, wanted := func() error { return unix.Mknodat(dir, name, unix.S_IFREG|0o444, 0) }, uint32(unix.S_IFREG)
	if folder {
		create, wanted = func() error { return unix.Mkdirat(dir, name, 0o755) }, unix.S_IFDIR
	}
	err := create()
	if !errors.Is(err, unix.EEXIST) {
		return err
	}
	switch typeAt(dir, name) {
	case wanted:
		return nil
	case unix.S_IFLNK:
		err = unix.Unlinkat(dir, name, 0)
	default:
		for n := 1; errors.Is(err, unix.EEXIST); n++ {
			err = unix.Renameat2(dir, name, dir, name+".moved-"+strconv.Itoa(n), unix.RENAME_NOREPLACE)
		}
	}
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return err
	}
	// A launch at the same time may have done it.
	if err := create(); !errors.Is(err, unix.EEXIST) {
		return err
	}
	return nil
}

func typeAt(dir int, name string) uint32 {
	var stat unix.Stat_t
	_ = unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW) // what is absent has no type
	return stat.Mode & unix.S_IFMT
}
