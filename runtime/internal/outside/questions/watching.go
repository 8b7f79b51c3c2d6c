package questions

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// A sandbox can be refused before a watcher has found it. So whoever watches all sandboxes holds a lock
// on this file, which tells a new one that they are on their way.
func watchingFile(dirs state.Dirs) string { return filepath.Join(dirs.Runtime, ".watching") }

// Announce says that the caller watches every sandbox, until it closes the file or dies.
func Announce(dirs state.Dirs) (*os.File, error) {
	if err := os.MkdirAll(dirs.Runtime, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(watchingFile(dirs), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK}); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Announced reports whether anyone watches every sandbox.
func Announced(dirs state.Dirs) bool {
	file, err := os.Open(watchingFile(dirs))
	if err != nil {
		return false
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}
