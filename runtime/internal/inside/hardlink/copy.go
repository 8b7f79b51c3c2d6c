package hardlink

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/inside/broker"
)

// A Journal hears of the changes that make a copy, as it does of the command's.
type Journal interface {
	Before(*broker.Change) error
	After(*broker.Change, error)
}

func record(journal Journal, c *broker.Change, do func() error) error {
	if err := journal.Before(c); err != nil {
		return err
	}
	err := do()
	journal.After(c, err)
	return err
}

// separate gives the entry a file of its own, with the same content, mode, times and attributes.
// If that fails the change must fail too.
func separate(c *broker.Change, journal Journal) error {
	handle, st, err := c.Entry.File()
	if err != nil {
		return err
	}
	source := "/proc/self/fd/" + strconv.Itoa(handle)
	// The copy will be the sandbox's own, so first ask what the kernel would say about the original.
	if c.Op == broker.Write || int(st.Uid) != os.Geteuid() {
		if err := unix.Faccessat2(unix.AT_FDCWD, source, unix.W_OK, unix.AT_EACCESS); err != nil {
			return err
		}
	}
	dir, err := c.Entry.Folder()
	if err != nil {
		return err
	}
	draft, err := c.Entry.Beside(".paddock-copy-" + strconv.FormatUint(rand.Uint64(), 36))
	if err != nil {
		return err
	}
	err = record(journal, &broker.Change{Op: broker.Create, Entry: draft, Type: unix.S_IFREG}, func() error { return makeCopy(source, dir, draft.Name) })
	if err != nil {
		return err
	}
	err = record(journal, &broker.Change{Op: broker.Rename, From: draft, Entry: c.Entry}, func() error { return unix.Renameat(dir, draft.Name, dir, c.Entry.Name) })
	if err != nil {
		_ = unix.Unlinkat(dir, draft.Name, 0)
		return err
	}
	return c.Entry.Refresh()
}

// makeCopy leaves nothing if it fails.
func makeCopy(source string, dir int, name string) error {
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	to := os.NewFile(uintptr(fd), name)
	if err = errors.Join(copyFile(source, to), to.Close()); err != nil {
		_ = unix.Unlinkat(dir, name, 0)
	}
	return err
}

func copyFile(source string, to *os.File) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	var st unix.Stat_t
	if err := unix.Fstat(int(from.Fd()), &st); err != nil {
		return err
	}
	if _, err := io.Copy(to, from); err != nil {
		return err
	}
	fd := int(to.Fd())
	// As with cp -a, what this user may not set is left out.
	_ = unix.Fchown(fd, -1, int(st.Gid))
	copyAttributes(int(from.Fd()), fd)
	return errors.Join(unix.Fchmod(fd, st.Mode&0o777), unix.UtimesNano("/proc/self/fd/"+strconv.Itoa(fd), []unix.Timespec{st.Atim, st.Mtim}))
}

func copyAttributes(from, to int) {
	const largest = 64 << 10
	buffer := make([]byte, largest)
	n, err := unix.Flistxattr(from, buffer)
	if err != nil || n == 0 {
		return
	}
	for name := range strings.SplitSeq(string(buffer[:n-1]), "\x00") {
		if size, err := unix.Fgetxattr(from, name, buffer); err == nil {
			_ = unix.Fsetxattr(to, name, buffer[:size], 0)
		}
	}
}
