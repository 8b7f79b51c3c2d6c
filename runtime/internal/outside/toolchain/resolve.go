package toolchain

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/links"
	"github.com/paddock-sandbox/paddock/projectors"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/view"
)

const maxSettings = 1 << 20 // a larger settings file is left out

// systemDirs are shown by the launcher in any case.
var systemDirs = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/nix", "/snap"}

// managedDirs are further places whose links the system or a package manager makes.
var managedDirs = []string{"/run", "/var/lib", "/home/linuxbrew"}

// lookup is what one name turned out to be.
type lookup struct {
	exists bool
	target string // of a symlink
}

func (f *finder) look(path string) lookup {
	found, ok := f.links[path]
	if !ok {
		found.target, found.exists = view.ReadLink(path)
		f.links[path] = found
	}
	return found
}

// resolve gives the real path of an existing, absolute path. It fails for one
// that leads through the project or through a link that a sandbox could have
// made: either would let an earlier run choose what this one sees.
func (f *finder) resolve(path string) (string, bool) {
	real, _, ok := f.trace(path)
	return real, ok
}

// trace is resolve, and also lists the links on the way. When the way enters
// the project, it returns the path from there on.
func (f *finder) trace(path string) (real string, through []string, ok bool) {
	if !filepath.IsAbs(path) {
		return "", nil, false
	}
	entered := ""
	real, way := links.Follow(path, func(name, rest string) (string, bool) {
		if abspath.Within(f.project, name) || abspath.Within(f.layout.Home.Host, name) {
			entered = filepath.Join(name, rest)
			return "", false
		}
		found := f.look(name)
		return found.target, found.exists && (found.target == "" || f.mayFollow(name))
	})
	if real == "" {
		return entered, nil, false
	}
	return real, links.Paths(way), true
}

// mayFollow accepts links in the places that are never a project: HOME itself
// and what is above it, the system, dot folders of HOME, ~/bin, and toolchains
// already found. Any other folder may have been an earlier sandbox's project.
func (f *finder) mayFollow(link string) bool {
	dir := filepath.Dir(link)
	if dir == "/tmp" || dir == "/var/tmp" {
		return false
	}
	if abspath.Within(dir, f.home) || dir == filepath.Join(f.home, "bin") {
		return true
	}
	if rest, ok := strings.CutPrefix(dir, f.home+"/"); ok && rest[0] == '.' {
		return !abspath.Within(f.locate(place{name: ".local/state/paddock"}, nil), dir) && !f.inCheckout(dir)
	}
	if abspath.WithinAny([]string{"/opt", "/var/lib", "/usr/src", "/usr/local/src"}, dir) {
		return !f.inCheckout(dir) // build servers keep projects here
	}
	return abspath.WithinAny(systemDirs, dir) || abspath.WithinAny(managedDirs, dir) || (f.visible(dir) && !f.inCheckout(dir))
}

// inCheckout reports whether dir is in a git work tree other than HOME. Version
// managers that install themselves by cloning do not count.
func (f *finder) inCheckout(dir string) bool {
	for ; !abspath.Within(dir, f.home) && dir != "/"; dir = filepath.Dir(dir) {
		if slices.Contains(f.managerRoots, dir) {
			return false
		}
		if f.look(filepath.Join(dir, ".git")).exists {
			return true
		}
	}
	return false
}

// tooBroad reports folders that hold far more than a toolchain.
func (f *finder) tooBroad(real string) bool {
	if abspath.Within(real, f.home) || abspath.Within(real, f.project) || abspath.Within(real, f.layout.Home.Host) {
		return true
	}
	switch filepath.Dir(real) {
	case "/", "/run/user":
		return true
	}
	if real == "/var/tmp" || real == "/var/lib" || real == "/run/user" || abspath.WithinAny([]string{"/dev", "/proc", "/sys"}, real) {
		return true
	}
	agents, _ := projectors.HomeFolders()
	for _, name := range append(agents, ".config", ".cache", ".local/share", ".local/state", ".cargo", ".m2", ".gradle") {
		if abspath.Within(real, filepath.Join(f.home, name)) {
			return true
		}
	}
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR", "CARGO_HOME"} {
		if abspath.Within(real, f.env.Get(name)) {
			return true
		}
	}
	return false
}

// holdsCredentials reports the well-known homes of keys and tokens.
func (f *finder) holdsCredentials(real string) bool {
	rest, ok := strings.CutPrefix(real, f.home+"/")
	_, logins := projectors.HomeFolders()
	return ok && abspath.WithinAny(append(logins,
		".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker/config.json", ".password-store", ".netrc", ".npmrc", ".pypirc",
		".git-credentials", ".config/git/credentials", ".config/gh", ".config/gcloud", ".local/share/keyrings",
		".cargo/credentials", ".cargo/credentials.toml",
	), rest)
}

// settings reads a settings file of the host; it is empty if there is none to trust.
func (f *finder) settings(path string) string {
	real, ok := f.resolve(path)
	if !ok {
		return ""
	}
	return readRegular(os.OpenFile, real, maxSettings)
}

// readRegular returns a file's content, or nothing if it is missing, too long
// or not a regular file. A FIFO in its place does not block.
func readRegular(open func(string, int, os.FileMode) (*os.File, error), path string, limit int64) string {
	file, err := open(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return ""
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return ""
	}
	return string(data)
}

// list returns up to limit entries of a folder, sorted by name.
func list(dir string, limit int) []os.DirEntry {
	file, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	entries, _ := file.ReadDir(limit)
	slices.SortFunc(entries, func(a, b os.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries
}
