package toolchain

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
)

const maxIndexEntry = 16 << 20

// findCargo gives cargo a private CARGO_HOME that holds the project's locked
// dependencies. The host's is never shown whole: its tokens are there.
func (f *finder) findCargo() {
	home, ok := f.resolve(f.location("CARGO_HOME", ".cargo"))
	if !ok {
		return
	}
	if f.visible(home) {
		for _, name := range []string{"credentials", "credentials.toml"} {
			if real, ok := f.resolve(filepath.Join(home, name)); ok {
				f.needs.Secrets = append(f.needs.Secrets, real)
			}
		}
		f.hide(filepath.Join(home, "config"))
		f.hide(filepath.Join(home, "config.toml"))
	}
	f.findCargoConfig(home)

	if crates, ok := f.grantPath(filepath.Join(home, "registry/cache")); ok {
		for _, registry := range list(crates, 16) {
			index, ok := f.resolve(filepath.Join(home, "registry/index", registry.Name()))
			if !ok {
				continue
			}
			f.seedFromLockfiles("Cargo.lock", filepath.Join(crates, registry.Name()), func(h *privateHome, cache, lockfile string) error {
				return seedCrates(h, cache, index, lockfile)
			})
		}
	}
	if clones, ok := f.resolve(filepath.Join(home, "git/db")); ok && f.grant(clones) {
		f.seedFromLockfiles("Cargo.lock", clones, seedGitCrates)
	}
}

func (f *finder) findCargoConfig(home string) {
	path := filepath.Join(home, "config")
	if !f.look(path).exists {
		path += ".toml"
	}
	keys := []string{"net", "registries", "registry", "source"}
	// Cargo also searches the folders above the project. Without mounts it finds the
	// host's file there and stops if it cannot read it; lists in both would be joined.
	if f.hasMounts() || path != filepath.Join(f.home, ".cargo", filepath.Base(path)) || !f.showAbove(path) {
		keys = append(keys, "alias", "build", "profile", "target", "term")
	}
	f.seedFile(".cargo/config.toml", cleanTOML(f.settings(path), keys...))
}

// seedCrates links the archives, which never change, and copies the index
// entries, which cargo rewrites when it learns of new versions.
func seedCrates(h *privateHome, cache, index, lockfile string) error {
	registry := filepath.Base(cache)
	copyEntry := func(name string) error {
		content := readRegular(os.OpenFile, filepath.Join(index, name), maxIndexEntry)
		private := filepath.Join(".cargo/registry/index", registry, name)
		if name == "config.json" {
			content = withoutUserinfo(content)
		}
		if content == "" || h.isNewer(private, filepath.Join(index, name)) {
			return nil
		}
		return h.write(private, content)
	}
	errs := []error{copyEntry("config.json")}
	name := ""
	for line := range strings.Lines(lockfile) {
		if value, ok := lockValue(line, "name"); ok {
			name = value
		} else if version, ok := lockValue(line, "version"); ok && name != "" && !strings.ContainsAny(name, "./") && !strings.Contains(version, "/") {
			archive := name + "-" + version + ".crate"
			errs = append(errs, copyEntry(filepath.Join(".cache", indexPath(name))),
				h.link(filepath.Join(".cargo/registry/cache", registry, archive), filepath.Join(cache, archive)))
		}
	}
	return errors.Join(errs...)
}

// seedGitCrates makes, for each git dependency, an empty repository that
// borrows the objects of the host's clone and can be fetched into.
func seedGitCrates(h *privateHome, clones, lockfile string) error {
	var errs []error
	for _, clone := range list(clones, 1024) {
		dash := strings.LastIndexByte(clone.Name(), '-') // name-hash
		private := filepath.Join(".cargo/git/db", clone.Name())
		if dash < 0 || !strings.Contains(strings.ToLower(lockfile), "/"+strings.ToLower(clone.Name()[:dash])) || h.isFile(private+"/HEAD") {
			continue
		}
		errs = append(errs, h.mkdirAll(private+"/refs"),
			h.write(private+"/config", "[core]\n\tbare = true\n"),
			h.write(private+"/objects/info/alternates", filepath.Join(clones, clone.Name(), "objects")+"\n"),
			h.write(private+"/HEAD", "ref: refs/heads/master\n"))
	}
	return errors.Join(errs...)
}

func lockValue(line, key string) (string, bool) {
	value, ok := strings.CutPrefix(line, key+` = "`)
	value, _, _ = strings.Cut(value, `"`)
	return value, ok
}

// indexPath is where a registry's index keeps a crate.
func indexPath(name string) string {
	name = strings.ToLower(name)
	switch len(name) {
	case 1:
		return "1/" + name
	case 2:
		return "2/" + name
	case 3:
		return "3/" + name[:1] + "/" + name
	}
	return name[:2] + "/" + name[2:4] + "/" + name
}
