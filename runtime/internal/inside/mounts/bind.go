package mounts

import (
	"errors"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// openHandle opens an absolute path below root, refusing symbolic links.
func openHandle(root int, path string) (int, error) {
	name := path
	if root != unix.AT_FDCWD {
		name = "./" + strings.TrimPrefix(path, "/")
	}
	fd, err := unix.Openat2(root, name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	return fd, fail("open", path, err)
}

func isFolder(fd int) bool {
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}

func cloneTree(source int) (int, error) {
	return unix.OpenTree(source, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE)
}

// attach shows source, with the mounts below it, at path.
func attach(source int, path string, write bool) error {
	tree, err := cloneTree(source)
	if err != nil {
		return fail("bind", path, err)
	}
	defer unix.Close(tree)
	if !write {
		// Private, or a file system that the host mounts below later would arrive writable.
		attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID, Propagation: unix.MS_PRIVATE}
		err = unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attr)
	}
	oldKernel := errors.Is(err, unix.ENOSYS)
	if err != nil && !oldKernel {
		return fail("make read-only", path, err)
	}
	if err := moveTree(tree, path); err != nil {
		return err
	}
	if oldKernel {
		return remountReadOnly(path)
	}
	return nil
}

// moveTree puts a mount, which may be a detached clone, at path.
func moveTree(tree int, path string) error {
	target, err := openHandle(unix.AT_FDCWD, path)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	return fail("bind", path, unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH))
}

// ReadOnly binds an existing path read-only onto itself.
func ReadOnly(path string) error { return rebind(path, false) }

// Pin binds an existing folder onto itself, so that it cannot be renamed or removed.
func Pin(path string) error { return rebind(path, true) }

func rebind(path string, write bool) error {
	source, err := openHandle(unix.AT_FDCWD, path)
	if err != nil {
		return err
	}
	defer unix.Close(source)
	return attach(source, path, write)
}

// remountReadOnly does mount_setattr's job before Linux 5.12, one mount at a time.
func remountReadOnly(path string) error {
	if err := unix.Mount("", path, "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fail("make private", path, err)
	}
	below, err := mountinfo.GetMounts(mountinfo.PrefixFilter(path))
	if err != nil {
		return err
	}
	for _, m := range below {
		var stat unix.Statfs_t
		err := unix.Statfs(m.Mountpoint, &stat)
		if err == nil {
			// A user namespace may not clear these. statfs and mount use the same bits.
			locked := uintptr(stat.Flags) & (unix.MS_NODEV | unix.MS_NOEXEC)
			err = unix.Mount("", m.Mountpoint, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY|unix.MS_NOSUID|locked, "")
		}
		// These mean that another mount covers it, or that nobody here can reach it.
		unreachable := errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EACCES)
		if err != nil && (m.Mountpoint == path || !unreachable) {
			return fail("make read-only", m.Mountpoint, err)
		}
	}
	return nil
}
