package agent

import (
	"bytes"
	"errors"
	"os"
	"syscall"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/remove"
)

// folder is an agent's folder. Sandboxes write it, so every name in it may be
// a link, a pipe or a tree that was put there to mislead this process.
type folder struct{ *os.Root }

func openFolder(path string) (folder, error) {
	if err := errors.Join(os.MkdirAll(path, 0o700), os.Chmod(path, 0o700)); err != nil {
		return folder{}, err
	}
	root, err := os.OpenRoot(path)
	return folder{root}, err
}

// read returns a plain file's content, or nil for anything else.
func (f folder) read(name string, limit int64) []byte {
	if info, err := f.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := f.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	data, _ := readAll(file, limit)
	return data
}

// write leaves a file that is already right alone, since a concurrent sandbox
// may have it mounted. A second link to it would be a way round its protection.
func (f folder) write(name string, data []byte) error {
	if info, err := f.Lstat(name); err == nil && info.Sys().(*syscall.Stat_t).Nlink == 1 {
		if old := f.read(name, int64(len(data))); old != nil && bytes.Equal(old, data) {
			return nil
		}
	}
	if err := f.removeFolder(name); err != nil {
		return err
	}
	return renameio.WriteFile(name, data, 0o600, renameio.WithRoot(f.Root), renameio.WithStaticPermissions(0o600))
}

// put writes a file, and makes the folders on the way to it. No data removes it.
func (f folder) put(name string, data []byte) error {
	if data == nil {
		return f.remove(name)
	}
	if err := f.makeWay(name); err != nil {
		return err
	}
	return f.write(name, data)
}

// makeWay makes real folders of all that lead to a name.
func (f folder) makeWay(name string) error {
	for i, c := range name {
		if c != '/' {
			continue
		}
		if err := f.makeDir(name[:i]); err != nil {
			return err
		}
	}
	return nil
}

func (f folder) link(name, target string) error {
	if old, err := f.Readlink(name); err == nil && old == target {
		return nil
	}
	if err := f.removeFolder(name); err != nil {
		return err
	}
	return renameio.SymlinkRoot(f.Root, target, name)
}

// makeDir makes name a real folder, whatever it is now.
func (f folder) makeDir(name string) error {
	if info, err := f.Lstat(name); err == nil && !info.IsDir() {
		if err := f.remove(name); err != nil {
			return err
		}
	}
	return errors.Join(f.MkdirAll(name, 0o700), f.Chmod(name, 0o700))
}

// removeFolder makes way for a rename, which replaces anything but a folder.
func (f folder) removeFolder(name string) error {
	if info, err := f.Lstat(name); err == nil && info.IsDir() {
		return f.remove(name)
	}
	return nil
}

func (f folder) remove(name string) error { return remove.In(f.Root, name) }
