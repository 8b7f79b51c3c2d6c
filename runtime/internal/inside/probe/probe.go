// Package probe tries real writes under the command's confinement.
package probe

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Dispatch makes an attempt, prints it and never returns, if this process was started for one.
func Dispatch() {
	if len(os.Args) != 3 || os.Args[0] != wire.ProbeName {
		return
	}
	path, removable := os.Args[1], os.Args[2] == "true"
	attempt := wire.Attempt{Sight: wire.Look(path)}
	attempt.Write = wire.ErrnoOf(write(path, attempt.Sight, removable))
	if json.NewEncoder(os.Stdout).Encode(attempt) != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

func write(path string, sight wire.Sight, removable bool) error {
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
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC|wire.ExactOpen|flags, 0o600)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}
