package container

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"github.com/paddock-sandbox/paddock/internal/abspath"
)

// Mounts is the container's mount table, in the order of mounting.
type Mounts []*mountinfo.Info

// ReadMounts reads this process's table.
func ReadMounts() (Mounts, error) { return mountinfo.GetMounts(nil) }

// holding is the mount that a real path lies on. A later mount covers what is below its own place.
func (m Mounts) holding(path string) *mountinfo.Info {
	held := &mountinfo.Info{Mountpoint: "/"}
	for _, mount := range m {
		if abspath.Within(mount.Mountpoint, path) && (mount.Mountpoint != "/" || held.Mountpoint == "/") {
			held = mount
		}
	}
	return held
}

// InImage reports whether a real path lies on the container's own root file system, and on no volume.
func (m Mounts) InImage(path string) bool { return m.holding(path).Mountpoint == "/" }

// overlap reports whether one folder holds the other's files under another name.
func (m Mounts) overlap(a, b string) bool {
	onA, onB := m.holding(a), m.holding(b)
	if onA == onB || onA.Major != onB.Major || onA.Minor != onB.Minor {
		return false
	}
	a = filepath.Join(onA.Root, strings.TrimPrefix(a, onA.Mountpoint))
	b = filepath.Join(onB.Root, strings.TrimPrefix(b, onB.Mountpoint))
	return abspath.Within(a, b) || abspath.Within(b, a)
}

// Scratch picks the folders that may be written without a rule: the usual temp
// folders, in the image or mounted for the purpose, and a HOME in the image. It
// also gives the volumes below them, which still need a rule.
func (m Mounts) Scratch(project, home string) (folders, volumes []string) {
	for _, folder := range []string{"/dev/shm", "/tmp", "/var/tmp", home} {
		mountpoint := m.holding(folder).Mountpoint
		own := mountpoint == "/" || mountpoint == folder && slices.Contains([]string{"/dev/shm", "/tmp", "/var/tmp"}, folder)
		if own && folder != "/" && !abspath.Within(project, folder) && !m.overlap(folder, project) && !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	for _, mount := range m {
		path := mount.Mountpoint
		below := abspath.WithinAny(folders, path)
		if below && !slices.Contains(folders, path) && !abspath.Within(project, path) {
			volumes = append(volumes, path)
		}
	}
	return folders, volumes
}
