// Package toolchain finds the compilers, interpreters, downloads and settings that
// a sandbox needs from the host, and leaves credentials out. table.go says which.
// It runs on every launch, so it starts no process and walks no tree.
package toolchain

import (
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// Needs is what the host's toolchains need of a sandbox.
type Needs struct {
	Read    []string // real host paths to show read-only; none lies below another
	Caches  []Cache
	Refused []string // the policy's own caches that hold too much to be one
	Secrets []string // what stays hidden below Read, Caches or a system folder
	Path    []string // the entries of PATH inside, in order
	Env     []string // NAME=value

	seeds []func(*privateHome) error // run by Prepare
}

// finder holds one discovery.
type finder struct {
	env environ.Env
	// home is real, and namedHome as HOME spells it.
	home, namedHome string
	project         string
	layout          state.Layout
	links           map[string]lookup // lstat results: PATH entries share their ancestors
	needs           Needs

	managerRoots []string
}

// Discover reads the host's environment and settings. It changes nothing. home and
// project are real paths, and caches are the policy's own rows.
func Discover(hostEnv []string, home, project string, l state.Layout, caches []string) Needs {
	f := &finder{env: hostEnv, home: home, namedHome: home, project: project, layout: l, links: map[string]lookup{}}
	if named := filepath.Clean(f.env.Get("HOME")); named != home && abspath.Real(named) == home {
		f.namedHome = named
	}
	tools := table()
	for _, t := range tools {
		f.findTool(t)
	}
	for _, path := range caches {
		f.findOwnCache(path)
	}
	f.findInstallations()
	f.findPath()
	for _, t := range tools {
		f.redirectInstalls(t)
	}
	f.findSystemSecrets()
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

// pass hands over variables of the host, without credentials.
func (f *finder) pass(names ...string) {
	for _, name := range names {
		if value := cleanText(f.env.Get(name)); value != "" {
			f.setenv(name, value)
		}
	}
}
