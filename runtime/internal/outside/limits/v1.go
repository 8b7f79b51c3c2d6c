package limits

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/containerd/cgroups/v3/cgroup1"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/paddock-sandbox/paddock/policy"
)

func (g *Group) createV1(own map[string]place, name string, l policy.Limits) error {
	wanted := controllersFor(l)
	made := map[string]string{} // by parent, as controllers can share a hierarchy
	paths := map[string]string{}
	for _, controller := range []string{"memory", "cpu", "pids", "cpuacct"} {
		parent, mounted := own[controller]
		needed := slices.Contains(wanted, controller)
		if needed && !mounted {
			return withRemedy(fmt.Errorf("the %s controller is not mounted with the others", controller), "Mount it under /sys/fs/cgroup")
		}
		// memory and cpuacct also give the report its figures, where they can be had.
		if !mounted || !needed && (controller == "cpu" || controller == "pids") {
			continue
		}
		if made[parent.path()] == "" {
			f, err := makeFolder(parent.path(), name)
			if err != nil && needed {
				return withRemedy(err, "On cgroup v1, run as root with a writable /sys/fs/cgroup, or start paddock in a cgroup that you own")
			}
			if err != nil {
				continue
			}
			g.folders = append(g.folders, f)
			made[parent.path()] = f.path
		}
		paths[controller] = made[parent.path()]
		if needed {
			if err := setV1(controller, paths[controller], l); err != nil {
				return err
			}
		}
	}
	g.usage = func() Usage { return usageV1(paths["memory"], paths["cpuacct"]) }
	return nil
}

func setV1(controller, path string, l policy.Limits) error {
	// The library puts the controller's name after its root, which a mount need not have.
	const root = "/"
	below := filepath.Join("..", path)
	var err error
	switch controller {
	case "memory":
		// v1's swap figure counts memory and swap together.
		memory := &specs.LinuxMemory{Limit: &l.Memory, Swap: &l.Memory, DisableOOMKiller: new(false)}
		if !has(path, "memory.memsw.limit_in_bytes") {
			if err := checkSwapless(); err != nil {
				return err
			}
			memory.Swap = nil
		}
		err = cgroup1.NewMemory(root).Create(below, &specs.LinuxResources{Memory: memory})
	case "cpu":
		quota, period := cpuQuota(l.CPUs)
		err = cgroup1.NewCpu(root).Create(below, &specs.LinuxResources{CPU: &specs.LinuxCPU{Quota: &quota, Period: &period}})
	case "pids":
		err = cgroup1.NewPids(root).Create(below, &specs.LinuxResources{Pids: &specs.LinuxPids{Limit: &l.Pids}})
	}
	if err != nil {
		return withRemedy(err, outOfRange)
	}
	return nil
}

const outOfRange = "Choose a value that the kernel takes and that fits within the limits paddock itself runs under"

func usageV1(memory, cpuacct string) Usage {
	var u Usage
	if memory != "" {
		u.PeakMemory = figure(memory, "memory.max_usage_in_bytes", "")
		u.OOMKilled = figure(memory, "memory.oom_control", "oom_kill") > 0
	}
	if cpuacct != "" {
		u.CPU = time.Duration(figure(cpuacct, "cpuacct.usage", ""))
	}
	return u
}
