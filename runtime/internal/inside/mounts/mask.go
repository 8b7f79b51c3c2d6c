package mounts

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// A mask is an empty file or folder of mode 000 on a read-only mount, so that
// reading it fails loudly and nothing written to it can vanish.
const (
	maskFile   = wire.MaskFolder + "/file"
	maskFolder = wire.MaskFolder + "/folder"
)

// The stage is where the mounter puts a tree while it adds the masks. Mode 000 keeps the command out.
const (
	stageRoot   = wire.MaskFolder + "/stage"
	stageFile   = stageRoot + "/file"
	stageFolder = stageRoot + "/folder"
)

func makeMaskSources() error {
	if err := makeMountPoint(wire.MaskFolder, true); err != nil {
		return err
	}
	return errors.Join(os.Mkdir(maskFolder, 0), fail("create", maskFile, unix.Mknod(maskFile, unix.S_IFREG, 0)),
		makeMountPoint(stageFolder, true), makeMountPoint(stageFile, false), os.Chmod(stageRoot, 0))
}

// Mask hides what is at path, unless it is absent, a symbolic link or hidden already.
func Mask(path string) error {
	target, err := openHandle(unix.AT_FDCWD, path)
	if gone(err) {
		return nil
	}
	if err != nil {
		return err
	}
	defer unix.Close(target)
	name := maskFile
	if isFolder(target) {
		name = maskFolder
	}
	source, err := openHandle(unix.AT_FDCWD, name)
	if err != nil {
		return err
	}
	defer unix.Close(source)
	if sameFile(source, target) {
		return nil
	}
	// The clone is read-only because the root is.
	tree, err := cloneTree(source)
	if err != nil {
		return fail("mask", path, err)
	}
	defer unix.Close(tree)
	err = unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
	if errors.Is(err, unix.ENOENT) {
		// The host replaced the file after it was opened.
		return Mask(path)
	}
	return fail("mask", path, err)
}

func gone(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.EACCES)
}

func sameFile(a, b int) bool {
	var first, second unix.Stat_t
	return unix.Fstat(a, &first) == nil && unix.Fstat(b, &second) == nil && first.Dev == second.Dev && first.Ino == second.Ino
}
