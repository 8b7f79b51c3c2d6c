package resources

import (
	"maps"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/opencontainers/cgroups"

	"github.com/paddock-sandbox/paddock/policy"
)

const (
	defaultPeriod = 100_000 // microseconds, as the kernel has it
	smallestQuota = 1000
)

// HostSwaps reports whether there is swap, into which a container could spill past a memory limit.
func HostSwaps() bool {
	swaps, _ := os.ReadFile("/proc/swaps")
	return strings.Count(string(swaps), "\n") > 1
}

// Lower brings r down to a policy's limits. It never raises anything. A kernel
// need not count swap, so a limit on that is added only if the host swaps.
func Lower(r *cgroups.Resources, limits policy.Limits, hostSwaps bool) {
	r.Unified = maps.Clone(r.Unified)
	if limits.Memory > 0 {
		r.Memory = lower(r.Memory, limits.Memory)
		r.MemoryReservation = min(r.MemoryReservation, r.Memory)
		if r.MemorySwap != 0 || hostSwaps { // counts memory and swap together
			r.MemorySwap = lower(r.MemorySwap, limits.Memory)
		}
		lowerUnified(r.Unified, "memory.max", func([]string) int64 { return limits.Memory })
		lowerUnified(r.Unified, "memory.swap.max", func([]string) int64 { return limits.Memory - r.Memory })
	}
	if limits.Pids > 0 {
		if current := r.PidsLimit; current == nil || *current < 0 || *current > limits.Pids {
			r.PidsLimit = &limits.Pids
		}
		lowerUnified(r.Unified, "pids.max", func([]string) int64 { return limits.Pids })
	}
	if limits.CPUs > 0 {
		quota := func(period float64) int64 { return max(smallestQuota, int64(limits.CPUs*period)) }
		if r.CpuPeriod == 0 {
			r.CpuPeriod = defaultPeriod
		}
		r.CpuQuota = lower(r.CpuQuota, quota(float64(r.CpuPeriod)))
		lowerUnified(r.Unified, "cpu.max", func(rest []string) int64 {
			if period, err := strconv.ParseFloat(strings.Join(rest, ""), 64); err == nil {
				return quota(period)
			}
			return quota(float64(r.CpuPeriod))
		})
	}
}

// lower treats zero and negative values as no limit.
func lower(current, ceiling int64) int64 {
	if current <= 0 {
		return ceiling
	}
	return min(current, ceiling)
}

// lowerUnified caps a raw cgroup v2 setting, which is written after the typed one and would undo it.
func lowerUnified(unified map[string]string, file string, ceiling func(otherFields []string) int64) {
	fields := strings.Fields(unified[file])
	if len(fields) == 0 {
		return
	}
	fields[0] = strconv.FormatInt(min(unifiedAmount(fields[0]), ceiling(fields[1:])), 10)
	unified[file] = strings.Join(fields, " ")
}

// unifiedAmount reads a number as the kernel does, such as 0 or 512M. Anything else, such as "max", is no limit.
func unifiedAmount(text string) int64 {
	shift := 0
	if unit := strings.IndexAny(text, "kKmMgGtTpP"); unit == len(text)-1 {
		shift = 10 * (1 + strings.Index("KMGTP", strings.ToUpper(text[unit:])))
		text = text[:unit]
	}
	amount, err := strconv.ParseInt(text, 0, 64)
	if err != nil || amount < 0 || amount > math.MaxInt64>>shift {
		return math.MaxInt64
	}
	return amount << shift
}
