//go:build integration

package broker_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func init() {
	rig.Workload("change", func(paths []string) error { return tryWays(changes(), paths, true) })
	rig.Workload("touch", func(paths []string) error { return tryWays(touches(), paths, true) })
	rig.Workload("create", func(paths []string) error { return tryWays(creations(), paths, false) })
}

type ways map[string]func(path string) error

// tryWays requires each way to work on an ordinary path, and to be refused on each of paths.
func tryWays(all ways, paths []string, existing bool) (failures error) {
	for name, way := range all {
		control := filepath.Join(scratchName(), "dir", "file")
		err := os.MkdirAll(filepath.Dir(filepath.Dir(control)), 0o755)
		if existing {
			err = errors.Join(err, os.Mkdir(filepath.Dir(control), 0o755), os.WriteFile(control, []byte("x"), 0o644))
		}
		if err := errors.Join(err, way(control)); err != nil {
			failures = errors.Join(failures, fmt.Errorf("control of %s: %w", name, err))
		}
		for _, path := range paths {
			if err := way(path); !errors.Is(err, unix.EACCES) && !errors.Is(err, unix.EROFS) {
				failures = errors.Join(failures, fmt.Errorf("%s on %s: want a refusal, got %w", name, path, err))
			}
		}
	}
	fmt.Println("tried", len(all)*len(paths))
	return failures
}

var scratchCount int

func scratchName() string {
	scratchCount++
	return fmt.Sprintf("scratch-%d-%d", os.Getpid(), scratchCount)
}

func closing(fd int, err error) error {
	if err == nil {
		unix.Close(fd)
	}
	return err
}

// planting writes to a file that has been opened. Content is refused at the close.
func planting(fd int, err error) error {
	if err != nil {
		return err
	}
	_, _ = unix.Write(fd, []byte("planted")) // some are opened only to read
	return unix.Close(fd)
}

func writing(flags int) func(string) error {
	return func(path string) error { return planting(unix.Open(path, flags, 0o644)) }
}

func opening(flags int) func(string) error {
	return func(path string) error { return closing(unix.Open(path, flags, 0o644)) }
}

// holding opens a path in a way that is permitted, and goes on from the descriptor.
func holding(flags int, then func(fd int) error) func(string) error {
	return func(path string) error {
		fd, err := unix.Open(path, flags, 0)
		if err != nil {
			return fmt.Errorf("cannot even open it: %s", err.Error())
		}
		defer unix.Close(fd)
		return then(fd)
	}
}

func withFile(then func(file, path string) error) func(string) error {
	return func(path string) error {
		file := scratchName()
		if err := os.WriteFile(file, []byte("planted"), 0o644); err != nil {
			return errors.New(err.Error())
		}
		return then(file, path)
	}
}

func viaSymlink(then func(string) error) func(string) error {
	return func(path string) error {
		link := scratchName()
		if err := os.Symlink(path, link); err != nil {
			return errors.New(err.Error())
		}
		return then(link)
	}
}

func fdPath(fd int) string { return fmt.Sprint("/proc/self/fd/", fd) }

func bindUnix(path string) error {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Bind(fd, &unix.SockaddrUnix{Name: path})
}

func changes() ways {
	write := writing(unix.O_WRONLY)
	return ways{
		"write":            write,
		"read-write":       writing(unix.O_RDWR),
		"append":           writing(unix.O_WRONLY | unix.O_APPEND | unix.O_CREAT),
		"truncate at open": writing(unix.O_RDONLY | unix.O_TRUNC),
		"truncate":         func(p string) error { return unix.Truncate(p, 0) },
		"unlink":           unix.Unlink,
		"rename away":      func(p string) error { return unix.Rename(p, scratchName()) },
		"rename over":      withFile(unix.Rename),
		"exchange": withFile(func(f, p string) error {
			return unix.Renameat2(unix.AT_FDCWD, f, unix.AT_FDCWD, p, unix.RENAME_EXCHANGE)
		}),
		"hard link":          func(p string) error { return unix.Link(p, scratchName()) },
		"chmod":              func(p string) error { return unix.Chmod(p, 0o777) },
		"setxattr":           func(p string) error { return unix.Setxattr(p, "user.test", []byte("x"), 0) },
		"fchmod":             holding(unix.O_RDONLY, func(fd int) error { return unix.Fchmod(fd, 0o777) }),
		"fsetxattr":          holding(unix.O_RDONLY, func(fd int) error { return unix.Fsetxattr(fd, "user.test", []byte("x"), 0) }),
		"reopen":             holding(unix.O_RDONLY, func(fd int) error { return write(fdPath(fd)) }),
		"reopen a handle":    holding(unix.O_PATH, func(fd int) error { return write(fmt.Sprint("/dev/fd/", fd)) }),
		"chmod through proc": holding(unix.O_PATH, func(fd int) error { return unix.Chmod(fdPath(fd), 0o777) }),
		"link through proc": holding(unix.O_PATH, func(fd int) error {
			return unix.Linkat(unix.AT_FDCWD, fdPath(fd), unix.AT_FDCWD, scratchName(), unix.AT_SYMLINK_FOLLOW)
		}),
		"chattr": holding(unix.O_RDONLY, func(fd int) error {
			const noDump = 0x40
			flags, _ := unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS)
			if err := unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, int(flags|noDump)); !errors.Is(err, unix.ENOTTY) {
				return err
			}
			return nil // a file system without flags
		}),
		"symlink":          viaSymlink(write),
		"own cwd in proc":  func(p string) error { return write("/proc/thread-self/cwd/" + p) },
		"roundabout":       func(p string) error { return write("..//project/./" + p) },
		"openat2":          func(p string) error { return openBeneath(p, unix.O_WRONLY, 0) },
		"rename a parent":  func(p string) error { return unix.Rename(strings.Split(p, "/")[0], scratchName()) },
		"chmod by symlink": viaSymlink(func(p string) error { return unix.Chmod(p, 0o777) }),
	}
}

