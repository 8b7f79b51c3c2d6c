package limits

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
)

// ceilings are the v2 limits that bind a process, by the name of systemd's property.
// One that is absent is no limit.
type ceilings map[string]uint64

// ceilingsAt takes the lowest of each limit, from a cgroup up to its hierarchy's root.
func ceilingsAt(p place) ceilings {
	found := ceilings{}
	for below := p.below; ; below = filepath.Dir(below) {
		for file, property := range map[string]string{
			"memory.max": "MemoryMax", "memory.high": "MemoryHigh", "memory.swap.max": "MemorySwapMax",
			"pids.max": "TasksMax", "cpu.max": "CPUQuotaPerSecUSec",
		} {
			value, limited := parseCeiling(words(filepath.Join(p.mountpoint, below), file))
			if lowest, known := found[property]; limited && (!known || value < lowest) {
				found[property] = value
			}
		}
		if below == filepath.Dir(below) {
			return found
		}
	}
}

// parseCeiling reads an amount, or a quota and its period as microseconds a second.
func parseCeiling(fields []string) (value uint64, limited bool) {
	if len(fields) == 0 {
		return 0, false
	}
	value, err := strconv.ParseUint(fields[0], 10, 64)
	if period, _ := strconv.ParseUint(fields[len(fields)-1], 10, 64); len(fields) == 2 && period > 0 {
		value = value * 1_000_000 / period
	}
	return value, err == nil
}

// keptBy fails if other is looser in any limit.
func (c ceilings) keptBy(other ceilings) error {
	for _, property := range slices.Sorted(maps.Keys(c)) {
		if value, limited := other[property]; !limited || value > c[property] {
			return fmt.Errorf("paddock was started under a %s of %d, which systemd did not apply to its new scope", property, c[property])
		}
	}
	return nil
}
