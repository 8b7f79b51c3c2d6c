package limits

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/moby/sys/mountinfo"

	"github.com/paddock-sandbox/paddock/policy"
)

func TestNoLimitsNeedNoCgroup(t *testing.T) {
	g, err := Create("x", policy.Limits{Timeout: time.Minute}, nil)
	if g != nil || err != nil || g.Files() != nil || g.Usage() != (Usage{}) || g.Remove() != nil {
		t.Fatalf("got %v, %v", g, err)
	}
}

func TestLocate(t *testing.T) {
	mounts := []*mountinfo.Info{
		{FSType: "cgroup", VFSOptions: "rw,cpu,cpuacct", Root: "/", Mountpoint: "/sys/fs/cgroup/cpu,cpuacct"},
		{FSType: "cgroup", VFSOptions: "rw,memory", Root: "/docker/a", Mountpoint: "/sys/fs/cgroup/memory"},
		{FSType: "cgroup", VFSOptions: "rw,pids", Root: "/docker/a", Mountpoint: "/sys/fs/cgroup/pids"},
		{FSType: "cgroup2", Root: "/", Mountpoint: "/sys/fs/cgroup/unified"},
		{FSType: "cgroup2", Root: "/", Mountpoint: "/run/elsewhere"},
	}
	got := locate("4:cpu,cpuacct:/job\n3:memory:/docker/a\n2:pids:/docker/ab\n1:freezer:/\n0::/a:b\n", mounts)
	want := map[string]place{
		"cpu":     {"/sys/fs/cgroup/cpu,cpuacct", "/job"},
		"cpuacct": {"/sys/fs/cgroup/cpu,cpuacct", "/job"},
		"memory":  {"/sys/fs/cgroup/memory", "/"},
		unified:   {"/sys/fs/cgroup/unified", "/a:b"},
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	if got := locate("0::/../outside\n", mounts); len(got) != 0 {
		t.Errorf("a cgroup outside the namespace: %v", got)
	}
}

func TestCPUQuotaIsOneTheKernelTakes(t *testing.T) {
	for _, cpus := range []float64{0.001, 0.009, 0.01, 0.29, 2, 512} {
		if quota, period := cpuQuota(cpus); quota < 1000 || float64(quota)/float64(period) != cpus {
			t.Errorf("%v CPUs: %d per %d", cpus, quota, period)
		}
	}
}

func TestSweepTakesOnlyAbandonedFolders(t *testing.T) {
	parent := t.TempDir()
	if err := os.Mkdir(filepath.Join(parent, "other"), 0o755); err != nil {
		t.Fatal(err)
	}
	create := func(name string) *folder {
		f, err := makeFolder(parent, name)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { f.lock.Close() })
		return f
	}
	live := create("../live\n" + strings.Repeat("x", 300))
	create("killed").lock.Close()
	next := create("next")
	want := []string{"other", filepath.Base(live.path), filepath.Base(next.path)}
	if got := children(parent); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAScopeMustKeepTheLimitsThatItsProcessLeaves(t *testing.T) {
	root := t.TempDir()
	for file, content := range map[string]string{
		"slice/memory.max": "4096", "slice/cpu.max": "25000 50000", "slice/pids.max": "90",
		"slice/unit/memory.max": "8192", "slice/unit/cpu.max": "max 100000", "slice/unit/pids.max": "30",
		"slice/unit/memory.high": "max", "slice/unit/memory.swap.max": "0",
	} {
		path := filepath.Join(root, file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content+"\n"), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	unit, slice := ceilingsAt(place{root, "/slice/unit"}), ceilingsAt(place{root, "/slice"})
	if want := (ceilings{"MemoryMax": 4096, "MemorySwapMax": 0, "CPUQuotaPerSecUSec": 500_000, "TasksMax": 30}); !maps.Equal(unit, want) {
		t.Errorf("got %v, want %v", unit, want)
	}
	if err := slice.keptBy(unit); err != nil {
		t.Error(err)
	}
	if unit.keptBy(slice) == nil || (ceilings{"TasksMax": 30}).keptBy(slice) == nil {
		t.Error("a missing or higher limit passes")
	}
}
