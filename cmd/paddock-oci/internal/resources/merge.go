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
	if len(given.Unified) > 0 {
		r.Unified = map[string]string{}
		maps.Copy(r.Unified, current.Unified)
		maps.Copy(r.Unified, given.Unified)
	}
	r.SkipDevices = true
	return r, nil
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
