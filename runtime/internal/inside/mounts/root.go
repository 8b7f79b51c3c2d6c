// Package mounts builds a sandbox's file system. It runs in init at launch, and in the
// mounter after that. It works on handles: a path that gained a symbolic
// link since it was planned is refused, not followed.
package mounts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

const (
	// hostRoot holds the host's tree while the sandbox's is built.
	hostRoot = "/.host"
	// staging is any folder that every host has. Pivoting uncovers it again.
	staging = "/tmp"

	tmpfsFlags = unix.MS_NOSUID | unix.MS_NODEV
)

// ErrFreshProc means that namespaces work, but the kernel refuses a new /proc.
var ErrFreshProc = errors.New("a fresh /proc is refused")

// Root is a new root under construction.
type Root struct {
	host      int
	freshProc bool
	// seal lists the tmpfs that become read-only once their mount points exist.
	seal []string
	dev  func() error
}

func fail(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

// Enter moves into an empty root. It needs no plan, so it doubles as the trial of
// whether this host lets namespaces be used.
func Enter(freshProc bool) (*Root, error) {
	// Slave, not private: the host's later unmounts must not be held up by the sandbox.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return nil, fail("mount", "/", err)
	}
	if err := mountTmpfs(staging, "mode=755"); err != nil {
		return nil, err
	}
	if err := errors.Join(os.Mkdir(staging+hostRoot, 0o700), os.Mkdir(staging+"/proc", 0o555)); err != nil {
		return nil, err
	}
	if freshProc {
		// Read-only, because uid 0 needs no capability to write /proc/sys.
		if err := unix.Mount("proc", staging+"/proc", "proc", tmpfsFlags|unix.MS_NOEXEC|unix.MS_RDONLY, ""); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrFreshProc, err)
		}
	} else if err := unix.Mount("/proc", staging+"/proc", "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return nil, fail("bind", "/proc", err)
	}
	if err := unix.PivotRoot(staging, staging+hostRoot); err != nil {
		return nil, fail("pivot_root", staging, err)
	}
	if err := unix.Chdir("/"); err != nil {
		return nil, fail("chdir", "/", err)
	}
	host, err := unix.Open(hostRoot, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fail("open", hostRoot, err)
	}
	root := &Root{host: host, freshProc: freshProc, seal: []string{"/"}}
	root.dev = sync.OnceValue(root.populateDev)
	// Try the calls that Build relies on.
	source, err := openHandle(host, "/dev/null")
	if err != nil {
		return nil, err
	}
	defer unix.Close(source)
	tree, err := cloneTree(source)
	if err != nil {
		return nil, fail("open_tree", "/dev/null", err)
	}
	return root, unix.Close(tree)
}

// Begin builds what every sandbox has, while the plan is on its way. Build reports a failure.
func (r *Root) Begin() { _ = r.dev() }

// Build carries out the mounts and lets go of the host's tree. terminal is the
// host's name for the caller's terminal, or "". With sealDev false, /dev stays a
// writable mount for the start-up check to try Landlock on.
func (r *Root) Build(list []wire.Mount, terminal string, sealDev bool) error {
	for _, m := range list {
		if err := r.mount(m); err != nil {
			return err
		}
	}
	r.nameTerminal(terminal)
	unix.Close(r.host)
	if err := unix.Unmount(hostRoot, unix.MNT_DETACH); err != nil {
		return fail("unmount", hostRoot, err)
	}
	if err := os.Remove(hostRoot); err != nil {
		return err
	}
	if sealDev {
		r.seal = append(r.seal, "/dev")
	}
	for _, path := range r.seal {
		if err := seal(path); err != nil {
			return err
		}
	}
	return nil
}

func seal(path string) error {
	return fail("make read-only", path, unix.Mount("", path, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY|tmpfsFlags, ""))
}

func (r *Root) mount(m wire.Mount) error {
	switch m.Kind {
	case wire.Bind:
		err := r.bind(m)
		// A file of a split folder can go between the listing and now. Showing less is safe.
		if errors.Is(err, unix.ENOENT) && !m.Write {
			return nil
		}
		return err
	case wire.Link:
		return makePlace(m, m.Path, false)
	case wire.Scratch:
		return makeTmpfs(m.Path, "mode=1777")
	case wire.Scaffold:
		r.seal = append(r.seal, m.Path)
		return makeTmpfs(m.Path, "mode=755")
	case wire.Proc:
		if r.freshProc {
			return nil
		}
		return ReadOnly(m.Path)
	case wire.Dev:
		return r.dev()
	case wire.MaskSources:
		return makeMaskSources()
	}
	return fmt.Errorf("mount %s: unknown kind %d", m.Path, m.Kind)
}

func (r *Root) bind(m wire.Mount) error {
	source, err := openHandle(r.host, m.Source)
	if err != nil {
		return err
	}
	defer unix.Close(source)
	if m.Create {
		if err := makeMountPoint(m.Path, isFolder(source)); err != nil {
			return err
		}
	}
	return attach(source, m.Path, m.Write)
}

// makePlace makes, at path, the link that m is or the mount point that it needs.
func makePlace(m wire.Mount, path string, folder bool) error {
	if m.Kind != wire.Link {
		return makeMountPoint(path, folder)
	}
	if err := makeMountPoint(filepath.Dir(path), true); err != nil {
		return err
	}
	return os.Symlink(m.Source, path)
}

func makeMountPoint(path string, folder bool) error {
	create := func() error {
		if folder {
			return unix.Mkdir(path, 0o755)
		}
		return unix.Mknod(path, unix.S_IFREG|0o444, 0)
	}
	err := create()
	if errors.Is(err, unix.ENOENT) {
		if err = makeMountPoint(filepath.Dir(path), true); err == nil {
			err = create()
		}
	}
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	return fail("make mount point", path, err)
}

func makeTmpfs(path, options string) error {
	if err := makeMountPoint(path, true); err != nil {
		return err
	}
	return mountTmpfs(path, options)
}

func mountTmpfs(path, options string) error {
	return fail("mount tmpfs on", path, unix.Mount("tmpfs", path, "tmpfs", tmpfsFlags, options))
}
