package load

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
)

// readSmallFile reads one byte more than a policy may have, so that Parse can refuse it. A FIFO or
// a device is never opened: that could block, or have an effect of its own.
func readSmallFile(path string) ([]byte, error) {
	name := printable.Text(path)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		// Going on without it would drop its restrictions.
		if _, err := os.Lstat(path); err == nil {
			return nil, fmt.Errorf("%s is a link to nothing; restore its target, or remove it", name)
		}
	}
	if err != nil {
		return nil, unreadable(name, err)
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is a folder, a pipe or a device; save the policy as a regular file", name)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, unreadable(name, err)
	}
	defer file.Close()
	if opened, err := file.Stat(); err != nil || !opened.Mode().IsRegular() {
		return nil, fmt.Errorf("%s changed while it was being read; try again", name)
	}
	text, err := io.ReadAll(io.LimitReader(file, policy.MaxSize+1))
	if err != nil {
		return nil, unreadable(name, err)
	}
	return text, nil
}

func unreadable(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %s: %w; check its path and permissions", name, err)
}
