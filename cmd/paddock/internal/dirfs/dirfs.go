// Package dirfs stands in for os.DirFS, which refuses names that are not UTF-8.
package dirfs

import (
	"io/fs"
	"os"
	"path/filepath"
)

// Dir is the tree below a folder. Its methods are those of the interfaces in io/fs.
type Dir string

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

func (d Dir) Open(name string) (fs.File, error) {
	file, err := os.Open(d.path(name))
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (d Dir) ReadDir(name string) ([]fs.DirEntry, error) { return os.ReadDir(d.path(name)) }

func (d Dir) Stat(name string) (fs.FileInfo, error) { return os.Stat(d.path(name)) }

func (d Dir) Lstat(name string) (fs.FileInfo, error) { return os.Lstat(d.path(name)) }

func (d Dir) ReadLink(name string) (string, error) { return os.Readlink(d.path(name)) }
