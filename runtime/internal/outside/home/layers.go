package home

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/toolchain"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// layersSuffix names the folder beside a private HOME that holds what was added to the host's caches.
// It has one numbered set of layers for each run at the same time, since two overlays cannot share one.
// The version is in the name: a release with another layout starts afresh, and loses only downloads.
const layersSuffix = ".layers-v1"

// Layers is one set, held for as long as a run lasts.
type Layers struct {
	wire.Layers
	private string
	lock    *os.File
}

// ClaimLayers takes the first set that no live run holds. private is the private HOME's folder.
func ClaimLayers(private, hostHome string) (*Layers, error) {
	for n := 0; ; n++ {
		folder := filepath.Join(private+layersSuffix, strconv.Itoa(n))
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return nil, err
		}
		lock, err := os.Open(folder)
		if err != nil {
			return nil, err
		}
		if err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
			return &Layers{wire.Layers{Folder: folder, Home: hostHome}, private, lock}, nil
		}
		if lock.Close(); !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, &fs.PathError{Op: "lock", Path: folder, Err: err}
		}
	}
}

// Close frees the set for the next run.
func (l *Layers) Close() error { return l.lock.Close() }

// Prepare readies the layer for one cache. After an error the cache must not be shown: it may hide too little.
func (l *Layers) Prepare(c toolchain.Cache) error {
	// Sandboxes wrote both folders, so every access goes through a root.
	both, err := os.OpenRoot(filepath.Dir(l.private))
	if err != nil {
		return err
	}
	defer both.Close()
	name := l.Upper(c.Host)[len(both.Name())+1:]
	if c.Name != "" {
		l.carryOver(both, c, name)
	}
	forgetClearing(both, name, c.Hidden)
	if len(c.Hidden)+len(c.Indexes) == 0 {
		return nil
	}
	upper, err := os.OpenRoot(l.Folder)
	if err != nil {
		return err
	}
	defer upper.Close()
	name = l.Upper(c.Host)[len(l.Folder)+1:]
	dropStaleIndexes(upper, name, c)
	for _, hidden := range c.Hidden {
		if err := hide(upper, filepath.Join(name, hidden)); err != nil {
			return err
		}
	}
	return nil
}

// carryOver makes what the private HOME had at a cache's place the first layer, so that the mount does not hide it.
func (l *Layers) carryOver(both *os.Root, c toolchain.Cache, upper string) {
	own := filepath.Join(l.private, c.Name)
	if _, err := both.Lstat(upper); err == nil || abspath.Real(own) != own || isEmpty(own) {
		return
	}
	if both.MkdirAll(filepath.Dir(upper), 0o700) != nil || both.Rename(own[len(both.Name())+1:], upper) != nil {
		return
	}
	// A link to the host's file would now hide that file, and lead to itself.
	_ = fs.WalkDir(both.FS(), upper, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fs.ModeSymlink {
			if target, _ := both.Readlink(name); target == c.Host+strings.TrimPrefix(name, upper) {
				_ = both.Remove(name)
			}
		}
		return nil
	})
}

func isEmpty(dir string) bool {
	folder, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return true
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(1)
	return len(names) == 0
}

// forgetClearing shows the host's downloads again after an earlier run has emptied the cache. It looks
// no deeper than the top, so that a launch does not grow with the cache.
func forgetClearing(root *os.Root, upper string, hidden []string) {
	entries, _ := fs.ReadDir(root.FS(), upper)
	for _, entry := range entries {
		switch name := filepath.Join(upper, entry.Name()); {
		case slices.Contains(hidden, entry.Name()):
		case entry.Type()&fs.ModeCharDevice != 0:
			_ = root.Remove(name)
		case entry.IsDir():
			_ = withFolder(root, name, func(fd int) error { return unix.Fremovexattr(fd, "user.overlay.opaque") })
		}
	}
}

// dropStaleIndexes lets a sandbox see what the host has fetched since. The files belong together, so all go or none.
func dropStaleIndexes(upper *os.Root, dir string, c toolchain.Cache) {
	stale := false
	for _, index := range c.Indexes {
		own, ownErr := upper.Lstat(filepath.Join(dir, index))
		host, hostErr := os.Lstat(filepath.Join(c.Host, index))
		stale = stale || ownErr == nil && hostErr == nil && host.ModTime().After(own.ModTime())
	}
	for _, index := range c.Indexes {
		if stale {
			_ = upper.Remove(filepath.Join(dir, index))
		}
	}
}

// hide keeps the host's entry of that name out of an overlay, with a whiteout or an opaque folder.
func hide(upper *os.Root, name string) error {
	info, err := upper.Lstat(name)
	switch {
	case errors.Is(err, unix.ENOTDIR) || err == nil && !info.IsDir():
		return nil // whatever else the layer has hides what is below it
	case err == nil:
		return withFolder(upper, name, func(fd int) error { return unix.Fsetxattr(fd, "user.overlay.opaque", []byte("y"), 0) })
	}
	if err := upper.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	return withFolder(upper, filepath.Dir(name), func(fd int) error { return unix.Mknodat(fd, filepath.Base(name), unix.S_IFCHR, 0) })
}

func withFolder(root *os.Root, name string, use func(fd int) error) error {
	folder, err := root.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := use(int(folder.Fd())); err != nil {
		return &fs.PathError{Op: "hide in", Path: filepath.Join(root.Name(), name), Err: err}
	}
	return nil
}
