package initproc

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// tryWrite makes a file in dir and leaves nothing.
func tryWrite(dir string) error {
	fd, err := unix.Open(dir, unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	if errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EISDIR) {
		// NFS and others have no unnamed files.
		name := filepath.Join(dir, ".paddock-check-"+strconv.FormatInt(time.Now().UnixNano(), 36))
		if fd, err = unix.Open(name, unix.O_CREAT|unix.O_EXCL|unix.O_WRONLY|unix.O_CLOEXEC, 0o600); err == nil {
			_ = unix.Unlink(name)
		}
	}
	if err != nil {
		return err
	}
	return unix.Close(fd)
}

func checkRefused(dir string) error {
	if dir == "" {
		return nil
	}
	err := tryWrite(dir)
	if errors.Is(err, unix.EACCES) || errors.Is(err, unix.EROFS) {
		return nil
	}
	if err == nil {
		return fmt.Errorf("the fence does not hold: a write in %s worked.\n  Something between paddock and the kernel fakes Landlock or mounts; `paddock doctor` shows what this host can enforce", dir)
	}
	return fmt.Errorf("cannot check the fence with a write in %s: %w", dir, err)
}

func checkGranted(dir string) error {
	if dir == "" {
		return nil
	}
	if err := tryWrite(dir); err != nil {
		return fmt.Errorf("a granted write in %s failed: %w.\n  Check that folder's owner, permissions and free space", dir, err)
	}
	return nil
}

// checkFilter makes a call that the filter refuses, and that the kernel itself would answer with EBADF.
func checkFilter() error {
	if errors.Is(unix.Setns(-1, 0), unix.EBADF) {
		return errors.New("the fence does not hold: the syscall filter was loaded, but lets setns(2) through")
	}
	return nil
}
