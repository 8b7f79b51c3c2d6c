package resources

import (
	"maps"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/convert"
)

// Merge gives the current limits with those that change names replaced. Device rules stay as they are.
func Merge(current cgroups.Resources, change *specs.LinuxResources) (*cgroups.Resources, error) {
	given, err := convert.Resources(change)
	if err != nil {
		return nil, err
	}
	r := new(current)
	replace(&r.Memory, given.Memory)
	replace(&r.MemoryReservation, given.MemoryReservation)
	replace(&r.MemorySwap, given.MemorySwap)
	replace(&r.MemorySwappiness, given.MemorySwappiness)
	replace(&r.MemoryCheckBeforeUpdate, given.MemoryCheckBeforeUpdate)
	replace(&r.CpuShares, given.CpuShares)
	replace(&r.CpuWeight, given.CpuWeight)
	replace(&r.CpuQuota, given.CpuQuota)
	replace(&r.CpuPeriod, given.CpuPeriod)
	replace(&r.CpuBurst, given.CpuBurst)
	replace(&r.CPUIdle, given.CPUIdle)
	replace(&r.CpuRtRuntime, given.CpuRtRuntime)
	replace(&r.CpuRtPeriod, given.CpuRtPeriod)
	replace(&r.CpusetCpus, given.CpusetCpus)
	replace(&r.CpusetMems, given.CpusetMems)
	replace(&r.PidsLimit, given.PidsLimit)
	replace(&r.BlkioWeight, given.BlkioWeight)
	replaceList(&r.BlkioWeightDevice, given.BlkioWeightDevice)
	replaceList(&r.BlkioThrottleReadBpsDevice, given.BlkioThrottleReadBpsDevice)
	replaceList(&r.BlkioThrottleWriteBpsDevice, given.BlkioThrottleWriteBpsDevice)
	replaceList(&r.BlkioThrottleReadIOPSDevice, given.BlkioThrottleReadIOPSDevice)
	replaceList(&r.BlkioThrottleWriteIOPSDevice, given.BlkioThrottleWriteIOPSDevice)
	replaceList(&r.HugetlbLimit, given.HugetlbLimit)
	if given.Memory == -1 && given.MemorySwap == 0 && r.MemorySwap != 0 {
		r.MemorySwap = -1 // it counts memory too
	}
	r.Unified = mergeUnified(current.Unified, given)
	r.SkipDevices = true
	return r, nil
}

// mergeUnified drops each raw cgroup v2 setting whose typed form is given. It is written later, and would undo the change.
func mergeUnified(current map[string]string, given *cgroups.Resources) map[string]string {
	superseded := map[string]bool{
		"memory.max": given.Memory != 0, "memory.low": given.MemoryReservation != 0, "memory.swap.max": given.MemorySwap != 0,
		"cpu.max": given.CpuQuota != 0, "cpu.max.burst": given.CpuBurst != nil, "cpu.weight": given.CpuWeight != 0, "cpu.idle": given.CPUIdle != nil,
		"cpuset.cpus": given.CpusetCpus != "", "cpuset.mems": given.CpusetMems != "",
		"pids.max": given.PidsLimit != nil, "io.weight": given.BlkioWeight != 0, "io.bfq.weight": given.BlkioWeight != 0,
	}
	merged := map[string]string{}
	for file, value := range current {
		if !superseded[file] {
			merged[file] = value
		}
	}
	maps.Copy(merged, given.Unified)
	if len(merged) == 0 {
		return nil // cgroup v1 refuses even an empty map
	}
	return merged
}

func replace[T comparable](field *T, value T) {
	var unset T
	if value != unset {
		*field = value
	}
}

func replaceList[T any](field *[]T, values []T) {
	if len(values) > 0 {
		*field = values
	}
}
