package wire

import (
	"errors"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// ProbeName is argv[0] of the confined process that makes an attempt.
const ProbeName = "paddock-probe"

// Sight is how a path looks from one side of the fence.
type Sight struct {
	// Exists is false if only the path's folder does. The rest then describes that folder.
	Exists bool
	// Missing is why neither can be seen.
	Missing  unix.Errno
	Dev, Ino uint64
	Folder   bool
	// Access is what permission bits and read-only mounts say. Landlock and the broker are not asked.
	Access unix.Errno
}

// Attempt is what the confined process saw and did.
type Attempt struct {
	Sight
	// Write is the result of the real write.
	Write unix.Errno
}

// Look describes a path as this process sees it.
func Look(path string) Sight {
	var stat unix.Stat_t
	sight := Sight{Exists: true}
	err := unix.Stat(path, &stat)
	if errors.Is(err, unix.ENOENT) {
		sight.Exists, path = false, filepath.Dir(path)
		err = unix.Stat(path, &stat)
	}
	if err != nil {
		return Sight{Missing: ErrnoOf(err)}
	}
	sight.Dev, sight.Ino, sight.Folder = stat.Dev, stat.Ino, stat.Mode&unix.S_IFMT == unix.S_IFDIR
	sight.Access = ErrnoOf(unix.Access(path, unix.W_OK))
	return sight
}

// ErrnoOf is the errno in err, or 0.
func ErrnoOf(err error) unix.Errno {
	errno, _ := errors.AsType[unix.Errno](err)
	return errno
}

// ProbeArgv is the command line of an attempt. removable says whether the policy lets
// a new file there be deleted again; if not, the attempt makes an unnamed one.
func ProbeArgv(path string, removable bool) []string {
	return []string{ProbeName, path, strconv.FormatBool(removable)}
}
