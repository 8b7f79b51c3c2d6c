// Package mounts builds a sandbox's file system. It runs in init at launch, and in the
// mounter after that. It works on handles: a path that gained a symbolic
// link since it was planned is refused, not followed.
package mounts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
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
	// overlays holds, by host folder, those that the Cache mounts come from.
	overlays map[string]overlay
	layers   wire.Layers
	// Notice is for the person, if Build had to leave a cache out.
	Notice string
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
	root := &Root{host: host, freshProc: freshProc, seal: []string{"/"}, overlays: map[string]overlay{}}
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

// HostPath is the name that a host path has until Build. A nil Root has the host's own tree.
func (r *Root) HostPath(path string) string {
	if r == nil {
		return path
	}
	return hostRoot + path
}

// Build carries out the mounts and lets go of the host's tree.
func (r *Root) Build(setup *wire.Setup) error {
	r.layers = setup.Layers
	for _, m := range setup.Mounts {
		if err := r.mount(m); err != nil {
			return err
		}
	}
	r.nameTerminal(setup.Terminal)
	r.closeOverlays()
	unix.Close(r.host)
	if err := unix.Unmount(hostRoot, unix.MNT_DETACH); err != nil {
		return fail("unmount", hostRoot, err)
	}
	if err := os.Remove(hostRoot); err != nil {
		return err
	}
	// With Landlock, /dev stays a writable mount for the start-up check to try it on.
	if setup.Landlock.ABI == 0 {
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
	case wire.Scratch, wire.Home:
		if m.Source == "" {
			// Every file costs memory too, whatever its size.
			return makeTmpfs(m.Path, fmt.Sprintf("mode=1777,size=%d,nr_inodes=64k", wire.ShmSize))
		}
		m.Write = true
		return r.bind(m)
	case wire.Cache:
		r.mountCache(m)
		return nil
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

func (r *Root) bind(m wire.Mount) error { return bindFrom(r.host, m.Source, m) }

// bindFrom carries out m with what lies at path below root.
func bindFrom(root int, path string, m wire.Mount) error {
	source, err := openHandle(root, path)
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

func makeTmpfs(path, options string) error {
	if err := makeMountPoint(path, true); err != nil {
		return err
	}
	return mountTmpfs(path, options)
}

func mountTmpfs(path, options string) error {
	return fail("mount tmpfs on", path, unix.Mount("tmpfs", path, "tmpfs", tmpfsFlags, options))
}
