package view

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// maxLinks is the kernel's limit for one lookup.
const maxLinks = 40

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
func Trace(path string) (real string, links []Mount) {
	real = "/"
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(real, name)
		if next == real {
			continue
		}
		info, err := os.Lstat(next)
		if err != nil {
			return "", nil
		}
		if info.Mode().Type() != fs.ModeSymlink {
			real = next
			continue
		}
		target, err := os.Readlink(next)
		if err != nil || len(links) == maxLinks {
			return "", nil
		}
		links = append(links, Mount{Kind: Link, Path: next, Source: target})
		if filepath.IsAbs(target) {
			real = "/"
		}
		rest = target + "/" + rest
	}
	return real, links
}

// Devices are the host's device files that every sandbox may read and write.
func Devices() []string {
	return []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
}
