package control

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// ListenFile binds a socket that another process will accept on, in a folder that only the owner can enter.
func ListenFile(path string) (*os.File, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	if err = withAddress(path, func(address string) error { return unix.Bind(fd, &unix.SockaddrUnix{Name: address}) }); err == nil {
		err = unix.Listen(fd, maxConnections)
	}
	if err != nil {
		unix.Close(fd)
		return nil, &fs.PathError{Op: "listen", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}
