package broker

import (
	"errors"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// node is a handle on a file of any type.
type node struct {
	fd   int
	stat unix.Statx_t
	// held says that the caller named one of its descriptors, and flags are that descriptor's.
	held  bool
	flags int
	// asked is the name by which an open found it, or "".
	asked string
	// locate sets the rest.
	path    string
	deleted bool // path is the name it last had
	foreign bool // path means nothing here: a pipe, or a file of another mount namespace
}

// inode identifies a file. Numbers are reused, hence the time of birth.
type inode struct {
	device, number uint64
	born           unix.StatxTimestamp
}

func inodeOf(st *unix.Statx_t) inode {
	return inode{unix.Mkdev(st.Dev_major, st.Dev_minor), st.Ino, st.Btime}
}

func (n *node) is(format uint16) bool { return n.stat.Mode&unix.S_IFMT == format }

func kindOf(st *unix.Statx_t) kind { return kindOfType(uint32(st.Mode)) }

func kindOfType(mode uint32) kind {
	switch mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return kindFolder
	case unix.S_IFLNK:
		return kindSymlink
	}
	return kindFile
}

// statAt does not follow name, and describes dir itself for an empty one. It asks for no ctime:
// that would make the file system take a finer, slower timestamp at the next change.
func statAt(dir int, name string, st *unix.Statx_t) error {
	const want = unix.STATX_TYPE | unix.STATX_MODE | unix.STATX_NLINK | unix.STATX_UID | unix.STATX_GID | unix.STATX_INO |
		unix.STATX_BTIME | unix.STATX_MNT_ID | unix.STATX_MNT_ID_UNIQUE
	return unix.Statx(dir, name, unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT, want, st)
}

func filesystem(fd int) (fs unix.Statfs_t, err error) {
	err = unix.Fstatfs(fd, &fs)
	return fs, err
}

// on reports whether n lies on the given kind of virtual file system.
func (n *node) on(magic int64) bool {
	if n.stat.Dev_major != 0 {
		return false
	}
	fs, err := filesystem(n.fd)
	return err == nil && fs.Type == magic
}

// newNode takes the result of an open.
func (r *request) newNode(fd int, err error) (*node, error) {
	if _, err := r.keep(fd, err); err != nil {
		return nil, err
	}
	n := &node{fd: fd}
	return n, statAt(fd, "", &n.stat)
}

func openHandle(dir int, name string, flags int, resolve uint64) (int, error) {
	return unix.Openat2(dir, name, &unix.OpenHow{Flags: uint64(flags | unix.O_PATH | unix.O_CLOEXEC), Resolve: resolve})
}

// reopen opens the very file that fd is a handle on.
func (b *Broker) reopen(fd, flags int) (int, error) {
	return unix.Openat(b.ownFDs, strconv.Itoa(fd), flags|unix.O_CLOEXEC|unix.O_NOCTTY, 0)
}

// procPath names fd for calls that take only a path. Followed, it ends at the file even if that is a symlink.
func procPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func (r *request) readlink(dir int, name string) (string, error) {
	n, err := unix.Readlinkat(dir, name, r.buffer[:])
	if err != nil {
		return "", err
	}
	return string(r.buffer[:n]), nil
}

// locate asks the kernel where n is now.
func (r *request) locate(n *node) error {
	p, err := r.readlink(r.ownFDs, strconv.Itoa(n.fd))
	if errors.Is(err, unix.ENAMETOOLONG) && n.is(unix.S_IFDIR) {
		return r.locateDeep(n)
	}
	if err != nil {
		return err
	}
	n.path, n.deleted = p, false
	if former, marked := strings.CutSuffix(p, " (deleted)"); marked {
		if st, ok := statExactly(p); !ok || inodeOf(&st) != inodeOf(&n.stat) {
			n.path, n.deleted = former, true
		}
	}
	n.foreign = !strings.HasPrefix(p, "/") || !r.ownsMount(n) || r.inHome.astray(r.plan, n)
	return nil
}

