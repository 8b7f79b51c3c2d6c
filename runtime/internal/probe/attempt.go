// Package probe tries real writes under the command's confinement, and says what they mean for the host.
package probe

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Name is argv[0] of the confined process that makes an attempt.
const Name = "paddock-probe"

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
		return Sight{Missing: errnoOf(err)}
	}
	sight.Dev, sight.Ino, sight.Folder = stat.Dev, stat.Ino, stat.Mode&unix.S_IFMT == unix.S_IFDIR
	sight.Access = errnoOf(unix.Access(path, unix.W_OK))
	return sight
}

func errnoOf(err error) unix.Errno {
	errno, _ := errors.AsType[unix.Errno](err)
	return errno
}

// Argv is the command line of an attempt. removable says whether the policy lets
// a new file there be deleted again; if not, the attempt makes an unnamed one.
func Argv(path string, removable bool) []string {
	return []string{Name, path, strconv.FormatBool(removable)}
}

// Dispatch makes an attempt, prints it and never returns, if this process was started for one.
func Dispatch() {
	if len(os.Args) != 3 || os.Args[0] != Name {
		return
	}
	path, removable := os.Args[1], os.Args[2] == "true"
	attempt := Attempt{Sight: Look(path)}
	attempt.Write = errnoOf(write(path, attempt.Sight, removable))
	if json.NewEncoder(os.Stdout).Encode(attempt) != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

func write(path string, sight Sight, removable bool) error {
	switch {
	case sight.Exists && !sight.Folder:
		// Without O_TRUNC, so the content stays.
		return open(path, unix.O_NONBLOCK|unix.O_NOCTTY)
	case sight.Exists:
		path = filepath.Join(path, ".paddock-probe-"+strconv.FormatInt(time.Now().UnixNano(), 36))
	}
	if !removable {
		return open(filepath.Dir(path), unix.O_TMPFILE)
	}
	if err := open(path, unix.O_CREAT|unix.O_EXCL); err != nil {
		return err
	}
	// Someone may have begun to use the name in that instant.
	if info, err := os.Lstat(path); err == nil && info.Size() == 0 {
		_ = unix.Unlink(path)
	}
	return nil
}

func open(path string, flags int) error {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC|flags, 0o600)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}
