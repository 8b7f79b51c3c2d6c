package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// errBusy means that a live process holds the lock.
var errBusy = errors.New("in use")

// lock opens and flocks a file, making it and its folder if need be. The kernel
// drops the lock when its holder dies, so a lock is proof of life.
func lock(path string, how int) (*os.File, error) {
	for {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
		if errors.Is(err, fs.ErrNotExist) {
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				return nil, err
			}
			continue
		}
		if err != nil {
			return nil, err
		}
		var stat unix.Stat_t
		if err = unix.Flock(int(file.Fd()), how); err == nil {
			err = unix.Fstat(int(file.Fd()), &stat)
		}
		if err == nil && stat.Nlink > 0 {
			return file, nil
		}
		file.Close()
		switch {
		case errors.Is(err, unix.EWOULDBLOCK):
			return nil, errBusy
		case err != nil && !errors.Is(err, unix.EINTR):
			return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
		}
		// The previous holder removed the file: lock the one that has its name now.
	}
}

func ownedFolder(path string) bool {
	var stat unix.Stat_t
	return unix.Stat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR && int(stat.Uid) == os.Geteuid()
}
