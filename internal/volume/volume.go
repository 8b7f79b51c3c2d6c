// Package volume tells where a container's paths lie on the host.
package volume

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
)

// Map gives the host's path for each of a container's mount points, or "" for a mount that shows nothing of the host's.
type Map map[string]string

// ToHost translates a clean absolute path. onHost is false on any other mount. If that lies within
// a volume, host is the path that it covers, and otherwise "".
func (m Map) ToHost(inside string) (host string, onHost bool) {
	onHost = true
	for dir := inside; ; dir = path.Dir(dir) {
		source, mounted := m[dir]
		if source != "" {
			return path.Join(source, strings.TrimPrefix(inside, dir)), onHost
		}
		if dir == path.Dir(dir) {
			return "", false
		}
		onHost = onHost && !mounted
	}
}

// AllToHost translates the paths that lie within a volume, and drops the others.
func (m Map) AllToHost(paths ...string) (translated []string) {
	for _, inside := range paths {
		if host, _ := m.ToHost(inside); host != "" {
			translated = append(translated, host)
		}
	}
	return translated
}

// ToInside returns every name under which the container sees a path of the host's.
func (m Map) ToInside(host string) (names []string) {
	for _, mountpoint := range m.Mountpoints() {
		if abspath.Within(m[mountpoint], host) {
			names = append(names, path.Join(mountpoint, strings.TrimPrefix(host, m[mountpoint])))
		}
	}
	return slices.Compact(names)
}

// Mountpoints are those of the volumes, sorted.
func (m Map) Mountpoints() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m)), func(inside string) bool { return m[inside] == "" })
}

// Below returns the volumes that are mounted inside a folder, apart from one at the folder itself.
func (m Map) Below(folder string) Map {
	below := Map{}
	for inside, host := range m {
		if host != "" && inside != folder && abspath.Within(folder, inside) {
			below[inside] = host
		}
	}
	return below
}
