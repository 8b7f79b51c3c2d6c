package gitread

import "golang.org/x/sys/unix"

// Stamp changes whenever a file does. No process can set a file's ctime.
type Stamp struct {
	Inode   uint64 `json:"inode"`
	Size    int64  `json:"size"`
	Changed int64  `json:"changed"`
	Mode    uint32 `json:"mode"`
}

// StampOf does not follow a final link. ok is false if nothing has the name.
func StampOf(path string) (s Stamp, ok bool) {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return Stamp{}, false
	}
	return Stamp{Inode: stat.Ino, Size: stat.Size, Changed: stat.Ctim.Nano(), Mode: stat.Mode}, true
}

// Is takes a file type, such as unix.S_IFDIR.
func (s Stamp) Is(kind uint32) bool { return s.Mode&unix.S_IFMT == kind }

// Exists reports whether anything has the name.
func Exists(path string) bool {
	_, ok := StampOf(path)
	return ok
}

// Now reads the coarse clock with which the kernel stamps files, in nanoseconds.
func Now() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now)
	return now.Nano()
}

// ChangedSince reports whether a file exists and changed at or after a time from Now.
func ChangedSince(path string, since int64) bool {
	s, ok := StampOf(path)
	return ok && s.Changed >= since
}

// Birth is when a file was made, or 0 where the file system does not say.
func Birth(path string) int64 {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &stat) != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return stat.Btime.Sec*1e9 + int64(stat.Btime.Nsec)
}
