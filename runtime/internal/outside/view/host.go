package view

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/paddock-sandbox/paddock/internal/links"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// ListHost is the Lister of the real file system.
func ListHost(dir string) []Entry {
	found, _ := os.ReadDir(dir)
	entries := make([]Entry, 0, len(found))
	for _, file := range found {
		entry := Entry{Name: file.Name()}
		if file.Type() == fs.ModeSymlink {
			var err error
			if entry.Link, err = os.Readlink(filepath.Join(dir, entry.Name)); err != nil {
				continue
			}
		}
		entries = append(entries, entry)
	}
	return entries
}

// Trace follows an absolute path on the host. It returns the real path, or "" if
// nothing is there, and the links that a sandbox needs for the same name to lead to it.
func Trace(path string) (real string, needed []wire.Mount) {
	real, way := links.Follow(path, func(name, _ string) (string, bool) { return ReadLink(name) })
	if real == "" {
		return "", nil
	}
	for _, link := range way {
		needed = append(needed, wire.Mount{Kind: wire.Link, Path: link.Path, Source: link.Target})
	}
	return real, needed
}

// ReadLink returns the target of a link on the host, or "" for anything else.
func ReadLink(path string) (target string, exists bool) {
	target, err := os.Readlink(path)
	return target, err == nil || errors.Is(err, syscall.EINVAL)
}
