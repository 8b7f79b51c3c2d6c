// Package limits holds a sandbox's commands to its memory, CPU and process
// limits, in cgroups made below the launcher's own.
//
// Init stays outside them. It is a Go program, which dies when it cannot start
// a thread, and it has to outlive a command that uses everything up.
package limits

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
)

// Usage is what the commands have used so far. A figure that the kernel does
// not keep is zero.
type Usage struct {
	PeakMemory int64
	CPU        time.Duration
	OOMKilled  bool
}

// Group is one sandbox's cgroups. A nil Group limits nothing.
type Group struct {
	folders []*folder  // one a hierarchy
	entries []*os.File // their cgroup.procs
	usage   func() Usage
	restore func() error // undoes what making room for the group took
}

// Create makes the cgroups for l, or returns nil if l needs none. Call it
// before starting init: on cgroup v2 the caller may move to another cgroup.
func Create(name string, l policy.Limits, env []string) (*Group, error) {
	wanted := controllersFor(l)
	if len(wanted) == 0 {
		return nil, nil
	}
	g := &Group{}
	err := g.create(name, l, env)
	if err != nil {
		_ = g.Remove()
		return nil, fmt.Errorf("cannot enforce the limits (%s): %w", strings.Join(wanted, ", "), err)
	}
	return g, nil
}

func (g *Group) create(name string, l policy.Limits, env []string) error {
	own, err := findOwn()
	if err != nil {
		return err
	}
	if _, v1 := own[controllersFor(l)[0]]; v1 {
		err = g.createV1(own, name, l)
	} else {
		err = g.createV2(own, name, l, env)
	}
	if err != nil {
		return err
	}
	for _, f := range g.folders {
		entry, err := os.OpenFile(filepath.Join(f.path, "cgroup.procs"), os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		g.entries = append(g.entries, entry)
	}
	return nil
}

// Files returns the files by which Enter joins the group.
func (g *Group) Files() []*os.File {
	if g == nil {
		return nil
	}
	return g.entries
}

// Usage must be read before Remove.
func (g *Group) Usage() Usage {
	if g == nil {
		return Usage{}
	}
	return g.usage()
}

// Remove deletes the cgroups, once the sandbox's processes have been killed.
func (g *Group) Remove() error {
	if g == nil {
		return nil
	}
	var errs []error
	for _, entry := range g.entries {
		entry.Close()
	}
	for _, f := range g.folders {
		errs = append(errs, f.remove())
	}
	if g.restore != nil {
		errs = append(errs, g.restore())
	}
	g.entries, g.folders, g.restore = nil, nil, nil
	return errors.Join(errs...)
}

func controllersFor(l policy.Limits) []string {
	var names []string
	if l.Memory > 0 {
		names = append(names, "memory")
	}
	if l.CPUs > 0 {
		names = append(names, "cpu")
	}
	if l.Pids > 0 {
		names = append(names, "pids")
	}
	return names
}

// cpuQuota returns microseconds of CPU time and the period that they are for.
// The kernel takes no quota under 1 ms, so tiny shares get the longest period.
func cpuQuota(cpus float64) (quota int64, period uint64) {
	period = 100_000
	if cpus < 0.01 {
		period = 1_000_000
	}
	return int64(math.Round(cpus * float64(period))), period
}

// withRemedy puts what the user can do on a line of its own.
func withRemedy(cause error, remedy string) error {
	return fmt.Errorf("%w.\n  %s, or take the limit out of the policy", cause, remedy)
}

// checkSwapless is for kernels that do not count swap: there a memory limit
// holds only if there is no swap to spill into.
func checkSwapless() error {
	swaps, _ := os.ReadFile("/proc/swaps")
	if strings.Count(string(swaps), "\n") <= 1 {
		return nil
	}
	return withRemedy(errors.New("this kernel does not count swap, which would let the command pass the limit"),
		"Boot with swapaccount=1, switch swap off")
}
