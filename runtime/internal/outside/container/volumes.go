package container

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/volume"
)

// Identity is a file as the kernel knows it, under any name.
type Identity struct{ Device, Inode uint64 }

// identify gives the zero Identity for what cannot be looked at.
func identify(path string) Identity {
	info, err := os.Stat(path)
	if err != nil {
		return Identity{}
	}
	stat := info.Sys().(*syscall.Stat_t)
	return Identity{stat.Dev, stat.Ino}
}

// Shown is the file that the container sees at one of its mount points.
type Shown struct {
	Path string
	Identity
}

// Shown lists the mount points, each before those below it. The kernel's own trees hold no project.
func (m Mounts) Shown() (shown []Shown) {
	for _, mount := range m {
		if !abspath.WithinAny([]string{"/proc", "/sys"}, mount.Mountpoint) {
			shown = append(shown, Shown{mount.Mountpoint, identify(mount.Mountpoint)})
		}
	}
	slices.SortFunc(shown, func(a, b Shown) int { return strings.Compare(a.Path, b.Path) })
	return shown
}

// FindVolumes runs on the host, and pairs a container's mounts with the sources that its bundle binds.
// It goes by identity, because an image's links can move a mount from where the bundle puts it.
func FindVolumes(shown []Shown, sources []string) volume.Map {
	known := map[Identity]string{}
	for _, source := range sources {
		known[identify(source)] = abspath.Real(source)
	}
	delete(known, Identity{})
	volumes := volume.Map{}
	for _, mount := range shown {
		// A recursive bind brings the mounts below its source along.
		if above, onHost := volumes.ToHost(filepath.Dir(mount.Path)); onHost {
			if host := filepath.Join(above, filepath.Base(mount.Path)); mount.Identity != (Identity{}) && identify(host) == mount.Identity {
				volumes[mount.Path] = host
				continue
			}
		}
		volumes[mount.Path] = known[mount.Identity]
	}
	return volumes
}
