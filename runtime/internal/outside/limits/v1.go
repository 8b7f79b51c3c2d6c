package limits

import (
	"fmt"
	"slices"
	"time"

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
	switch controller {
	case "cpu":
		quota, period := cpuQuota(l.CPUs)
		return set(path, setting{"cpu.cfs_period_us", fmt.Sprint(period)}, setting{"cpu.cfs_quota_us", fmt.Sprint(quota)})
	case "pids":
		return set(path, setting{"pids.max", fmt.Sprint(l.Pids)})
	}
	if err := set(path, setting{"memory.limit_in_bytes", fmt.Sprint(l.Memory)}, setting{"memory.oom_control", "0"}); err != nil {
		return err
	}
	// v1's swap figure counts memory and swap together.
	if !has(path, "memory.memsw.limit_in_bytes") {
		return checkSwapless()
	}
	return set(path, setting{"memory.memsw.limit_in_bytes", fmt.Sprint(l.Memory)})
}

// A setting is a file of a cgroup and its value. The libraries that write these would add a millisecond to every launch.
type setting struct{ file, value string }

func set(path string, settings ...setting) error {
	for _, s := range settings {
		if err := write(path, s.file, s.value); err != nil {
			return withRemedy(err, outOfRange)
		}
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
