package toolchain

import (
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// recordFile holds, for each thing put into the private HOME, a stamp of what it was
// made from. It is only a cache: one of another version is ignored and replaced.
const (
	recordFile    = ".paddock/seeded"
	recordVersion = "version 1\n"
)

// Home is a private HOME as one run has it.
type Home struct {
	state.Place
	// Caches are those of Needs that the plan lets the run have.
	Caches []Cache
	// Covered reports whether a granted file of the host's is mounted over a name in it.
	// Replacing that name would make the mount fall off.
	Covered func(name string) bool
}

// privateHome is the sandbox's HOME, seen from outside. An earlier sandbox may
// have left anything in it, so every access goes through the root.
type privateHome struct {
	Home
	root   *os.Root
	stamps map[string]string
}

// Prepare puts the host's settings, without credentials, into the private HOME. It carries on
// after a failure; an error means that something is missing inside, not that anything is exposed.
func (n Needs) Prepare(home Home) error {
	// A sandbox may have closed it, and the project can lie below it inside.
	_ = os.Chmod(home.Host, 0o700)
	root, err := os.OpenRoot(home.Host)
	if err != nil {
		return fmt.Errorf("preparing the private HOME: %w", err)
	}
	defer root.Close()
	h := &privateHome{home, root, parseRecord(readRegular(root.OpenFile, recordFile, maxSettings))}
	before := maps.Clone(h.stamps)
	var errs []error
	for _, seed := range n.seeds {
		errs = append(errs, seed(h))
	}
	if !maps.Equal(before, h.stamps) {
		record := recordVersion
		for name, stamp := range h.stamps {
			record += stamp + "\t" + name + "\n"
		}
		errs = append(errs, h.write(recordFile, record))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("preparing the private HOME %s: %w", home.Host, err)
	}
	return nil
}

func (f *finder) seed(step func(*privateHome) error) {
	f.needs.seeds = append(f.needs.seeds, step)
}

func parseRecord(text string) map[string]string {
	stamps := map[string]string{}
	if text, current := strings.CutPrefix(text, recordVersion); current {
		for line := range strings.Lines(text) {
			if stamp, name, ok := strings.Cut(strings.TrimSuffix(line, "\n"), "\t"); ok {
				stamps[name] = stamp
			}
		}
	}
	return stamps
}

func (f *finder) seedFile(name, content string) {
	f.seed(func(h *privateHome) error { return h.seedFile(name, content) })
}

// seedFile gives the private HOME a settings file. Changes made to it inside
// last until the host's settings change.
func (h *privateHome) seedFile(name, content string) error {
	stamp := ""
	if content != "" {
		hash := fnv.New64a()
		hash.Write([]byte(content))
		stamp = strconv.FormatUint(hash.Sum64(), 16)
	}
	if h.stamps[name] == stamp && (content == "" || h.isFile(name)) || h.Covered(name) {
		return nil
	}
	var err error
	if content == "" {
		// Some tools take an empty file for a broken one.
		err = h.root.RemoveAll(name)
	} else {
		err = h.write(name, content)
	}
	if err == nil {
		h.stamps[name] = stamp
	}
	return err
}

func (h *privateHome) isFile(name string) bool {
	info, err := h.root.Lstat(name)
	return err == nil && info.Mode().IsRegular()
}

// mkdirAll makes a folder, in place of any file or link that is in its way.
func (h *privateHome) mkdirAll(dir string) error {
	if dir == "." || h.root.MkdirAll(dir, 0o700) == nil {
		return nil
	}
	if err := h.mkdirAll(filepath.Dir(dir)); err != nil {
		return err
	}
	if info, err := h.root.Lstat(dir); err == nil && !info.IsDir() {
		_ = h.root.Remove(dir) // a failure shows below
	}
	return h.root.MkdirAll(dir, 0o700)
}

// write replaces a file at once, since other sandboxes of the project may be reading it.
func (h *privateHome) write(name, content string) error {
	if err := h.mkdirAll(filepath.Dir(name)); err != nil {
		return err
	}
	return renameio.WriteFile(name, []byte(content), 0o600, renameio.WithRoot(h.root))
}

// link points name at a file of the host, if that exists and name does not.
func (h *privateHome) link(name, target string) error {
	if _, err := os.Lstat(target); err != nil {
		return nil
	}
	if err := h.mkdirAll(filepath.Dir(name)); err != nil {
		return err
	}
	if err := h.root.Symlink(target, name); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// linkAll makes dir hold these links and no others.
func (h *privateHome) linkAll(dir string, links map[string]string) error {
	if info, err := h.root.Lstat(dir); err == nil && info.IsDir() {
		entries, _ := fs.ReadDir(h.root.FS(), dir)
		for _, entry := range entries {
			name := filepath.Join(dir, entry.Name())
			if target, err := h.root.Readlink(name); err != nil || target != links[entry.Name()] {
				_ = h.root.RemoveAll(name) // what stays is the sandbox's own
			}
		}
	}
	var errs []error
	for name, target := range links {
		errs = append(errs, h.link(filepath.Join(dir, name), target))
	}
	return errors.Join(errs...)
}
