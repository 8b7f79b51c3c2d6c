// Package remove deletes trees that a sandbox wrote.
package remove

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Tree removes a folder that a sandbox wrote, read-only subfolders included.
func Tree(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	return In(root, filepath.Base(path))
}

// In is Tree for a name below root.
func In(root *os.Root, name string) error {
	if root.RemoveAll(name) == nil {
		return nil
	}
	openUp(root, name)
	return root.RemoveAll(name)
}

// openUp makes a tree's folders writable. fs.WalkDir would stop at a name that is not UTF-8.
func openUp(root *os.Root, name string) {
	if info, err := root.Lstat(name); err != nil || !info.IsDir() {
		return
	}
	_ = root.Chmod(name, 0o700)
	folder, err := root.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return
	}
	entries, _ := folder.Readdirnames(-1)
	folder.Close()
	for _, entry := range entries {
		openUp(root, filepath.Join(name, entry))
	}
}
