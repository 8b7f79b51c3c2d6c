package toolchain

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
)

const (
	maxLockfile   = 32 << 20
	maxSubfolders = 48 // entries of the project's top level searched for lockfiles
)

// seedFromLockfiles calls fill with each lockfile of that name in the project's
// top two levels, when one of them or the host's cache has changed. A sandbox
// may have written the lockfile: fill takes only names from it, and only of
// things in the cache, which is visible inside anyway.
func (f *finder) seedFromLockfiles(name, cache string, fill func(h *privateHome, cache, lockfile string) error, changes ...string) {
	f.seed(func(h *privateHome) error {
		var lockfiles []string
		for _, dir := range f.packageDirs() {
			if info, err := os.Lstat(filepath.Join(f.project, dir, name)); err == nil && info.Mode().IsRegular() {
				lockfiles = append(lockfiles, filepath.Join(dir, name))
			}
		}
		if lockfiles == nil {
			return nil
		}
		sources := append([]string{cache}, changes...)
		for _, lockfile := range lockfiles {
			sources = append(sources, filepath.Join(f.project, lockfile))
		}
		return h.once(name+"-"+filepath.Base(cache), sources, func() error {
			project, err := os.OpenRoot(f.project)
			if err != nil {
				return err
			}
			defer project.Close()
			var errs []error
			for _, lockfile := range lockfiles {
				errs = append(errs, fill(h, cache, readRegular(project.OpenFile, lockfile, maxLockfile)))
			}
			return errors.Join(errs...)
		})
	})
}

func (f *finder) packageDirs() []string {
	if f.topLevel == nil {
		f.topLevel = []string{"."}
		for _, entry := range list(f.project, maxSubfolders) {
			if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
				f.topLevel = append(f.topLevel, entry.Name())
			}
		}
	}
	return f.topLevel
}
