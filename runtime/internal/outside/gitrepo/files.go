package gitrepo

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxPointerBytes = 8 << 10
	maxLinkHops     = 40
)

// ErrNotRegular is returned for a FIFO, device or folder where git keeps a file.
var ErrNotRegular = errors.New("not a regular file")

// OpenRegular opens a file that a sandbox may have replaced with something that would block.
func OpenRegular(path string) (*os.File, int64, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, 0, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	var stat unix.Stat_t
	if err = unix.Fstat(fd, &stat); err == nil && stat.Mode&unix.S_IFMT != unix.S_IFREG {
		err = ErrNotRegular
	}
	if err == nil {
		// A blocking descriptor keeps os from starting its poller.
		_, err = unix.FcntlInt(uintptr(fd), unix.F_SETFL, 0)
	}
	if err != nil {
		unix.Close(fd)
		return nil, 0, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), stat.Size, nil
}

// ReadRegular reads a regular file of at most limit bytes.
func ReadRegular(path string, limit int64) ([]byte, error) {
	file, size, err := OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if size > limit {
		return nil, fmt.Errorf("%s has %d bytes, over the limit of %d", path, size, limit)
	}
	data := make([]byte, size)
	n, err := io.ReadFull(file, data)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return data[:n], err
}

// Absent reports whether an error means that nothing has the name.
func Absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR)
}

// List names what is in a folder. Unlike os.ReadDir it takes a limit, and says if there was more.
func List(dir string, limit int) (entries []fs.DirEntry, more bool, err error) {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, false, &fs.PathError{Op: "open", Path: dir, Err: err}
	}
	file := os.NewFile(uintptr(fd), dir)
	defer file.Close()
	entries, err = file.ReadDir(limit + 1)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return entries[:min(len(entries), limit)], len(entries) > limit, err
}

// readPointer returns the path that a one-line file names, made absolute against base.
func readPointer(file, prefix, base string) (string, bool) {
	data, err := ReadRegular(file, maxPointerBytes)
	if err != nil {
		return "", false
	}
	target, ok := parsePointer(data, prefix)
	return under(base, target), ok
}

func parsePointer(data []byte, prefix string) (string, bool) {
	target, ok := strings.CutPrefix(strings.TrimRight(string(data), "\r\n"), prefix)
	target, _, _ = strings.Cut(target, "\x00")
	return target, ok && target != ""
}

// under is filepath.Join without the cleaning, since ".." after a link is not lexical.
func under(base, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return base + "/" + path
}

func isFolder(path string) bool {
	var stat unix.Stat_t
	return unix.Stat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}

func exists(path string) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil
}

// linkTable remembers the target of each path looked at, "" for what is not a link.
type linkTable map[string]string

// resolve follows an absolute path as the kernel would, also where its end is absent,
// and returns the links on the way.
func (t linkTable) resolve(path string) (real string, links []string) {
	real = "/"
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(real, name)
		if name == "" || name == "." || name == ".." {
			real = next
			continue
		}
		target, known := t[next]
		if !known {
			target, _ = os.Readlink(next)
			t[next] = target
		}
		if target == "" || len(links) == maxLinkHops {
			real = next
			continue
		}
		links = append(links, next)
		if filepath.IsAbs(target) {
			real = "/"
		}
		rest = target + "/" + rest
	}
	return real, links
}

func (t linkTable) real(path string) string {
	real, _ := t.resolve(path)
	return real
}

// madeTogether reports whether the pointer was last changed just before the git
// folder came to be, as `git init` and `git clone` do with --separate-git-dir.
// No one can set these times, and a forgery is younger than what it points to.
func madeTogether(pointer, gitDir string) bool {
	var p, g unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, pointer, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_CTIME, &p) != nil ||
		unix.Statx(unix.AT_FDCWD, gitDir+"/refs", unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &g) != nil ||
		g.Mask&unix.STATX_BTIME == 0 {
		return false
	}
	gap := time.Unix(g.Btime.Sec, int64(g.Btime.Nsec)).Sub(time.Unix(p.Ctime.Sec, int64(p.Ctime.Nsec)))
	return gap >= 0 && gap < 5*time.Second
}
