package limits

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
)

// unified stands for the v2 hierarchy, which /proc/self/cgroup lists with no
// controller.
const unified = ""

// place is this process's cgroup in one hierarchy.
type place struct{ mountpoint, below string }

func (p place) path() string { return filepath.Join(p.mountpoint, p.below) }

// findOwn returns this process's cgroups by controller.
func findOwn() (map[string]place, error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, withRemedy(err, "Use a kernel with cgroups")
	}
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	if err != nil {
		return nil, fmt.Errorf("listing cgroup mounts: %w", err)
	}
	return locate(string(memberships), mounts), nil
}

// locate matches memberships with mounts. In a container, a mount may show
// only a part of its hierarchy.
func locate(memberships string, mounts []*mountinfo.Info) map[string]place {
	own := map[string]place{}
	for line := range strings.Lines(memberships) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) != 3 || slices.Contains(strings.Split(fields[2], "/"), "..") {
			continue
		}
		for controller := range strings.SplitSeq(fields[1], ",") {
			for _, m := range mounts {
				holds := m.FSType == "cgroup2"
				if controller != unified {
					holds = !holds && slices.Contains(strings.Split(m.VFSOptions, ","), controller)
				}
				below, inside := strings.CutPrefix(fields[2]+"/", strings.TrimSuffix(m.Root, "/")+"/")
				_, known := own[controller]
				if holds && inside && (!known || strings.HasPrefix(m.Mountpoint, "/sys/fs/cgroup")) {
					own[controller] = place{m.Mountpoint, filepath.Join("/", below)}
				}
			}
		}
	}
	return own
}
