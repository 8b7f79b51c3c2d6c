// Package state knows where paddock keeps things on the host. No sandbox can
// write any of it, apart from the private HOME and the agents' folders.
package state

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/environ"
)

// Dirs are one user's folders, as real paths. They need not exist yet.
type Dirs struct {
	// Home is the user's own HOME; the others are paddock's.
	Home, Config, State, Runtime string
}

// Locate follows the XDG base directory rules, which ignore relative paths.
func Locate(env environ.Env) (Dirs, error) {
	home := env.Get("HOME")
	if !filepath.IsAbs(home) {
		return Dirs{}, fmt.Errorf("HOME is %q; set it to the absolute path of your home folder", home)
	}
	base := func(variable, fallback string) string {
		if dir := env.Get(variable); filepath.IsAbs(dir) {
			return abspath.Real(filepath.Join(dir, "paddock"))
		}
		return abspath.Real(filepath.Join(home, fallback, "paddock"))
	}
	dirs := Dirs{Home: abspath.Real(home), Config: base("XDG_CONFIG_HOME", ".config"), State: base("XDG_STATE_HOME", ".local/state")}
	dirs.Runtime = filepath.Join(dirs.State, "run")
	// After su or sudo the variable can still name another user's folder.
	if dir := env.Get("XDG_RUNTIME_DIR"); filepath.IsAbs(dir) && ownedFolder(dir) {
		dirs.Runtime = abspath.Real(filepath.Join(dir, "paddock"))
	}
	return dirs, nil
}

// Trust is the folder of trust records.
func (d Dirs) Trust() string { return filepath.Join(d.State, "trust") }

// Versions is the folder that records what sandboxes put into repositories.
func (d Dirs) Versions() string { return filepath.Join(d.State, "versions") }

// Place is one folder under its two names.
type Place struct{ Host, Inside string }

// Layout is where a sandbox finds paddock's own folders.
type Layout struct {
	// Home is the private HOME and Agent the agent's config folder. Both persist per project.
	Home, Agent Place
	// Run holds this run's files, read-only inside.
	Run Place
	// Temp has no host path when it is a tmpfs.
	Temp Place
}

// WriteFile replaces a file atomically, making its folder if need be.
func WriteFile(path string, data []byte, perm fs.FileMode) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, data, perm, renameio.WithTempDir(dir))
}
