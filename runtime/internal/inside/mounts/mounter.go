package mounts

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Dispatch runs this process as the mounter, and never returns, if it was started as that.
// The mounter is in the sandbox's user namespace and the host's other namespaces. It
// hears only from the launcher, and ends when the launcher does.
func Dispatch() {
	if len(os.Args) != 1 || os.Args[0] != wire.MounterName {
		return
	}
	// Never one of the threads that enter the sandbox.
	runtime.LockOSThread()
	conn, err := wire.FromFile(os.NewFile(wire.InitFD, "wire"))
	if err != nil || unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) != nil {
		os.Exit(wire.ExitRefused)
	}
	for {
		message, _, err := conn.Receive()
		if err != nil || message.Mounting == nil {
			os.Exit(0)
		}
		go serve(conn, message.ID, message.Mounting)
	}
}

// serve carries out one request, and then keeps its masks in place.
func serve(conn *wire.Conn, id int, request *wire.Mounting) {
	// Never unlocked: the thread changes its mount namespace, and must end with this goroutine.
	runtime.LockOSThread()
	var masks *watchedMasks
	err := addMounts(request)
	if err == nil && len(request.Masks) > 0 {
		masks, err = watchMasks(request.Masks)
	}
	var reply wire.Reply
	if err != nil {
		reply.Error = err.Error()
	}
	if conn.Send(wire.Message{ID: id, Reply: &reply}) == nil && err == nil && masks != nil {
		_ = conn.Send(wire.Message{Closing: &wire.Closing{Failure: masks.keep().Error()}})
	}
}

// addMounts leaves the calling thread in the sandbox's mount namespace.
func addMounts(request *wire.Mounting) error {
	// A tree can be cloned only in a mount namespace that this user namespace owns, so take a copy of the host's.
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	trees := map[string]int{}
	for _, m := range request.Mounts {
		if m.Kind != wire.Bind {
			continue
		}
		tree, err := cloneFromHost(m)
		if err != nil {
			return err
		}
		defer unix.Close(tree)
		trees[m.Path] = tree
	}
	if err := unix.Setns(wire.MounterNamespaceFD, unix.CLONE_NEWNS); err != nil {
		return os.NewSyscallError("setns", err)
	}
	for _, m := range request.Mounts {
		if err := addMount(m, trees[m.Path], request.Masks); err != nil {
			return err
		}
	}
	return nil
}

func cloneFromHost(m wire.Mount) (int, error) {
	if !m.Write {
		if err := ReadOnly(m.Source); err != nil {
			return -1, err
		}
	}
	source, err := openHandle(unix.AT_FDCWD, m.Source)
	if err != nil {
		return -1, err
	}
	defer unix.Close(source)
	tree, err := cloneTree(source)
	return tree, fail("bind", m.Source, err)
}

func addMount(m wire.Mount, tree int, masks []string) error {
	folder := m.Kind != wire.Bind || isFolder(tree)
	if m.Create {
		if err := unsealed(m.Path, func(path string) error { return makePlace(m, path, folder) }); err != nil {
			return err
		}
	}
	stage := stageFile
	if folder {
		stage = stageFolder
	}
	var err error
	switch m.Kind {
	case wire.Link:
		return nil
	case wire.Scaffold:
		err = fail("mount tmpfs on", m.Path, unix.Mount("tmpfs", stage, "tmpfs", tmpfsFlags, "mode=755"))
		if err == nil {
			err = seal(stage)
		}
	default:
		err = moveTree(tree, stage)
	}
	// The command cannot enter the stage, so it never sees the tree without its masks.
	for _, mask := range masks {
		if err == nil && abspath.Within(m.Path, mask) {
			err = Mask(stage + mask[len(m.Path):])
		}
	}
	if err == nil {
		err = moveMount(stage, m.Path)
	}
	if err != nil {
		_ = unix.Unmount(stage, unix.MNT_DETACH)
	}
	return err
}

func moveMount(from, to string) error {
	mount, err := openHandle(unix.AT_FDCWD, from)
	if err != nil {
		return err
	}
	defer unix.Close(mount)
	return moveTree(mount, to)
}

// unsealed runs create for a path on one of the sandbox's own file systems. If that has been
// made read-only, create gets a name for the same place on a writable view of it.
func unsealed(path string, create func(path string) error) error {
	if err := create(path); !errors.Is(err, unix.EROFS) {
		return err
	}
	dir := filepath.Dir(path)
	for slices.Contains([]error{unix.ENOENT, unix.ENOTDIR}, unix.Access(dir, unix.F_OK)) {
		dir = filepath.Dir(dir)
	}
	if err := unix.Mount(dir, stageFolder, "", unix.MS_BIND, ""); err != nil {
		return fail("bind", dir, err)
	}
	defer unix.Unmount(stageFolder, unix.MNT_DETACH) //nolint:errcheck // The next use of the stage covers it.
	if err := unix.Mount("", stageFolder, "", unix.MS_REMOUNT|unix.MS_BIND|tmpfsFlags, ""); err != nil {
		return fail("make writable", dir, err)
	}
	return create(filepath.Join(stageFolder, path[len(dir):]))
}
