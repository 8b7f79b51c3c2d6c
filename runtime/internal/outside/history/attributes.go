package history

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
)

// ownerToSet returns -1 for what is right already, unknown, or not the caller's to change.
func ownerToSet(want, have *journal.State) (uid, gid int) {
	uid, gid = -1, -1
	if want.UID != have.UID && want.UID != overflowID && os.Geteuid() == 0 {
		uid = int(want.UID)
	}
	if want.GID != have.GID && want.GID != overflowID {
		gid = int(want.GID)
	}
	return uid, gid
}

// setAttributes gives the file behind a descriptor, which may be O_PATH, an owner, extended attributes,
// a mode and times. The order matters: a new owner clears mode bits, and an ACL sets some.
func setAttributes(fd int, want *journal.State, xattrs journal.Xattrs) error {
	have, err := journal.Stat(fd, "")
	if err != nil {
		return err
	}
	if uid, gid := ownerToSet(want, &have); uid >= 0 || gid >= 0 {
		_ = unix.Fchownat(fd, "", uid, gid, unix.AT_EMPTY_PATH) // a group that the person has left cannot be given
	}
	if !want.Is(unix.S_IFLNK) {
		setXattrs(fd, xattrs)
		if unix.Fchmod(fd, want.Mode&0o7777) != nil {
			if err := unix.Chmod(journal.ProcPath(fd), want.Mode&0o7777); err != nil {
				return err
			}
		}
	}
	return unix.UtimesNanoAt(fd, "", []unix.Timespec{unix.NsecToTimespec(want.Accessed), unix.NsecToTimespec(want.Modified)}, unix.AT_EMPTY_PATH)
}

// setXattrs does what the file system allows. The content matters more than an attribute that it refuses.
func setXattrs(fd int, want journal.Xattrs) {
	have := journal.ReadXattrs(fd)
	if len(have)+len(want) == 0 {
		return
	}
	path := journal.ProcPath(fd)
	_ = unix.Chmod(path, 0o700) // changing one needs the right to write
	for name := range have {
		if _, wanted := want[name]; !wanted {
			_ = unix.Removexattr(path, name)
		}
	}
	for name, value := range want {
		_ = unix.Setxattr(path, name, []byte(value), 0)
	}
}

// setAttributesAt leaves the extended attributes as they are.
func setAttributesAt(dir int, name string, want *journal.State) error {
	fd, err := unix.Openat(dir, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return setAttributes(fd, want, journal.ReadXattrs(fd))
}
