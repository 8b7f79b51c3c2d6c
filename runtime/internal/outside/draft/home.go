package draft

import (
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/home"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/toolchain"
)

// Shm is the folder of shared memory.
const Shm = "/dev/shm"

// proposeHome offers the plan HOME at its real path, and the host's caches.
func (d *Draft) proposeHome(facts *policy.Facts) {
	if facts.HomeInPlace = facts.Host.Namespaces; facts.HomeInPlace {
		facts.HomeFolders = home.Folders(facts.Home, d.Layout.Home.Host)
	}
	for _, c := range d.Tools.Caches {
		facts.Caches, facts.System = append(facts.Caches, c.Host), append(facts.System, c.Host)
	}
}

// HomeInside is where the sandbox has its private HOME. Layout.Home.Inside always leads there too.
func (d *Draft) HomeInside() string {
	if d.Plan.HomeInPlace {
		return d.Plan.Home
	}
	return d.Layout.Home.Inside
}

// HomeVariable is HomeInside as the host spells it, which may be through a link.
func (d *Draft) HomeVariable() string {
	if d.Plan.HomeInPlace {
		return filepath.Clean(d.Site.Env.Get("HOME"))
	}
	return d.Layout.Home.Inside
}

// Caches are the host's caches that the plan lets the sandbox add to.
func (d *Draft) Caches() []toolchain.Cache {
	return slices.DeleteFunc(slices.Clone(d.Tools.Caches), func(c toolchain.Cache) bool { return !slices.Contains(d.Plan.Caches, c.Host) })
}

// TempFolders are the run's own temporary folders, by their usual names. A container has its own.
func (d *Draft) TempFolders() []state.Place {
	if d.Container != nil {
		return nil
	}
	return []state.Place{
		{Host: filepath.Join(d.TempRoot, "tmp"), Inside: "/tmp"},
		{Host: filepath.Join(d.TempRoot, "var"), Inside: "/var/tmp"},
		{Host: filepath.Join(d.TempRoot, "shm"), Inside: Shm},
	}
}

// OwnShm is the real path, inside, of the sandbox's shared memory.
func (d *Draft) OwnShm() string {
	if d.Plan.Host.Namespaces {
		return Shm
	}
	return filepath.Join(d.TempRoot, "shm")
}

// tempParent is the first usual place for temporary files that is on a disk.
func tempParent(s *site.Site) string {
	first := s.TempParent()
	for _, dir := range []string{first, "/tmp", "/var/tmp", s.Dirs.State} {
		var fs unix.Statfs_t
		if unix.Statfs(dir, &fs) == nil && fs.Type != unix.TMPFS_MAGIC && fs.Type != unix.RAMFS_MAGIC && unix.Access(dir, unix.W_OK) == nil {
			return abspath.Real(dir)
		}
	}
	return first
}
