// Package filetree answers questions about absolute paths from a file system
// that is passed in, so that its users stay pure.
package filetree

import (
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/links"
)

// Tree is a file system whose root is "/".
type Tree struct{ FS fs.FS }

func relative(abs string) string {
	if abs == "/" {
		return "."
	}
	return strings.TrimPrefix(abs, "/")
}

// Join puts name below dir without cleaning it: ".." after a link is not lexical.
func Join(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}

// Under reports whether name is dir or lies below it.
func Under(name, dir string) bool {
	return name == dir || strings.HasPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}

// Resolve follows the links in a path as the kernel would, the last one only
// if asked. Missing names stay as they are. It fails on a loop, and in /proc,
// whose links lead elsewhere for each process.
func (t Tree) Resolve(abs string, followLast bool) (string, bool) {
	follow := links.Follow
	if !followLast {
		follow = links.FollowFolder
	}
	real, _ := follow(abs, func(name, _ string) (string, bool) {
		target, _ := fs.ReadLink(t.FS, relative(name))
		return target, target == "" || !Under(name, "/proc")
	})
	return real, real != ""
}

// IsDir reports whether a folder, or a link to one, is at the path.
func (t Tree) IsDir(abs string) bool {
	real, ok := t.Resolve(abs, true)
	if !ok {
		return false
	}
	info, err := fs.Stat(t.FS, relative(real))
	return err == nil && info.IsDir()
}

// Exists reports whether anything is at the path.
func (t Tree) Exists(abs string) bool {
	real, ok := t.Resolve(abs, false)
	if !ok {
		return false
	}
	_, err := fs.Lstat(t.FS, relative(real))
	return err == nil
}

// List returns a folder's entries, or none.
func (t Tree) List(abs string) []fs.DirEntry {
	if !t.IsDir(abs) {
		return nil
	}
	real, _ := t.Resolve(abs, true)
	entries, _ := fs.ReadDir(t.FS, relative(real))
	return entries
}

// ReadSmall returns the content of a regular file of at most 4 KiB, or nothing.
func (t Tree) ReadSmall(abs string) string {
	real, ok := t.Resolve(abs, true)
	if !ok {
		return ""
	}
	if info, err := fs.Stat(t.FS, relative(real)); err != nil || !info.Mode().IsRegular() || info.Size() > 4096 {
		return ""
	}
	data, _ := fs.ReadFile(t.FS, relative(real))
	return string(data)
}

// ErrTooMany ends a walk that has used up its budget.
var ErrTooMany = errors.New("too many files")

// Walk visits what is below a real folder, by paths relative to it, without
// following links. visit may return fs.SkipDir or fs.SkipAll. Each entry costs one of budget.
func (t Tree) Walk(real string, budget *int, visit func(name string, isDir bool) error) error {
	if info, err := fs.Lstat(t.FS, relative(real)); err != nil || !info.IsDir() {
		return nil
	}
	root := relative(real)
	return fs.WalkDir(t.FS, root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == root {
			return nil // what cannot be listed here cannot be listed by the command
		}
		if *budget--; *budget < 0 {
			return ErrTooMany
		}
		return visit(strings.TrimPrefix(name, root+"/"), entry.IsDir())
	})
}