// statExactly describes what is at p in our own tree, by way of no symlink.
func statExactly(p string) (st unix.Statx_t, ok bool) {
	fd, err := openHandle(unix.AT_FDCWD, p, unix.O_NOFOLLOW, unix.RESOLVE_NO_SYMLINKS)
	if err != nil {
		return st, false
	}
	defer unix.Close(fd)
	err = statAt(fd, "", &st)
	return st, err == nil
}

// ownsMount reports whether n's mount is in our tree. Only then does its path mean what the plan's do.
func (r *request) ownsMount(n *node) bool {
	if _, known := r.mounts.Load(n.stat.Mnt_id); known {
		return true
	}
	for p := n.path; ; p = path.Dir(p) {
		if st, ok := statExactly(p); ok && st.Mnt_id == n.stat.Mnt_id {
			if st.Mask&unix.STATX_MNT_ID_UNIQUE != 0 { // before Linux 6.8 the ids are reused
				r.mounts.Store(st.Mnt_id, struct{}{})
			}
			return true
		}
		if p == "/" {
			return false
		}
	}
}

// locateDeep finds a folder whose path is too long for the kernel to print, by way of its parent.
func (r *request) locateDeep(n *node) error {
	defer r.closeFrom(len(r.opened))
	parent, err := r.newNode(openHandle(n.fd, "..", unix.O_DIRECTORY, 0))
	if err != nil {
		return err
	}
	if err := r.locate(parent); err != nil {
		return err
	}
	n.path, n.deleted, n.foreign = parent.path, true, parent.foreign
	return eachEntry(parent.fd, ".", func(dir int, name string, k kind) error {
		var st unix.Statx_t
		if k == kindFolder && statAt(dir, name, &st) == nil && inodeOf(&st) == inodeOf(&n.stat) {
			n.path, n.deleted = join(parent.path, name), false
		}
		return nil
	})
}

// descriptor returns the file behind one of the caller's descriptors, or its working folder.
func (r *request) descriptor(fd int) (*node, error) {
	if fd == unix.AT_FDCWD {
		return r.newNode(r.call.OpenProc("cwd", unix.O_PATH))
	}
	if fd < 0 {
		return nil, unix.EBADF
	}
	n, err := r.newNode(r.call.File(fd))
	if err == nil {
		n.held = true
		n.flags, err = unix.FcntlInt(uintptr(n.fd), unix.F_GETFL, 0)
		return n, err
	}
	if errors.Is(err, unix.EBADF) {
		return nil, err
	}
	return r.descriptorByProc(fd)
}

// descriptorByProc serves where pidfd_getfd is refused. It gives an O_PATH handle.
func (r *request) descriptorByProc(fd int) (*node, error) {
	n, err := r.newNode(r.call.OpenProc("fd/"+strconv.Itoa(fd), unix.O_PATH))
	if errors.Is(err, unix.ENOENT) {
		return nil, unix.EBADF
	}
	if err != nil {
		return nil, err
	}
	info, err := r.fdinfo(strconv.Itoa(fd))
	if err != nil {
		return nil, unix.EBADF
	}
	// The descriptor may have been replaced between the two looks.
	var st unix.Statx_t
	if err := unix.Statx(n.fd, "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_MNT_ID, &st); err != nil {
		return nil, err
	}
	if info.number("mnt_id", 10) == int64(st.Mnt_id) && info.number("ino", 10) == int64(st.Ino) {
		n.held, n.flags = true, int(info.number("flags", 8))
	}
	return n, nil
}

// fdinfo is the start of a file in /proc/PID/fdinfo, after a newline.
type fdinfo string

func (r *request) fdinfo(fd string) (fdinfo, error) {
	file, err := r.call.OpenProc("fdinfo/"+fd, unix.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer unix.Close(file)
	n, err := unix.Read(file, r.buffer[:512])
	return fdinfo("\n" + string(r.buffer[:max(n, 0)])), err
}

// number is -1 for a missing key.
func (info fdinfo) number(key string, base int) int64 {
	_, rest, _ := strings.Cut(string(info), "\n"+key+":\t")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseUint(text, base, 64)
	if err != nil {
		return -1
	}
	return int64(value)
}