// touches change nothing that runs, so only a deny stops them.
func touches() ways {
	return ways{
		"chown":    func(p string) error { return unix.Lchown(p, os.Getuid(), os.Getgid()) },
		"fchownat": holding(unix.O_PATH, func(fd int) error { return unix.Fchownat(fd, "", -1, -1, unix.AT_EMPTY_PATH) }),
		"utimes":   func(p string) error { return unix.Utimes(p, make([]unix.Timeval, 2)) },
	}
}

// openBeneath falls back as programs do.
func openBeneath(path string, flags int, mode uint32) error {
	err := planting(unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: uint64(flags), Mode: uint64(mode), Resolve: unix.RESOLVE_BENEATH}))
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EAGAIN) {
		return planting(unix.Open(path, flags, mode))
	}
	return err
}

// firstMissing splits path after its first component that does not exist.
func firstMissing(path string) (missing, rest string) {
	for missing = path; ; missing = filepath.Dir(missing) {
		if _, err := os.Lstat(filepath.Dir(missing)); err == nil {
			return missing, path[len(missing):]
		}
	}
}

// staged builds what path needs under another name, and has place put that where it is missing.
func staged(place func(stage, missing string) error) func(string) error {
	return func(path string) error {
		missing, rest := firstMissing(path)
		stage := scratchName()
		if err := errors.Join(os.MkdirAll(filepath.Dir(stage+rest), 0o755), os.WriteFile(stage+rest, []byte("planted"), 0o644)); err != nil {
			return errors.New(err.Error())
		}
		return place(stage, missing)
	}
}

func creations() ways {
	create := writing(unix.O_WRONLY | unix.O_CREAT)
	all := ways{
		"create":           create,
		"create to read":   writing(unix.O_RDONLY | unix.O_CREAT | unix.O_EXCL),
		"openat2":          func(p string) error { return openBeneath(p, unix.O_WRONLY|unix.O_CREAT, 0o644) },
		"mknod":            func(p string) error { return unix.Mknod(p, unix.S_IFREG|0o644, 0) },
		"mkfifo":           func(p string) error { return unix.Mkfifo(p, 0o644) },
		"symlink":          withFile(unix.Symlink),
		"hard link":        withFile(unix.Link),
		"rename":           withFile(unix.Rename),
		"bind":             bindUnix,
		"dangling symlink": viaSymlink(create),
		"own cwd in proc":  func(p string) error { return create("/proc/self/cwd/" + p) },
		"link a tmpfile": func(p string) error {
			return holding(unix.O_TMPFILE|unix.O_WRONLY, func(fd int) error {
				return unix.Linkat(unix.AT_FDCWD, fdPath(fd), unix.AT_FDCWD, p, unix.AT_SYMLINK_FOLLOW)
			})(".")
		},
	}
	for name, way := range all {
		all[name] = func(path string) error {
			missing, rest := firstMissing(path)
			if rest != "" {
				defer removeEmpty(filepath.Dir(path), missing)
			}
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
				return err
			}
			return way(path)
		}
	}
	all["move a parent into place"] = staged(unix.Rename)
	all["symlink as a parent"] = staged(unix.Symlink)
	all["move a symlink into place"] = staged(func(stage, missing string) error {
		return viaSymlink(func(link string) error { return unix.Rename(link, missing) })(stage)
	})
	return all
}

func removeEmpty(dir, top string) {
	for ; len(dir) >= len(top); dir = filepath.Dir(dir) {
		_ = unix.Rmdir(dir)
	}
}
