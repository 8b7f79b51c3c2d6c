//go:build cgo

package resources

import (
	"reflect"
	"testing"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/runtime-spec/specs-go"
	"github.com/spf13/pflag"

	"github.com/paddock-sandbox/paddock/policy"
)

func TestLowerNeverRaises(t *testing.T) {
	limits := policy.Limits{Memory: 1000, CPUs: 2, Pids: 50}
	for name, c := range map[string]struct{ given, want cgroups.Resources }{
		"unset": {want: cgroups.Resources{Memory: 1000, CpuQuota: 200_000, CpuPeriod: 100_000, PidsLimit: new(int64(50))}},
		"lower already": {
			cgroups.Resources{Memory: 10, MemorySwap: 20, CpuQuota: 5000, CpuPeriod: 10_000, PidsLimit: new(int64(5))},
			cgroups.Resources{Memory: 10, MemorySwap: 20, CpuQuota: 5000, CpuPeriod: 10_000, PidsLimit: new(int64(5))},
		},
		"zero is a limit": {
			cgroups.Resources{Memory: 10, PidsLimit: new(int64(0)), Unified: map[string]string{"memory.swap.max": "0", "pids.max": "0"}},
			cgroups.Resources{Memory: 10, CpuQuota: 200_000, CpuPeriod: 100_000, PidsLimit: new(int64(0)), Unified: map[string]string{"memory.swap.max": "0", "pids.max": "0"}},
		},
		"unlimited": {
			cgroups.Resources{Memory: -1, MemorySwap: -1, CpuQuota: -1, CpuPeriod: 10_000, PidsLimit: new(int64(-1)),
				Unified: map[string]string{"memory.max": "max", "pids.max": "7", "cpu.max": "max 50000"}},
			cgroups.Resources{Memory: 1000, MemorySwap: 1000, CpuQuota: 20_000, CpuPeriod: 10_000, PidsLimit: new(int64(50)),
				Unified: map[string]string{"memory.max": "1000", "pids.max": "7", "cpu.max": "100000 50000"}},
		},
	} {
		if Lower(&c.given, limits, false); !reflect.DeepEqual(c.given, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, c.given, c.want)
		}
	}
}

func TestLowerReadsUnits(t *testing.T) {
	for given, want := range map[string]string{"512M": "536870912", "4k": "4096", "0x400": "1024", "2G": "1073741824", "99999999P": "1073741824", "M": "1073741824"} {
		r := cgroups.Resources{Unified: map[string]string{"memory.max": given}}
		if Lower(&r, policy.Limits{Memory: 1 << 30}, false); r.Unified["memory.max"] != want {
			t.Errorf("%s became %s, want %s", given, r.Unified["memory.max"], want)
		}
	}
}

func TestSwapIsNoWayPastTheMemoryLimit(t *testing.T) {
	r := cgroups.Resources{Unified: map[string]string{"memory.swap.max": "max"}}
	if Lower(&r, policy.Limits{Memory: 1000}, true); r.MemorySwap != 1000 || r.Unified["memory.swap.max"] != "0" {
		t.Errorf("got %+v", r)
	}
}

func TestNothingEarlierUndoesAnUpdate(t *testing.T) {
	memory := func(limit int64) specs.LinuxResources {
		return specs.LinuxResources{Memory: &specs.LinuxMemory{Limit: &limit}}
	}
	for name, c := range map[string]struct {
		current cgroups.Resources
		change  specs.LinuxResources
		want    cgroups.Resources
	}{
		"no memory limit lifts swap's": {cgroups.Resources{Memory: 10, MemorySwap: 20}, memory(-1), cgroups.Resources{Memory: -1, MemorySwap: -1}},
		"a raw setting gives way": {
			cgroups.Resources{Unified: map[string]string{"memory.max": "max", "pids.max": "7"}}, memory(10),
			cgroups.Resources{Memory: 10, Unified: map[string]string{"pids.max": "7"}},
		},
		"the last raw setting": {
			cgroups.Resources{Unified: map[string]string{"pids.max": "max"}}, specs.LinuxResources{Pids: &specs.LinuxPids{Limit: new(int64(7))}},
			cgroups.Resources{PidsLimit: new(int64(7))},
		},
	} {
		c.want.SkipDevices = true
		if got, err := Merge(c.current, &c.change); err != nil || !reflect.DeepEqual(*got, c.want) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
	}
}

func TestMergeKeepsWhatIsNotNamed(t *testing.T) {
	var request Request
	flags := pflag.NewFlagSet("update", pflag.ContinueOnError)
	request.AddFlags(flags)
	if err := flags.Parse([]string{"--memory", "2k", "--cpu-quota=-1"}); err != nil {
		t.Fatal(err)
	}
	change, err := request.Change()
	if err != nil {
		t.Fatal(err)
	}
	got, err := Merge(cgroups.Resources{Memory: 1, CpuQuota: 5, CpuPeriod: 9}, change)
	if want := (&cgroups.Resources{Memory: 2048, CpuQuota: -1, CpuPeriod: 9, SkipDevices: true}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	if flags.Set("blkio-weight", "70000") == nil {
		t.Error("a weight past 16 bits was accepted")
	}
}
