package journal

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// appendFile is opened when first needed. What a failed write left is overwritten by the next.
type appendFile struct {
	fd   int
	size int64
}

func (f *appendFile) open(dir *os.File, name, header string) error {
	if f.fd >= 0 {
		return nil
	}
	fd, err := unix.Openat(int(dir.Fd()), name, unix.O_WRONLY|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	f.fd = fd
	// The thread may have the umask of the command that it serves.
	if err = unix.Fchmod(fd, 0o600); err == nil {
		f.size, err = unix.Seek(fd, 0, unix.SEEK_END)
	}
	if err == nil && f.size < int64(len(header)) {
		f.size = 0
		_, err = f.append([]byte(header))
	}
	if err != nil {
		f.close()
	}
	return err
}

func (f *appendFile) append(data []byte) (Span, error) {
	span := Span{Offset: f.size}
	for span.Size < int64(len(data)) {
		n, err := unix.Pwrite(f.fd, data[span.Size:], f.size+span.Size)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return Span{}, err
		}
		span.Size += int64(max(n, 0))
	}
	f.size += span.Size
	return span, nil
}

func (f *appendFile) close() {
	if f.fd >= 0 {
		unix.Close(f.fd)
		f.fd = -1
	}
}
