// Package toolchain finds the compilers, interpreters, fetched dependencies and
// git settings that a sandbox needs from the host, and leaves credentials out.
// It runs on every launch, so it starts no process and walks no tree.
package toolchain

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// Needs is what the host's toolchains need of a sandbox.
type Needs struct {
	Read    []string // real host paths to show read-only; none lies below another
	Secrets []string // files with credentials below Read or a system folder
	Path    []string // the entries of PATH inside, in order
	Env     []string // NAME=value

	seeds []func(*privateHome) error // run by Prepare
}

// finder holds one discovery.
type finder struct {
	env     environ.Env
	home    string
	project string
	layout  state.Layout
	links   map[string]lookup // lstat results: PATH entries share their ancestors
	needs   Needs

	managerRoots []string
	topLevel     []string // see packageDirs
}

// Discover reads the host's environment and settings. It changes nothing.
// home and project are real paths.
func Discover(hostEnv []string, home, project string, l state.Layout) Needs {
	f := &finder{env: hostEnv, home: home, project: project, layout: l, links: map[string]lookup{}}
	f.findManagers()
	f.findPath()
	f.findSystemSecrets()
	f.findGo()
	f.findCargo()
	f.findNPM()
	f.findPython()
	f.findGit()
	f.needs.Read = abspath.Outermost(f.needs.Read)
	slices.Sort(f.needs.Secrets)
	f.needs.Secrets = slices.Compact(f.needs.Secrets)
	return f.needs
}

// grant shows a real path inside, unless it is too broad or is shown anyway.
func (f *finder) grant(real string) bool {
	if f.visible(real) {
		return true
	}
	if f.tooBroad(real) || f.holdsCredentials(real) {
		return false
	}
	f.needs.Read = append(f.needs.Read, real)
	return true
}

// grantPath resolves a path, grants it and returns where it really is.
func (f *finder) grantPath(path string) (string, bool) {
	real, ok := f.resolve(path)
	return real, ok && f.grant(real)
}

func (f *finder) visible(real string) bool {
	return abspath.WithinAny(systemDirs, real) || abspath.WithinAny(f.needs.Read, real)
}

func (f *finder) setenv(name, value string) {
	f.needs.Env = environ.Env(f.needs.Env).Set(name, value)
}

// pass hands over variables of the host that hold no credential.
func (f *finder) pass(names ...string) {
	for _, name := range names {
		if value := f.env.Get(name); value != "" && !hasCredential(value) {
			f.setenv(name, value)
		}
	}
}

// location is the path in the variable, or else the fallback below HOME. The
// XDG variables move fallbacks in the folders that they stand for.
func (f *finder) location(variable, fallback string) string {
	if value := f.env.Get(variable); variable != "" && filepath.IsAbs(value) {
		return value
	}
	for _, xdg := range [][2]string{{".local/share/", "XDG_DATA_HOME"}, {".local/state/", "XDG_STATE_HOME"}, {".config/", "XDG_CONFIG_HOME"}} {
		if rest, ok := strings.CutPrefix(fallback, xdg[0]); ok && filepath.IsAbs(f.env.Get(xdg[1])) {
			return filepath.Join(f.env.Get(xdg[1]), rest)
		}
	}
	return filepath.Join(f.home, fallback)
}
