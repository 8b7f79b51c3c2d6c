package journal

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Xattrs are a file's extended attributes, which hold its ACLs too.
type Xattrs map[string]string

// ReadXattrs returns those that the caller may read of the file behind a descriptor, which may be O_PATH.
func ReadXattrs(fd int) Xattrs {
	size, err := unix.Flistxattr(fd, nil)
	if err != nil {
		size, err = unix.Listxattr(ProcPath(fd), nil)
	}
	if err != nil || size == 0 {
		return nil
	}
	const largest = 64 << 10
	buffer, xattrs := make([]byte, largest), Xattrs{}
	size, _ = unix.Listxattr(ProcPath(fd), buffer)
	for name := range strings.SplitSeq(string(buffer[:max(size-1, 0)]), "\x00") {
		// The kernel's own labels are not the user's to set.
		if size, err := unix.Getxattr(ProcPath(fd), name, buffer); err == nil && !strings.HasPrefix(name, "security.") {
			xattrs[name] = string(buffer[:size])
		}
	}
	return xattrs
}

// keepXattrs adds them to the description of a file or folder.
func (w *Writer) keepXattrs(e Entry, s *State) error {
	if w.cfg.PathsOnly || !s.Is(unix.S_IFREG) && !s.Is(unix.S_IFDIR) || w.ownsNow(s) {
		return nil
	}
	fd, err := unix.Openat(e.Folder, e.Name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	s.Xattrs, err = w.packXattrs(fd)
	return err
}

func (w *Writer) packXattrs(fd int) (Span, error) {
	xattrs := ReadXattrs(fd)
	var packed []byte
	for _, name := range slices.Sorted(maps.Keys(xattrs)) {
		if len(packed) > SmallFile {
			break
		}
		packed = append(appendNumbers(packed, int64(len(name))), name...)
		packed = append(appendNumbers(packed, int64(len(xattrs[name]))), xattrs[name]...)
	}
	return w.addToPack(packed)
}

// Xattrs returns those that were kept with a description. A Linked file has its own instead.
func (r *Reader) Xattrs(s *State) (Xattrs, error) {
	packed, err := r.Unpack(s.Xattrs)
	if len(packed) == 0 {
		return nil, err
	}
	xattrs := Xattrs{}
	for d := (decoder{rest: packed}); len(d.rest) > 0 && !d.failed; {
		name := d.text()
		xattrs[name] = d.text()
	}
	return xattrs, nil
}
