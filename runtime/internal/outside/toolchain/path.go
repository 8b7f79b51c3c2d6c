package toolchain

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
)

const (
	defaultPath = "/usr/local/bin:/usr/bin:/bin"
	maxPrograms = 512 // entries of one folder of links
	shortcutDir = ".paddock/bin"
)

// findPath shows the folders on PATH. Inside they go by their real paths,
// because the links that lead to them are not there.
func (f *finder) findPath() {
	path := f.env.Get("PATH")
	if path == "" {
		path = defaultPath
	}
	for _, entry := range filepath.SplitList(path) {
		real, links, ok := f.trace(entry)
		switch {
		case entry != "" && !filepath.IsAbs(entry):
			f.addToPath(entry)
		case abspath.Within(f.project, real):
			f.addToPath(real)
		case ok && f.grantBin(real):
			if !f.allVisible(links) {
				entry = real
			}
			f.followPrograms(real)
			f.addToPath(entry)
		}
	}
}

func (f *finder) addToPath(entry string) {
	if !slices.Contains(f.needs.Path, entry) && !strings.Contains(entry, ":") {
		f.needs.Path = append(f.needs.Path, entry)
	}
}

func (f *finder) allVisible(paths []string) bool {
	return !slices.ContainsFunc(paths, func(path string) bool { return !f.visible(filepath.Dir(path)) })
}

// grantBin shows a folder of programs and the installation that it is part of.
func (f *finder) grantBin(dir string) bool {
	if name := filepath.Base(dir); name == "bin" || name == "sbin" || name == "condabin" {
		f.grantPrefix(filepath.Dir(dir))
	}
	return f.grant(dir)
}

// grantPrefix shows an installation: whole if it is of a known kind, and
// otherwise only the folders that programs load their parts from.
func (f *finder) grantPrefix(prefix string) bool {
	if abspath.Within(prefix, f.home) || f.holdsCredentials(prefix) {
		return false
	}
	if f.visible(prefix) {
		f.hideInPrefix(prefix)
		return true
	}
	if prefix == filepath.Join(f.home, ".local") {
		return f.grantParts(prefix, "lib lib64 libexec include")
	}
	entries := list(prefix, 128)
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == name })
	}
	switch {
	case has("Cellar"):
		f.managerRoots = append(f.managerRoots, prefix)
		return f.grantParts(prefix, homebrewParts)
	case has(".git"):
		return false // another project, whose sources are not a toolchain
	case has("pyvenv.cfg"), has("conda-meta"), has("VERSION") && has("pkg") && has("src"), has("release") && has("lib"):
		f.hideInPrefix(prefix)
		granted := f.grant(prefix)
		if granted && has("pyvenv.cfg") {
			f.grantBasePython(prefix)
		}
		return granted
	}
	granted := false
	for _, name := range []string{"bin", "lib", "lib64", "libexec", "include", "share"} {
		if has(name) && f.grantParts(prefix, name) {
			granted = true
		}
	}
	return granted
}

// grantBasePython shows the interpreter that a virtualenv links to.
func (f *finder) grantBasePython(venv string) {
	if real, ok := f.resolve(filepath.Join(venv, "bin/python")); ok && !f.visible(real) {
		f.grantProgram(real)
	}
}

// followPrograms shows what the links in a folder such as ~/.local/bin lead to.
// A link that goes by way of a folder that stays hidden gets a direct shortcut.
func (f *finder) followPrograms(dir string) {
	if dir != "/usr/local/bin" && (abspath.WithinAny(systemDirs, dir) || abspath.WithinAny(f.managerRoots, dir) || f.look(filepath.Join(dir, "../conda-meta")).exists) {
		return // an installation's own links stay within it
	}
	shortcuts := map[string]string{}
	for _, entry := range list(dir, maxPrograms) {
		if entry.Type()&os.ModeSymlink == 0 {
			continue
		}
		real, links, ok := f.trace(filepath.Join(dir, entry.Name()))
		if ok && (f.visible(real) || f.grantProgram(real)) && !f.allVisible(links) {
			shortcuts[entry.Name()] = real
		}
	}
	if len(shortcuts) > 0 {
		name := filepath.Join(shortcutDir, strconv.Itoa(len(f.needs.Path)))
		f.addToPath(filepath.Join(f.layout.Home.Inside, name))
		f.seed(func(h *privateHome) error { return h.linkAll(name, shortcuts) })
	}
}

// grantProgram shows an executable file with the package that it belongs to.
func (f *finder) grantProgram(real string) bool {
	info, err := os.Stat(real)
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return false
	}
	if before, _, ok := strings.Cut(real, "/node_modules/"); ok {
		return f.grant(before + "/node_modules")
	}
	if dir := filepath.Dir(real); filepath.Base(dir) == "bin" {
		return f.grantBin(dir)
	}
	return f.grant(real)
}
