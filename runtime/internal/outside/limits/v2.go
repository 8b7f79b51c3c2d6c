package limits

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/policy"
)

// leafName is where a cgroup's own processes wait while it has sandboxes below
// it: v2 gives controllers only to the children of a cgroup without processes.
const leafName = "paddock-outside"

const delegate = "Start paddock in a delegated cgroup (systemd-run --user --scope -p Delegate=yes paddock ...), run it as root with a writable /sys/fs/cgroup"

var errNoScope = errors.New("asking systemd for a cgroup")

// withoutCgroup explains why paddock got no cgroup to work in.
func withoutCgroup(cause error) error {
	switch {
	case errors.Is(cause, errNoScope) && errors.Is(cause, fs.ErrNotExist):
		return withRemedy(cause, "Give the user a systemd session (loginctl enable-linger), set Delegate=yes in the unit that starts paddock")
	case errors.Is(cause, unix.EROFS):
		return withRemedy(cause, "In a container, make /sys/fs/cgroup writable, have the engine set the limit instead")
	}
	return withRemedy(cause, delegate)
}

func (g *Group) createV2(own map[string]place, name string, l policy.Limits, env []string) error {
	base, err := chooseBase(own, env)
	if err != nil {
		return withoutCgroup(err)
	}
	offered := words(base, "cgroup.controllers")
	for _, controller := range controllersFor(l) {
		if !slices.Contains(offered, controller) {
			return withRemedy(fmt.Errorf("cgroup %s has no %s controller", base, controller),
				"Have it delegated (with systemd, Delegate=cpu memory pids in user@.service)")
		}
	}
	if !isRoot(base) {
		// Without the lock, another launcher that is finishing could switch
		// the controllers off under this one.
		held, err := lock(base, patience)
		if err != nil {
			return err
		}
		defer held.Close()
		g.restore = func() error { return restore(base) }
		if err := moveAll(base, filepath.Join(base, leafName)); err != nil {
			return withoutCgroup(err)
		}
	}
	f, err := makeFolder(base, name)
	if err != nil {
		return withoutCgroup(err)
	}
	g.folders = []*folder{f}
	g.usage = func() Usage { return usageV2(f.path) }

	enabled := controllersFor(l)
	if slices.Contains(offered, "memory") {
		enabled = append(enabled, "memory") // for the report's figures
	}
	if err := write(base, "cgroup.subtree_control", "+"+strings.Join(enabled, " +")); err != nil {
		return withoutCgroup(err)
	}
	if err := set(f.path, settingsV2(l)...); err != nil || l.Memory == 0 {
		return err
	}
	if !has(f.path, "memory.swap.max") {
		return checkSwapless()
	}
	return set(f.path, setting{"memory.swap.max", "0"})
}

func settingsV2(l policy.Limits) (list []setting) {
	if l.Memory > 0 {
		list = append(list, setting{"memory.max", fmt.Sprint(l.Memory)})
	}
	if l.CPUs > 0 {
		quota, period := cpuQuota(l.CPUs)
		list = append(list, setting{"cpu.max", fmt.Sprintf("%d %d", quota, period)})
	}
	if l.Pids > 0 {
		list = append(list, setting{"pids.max", fmt.Sprint(l.Pids)})
	}
	return list
}

// chooseBase returns the cgroup to make the sandbox's in: the launcher's own,
// unless systemd runs that one, in which case systemd is asked for another.
func chooseBase(own map[string]place, env []string) (string, error) {
	current, mounted := own[unified]
	if !mounted {
		return "", errors.New("no cgroup file system is mounted")
	}
	base := current.path()
	if filepath.Base(base) == leafName {
		return filepath.Dir(base), nil
	}
	if isRoot(base) || isDelegated(base) || !systemdRuns() {
		return base, nil
	}
	inherited := ceilingsAt(current)
	if err := enterScope(env, inherited); err != nil {
		// A systemd before 251 does not mark what it has delegated.
		if len(words(base, "cgroup.procs")) == 1 && unix.Access(base, unix.W_OK) == nil {
			return base, nil
		}
		return "", fmt.Errorf("%w: %w", errNoScope, err)
	}
	own, err := findOwn()
	if err != nil {
		return "", err
	}
	if own[unified] == current {
		return "", errors.New("systemd did not move paddock into the new scope")
	}
	return own[unified].path(), inherited.keptBy(ceilingsAt(own[unified]))
}

// isRoot is true of the real root alone, which may hold processes and
// controllers at once. A cgroup namespace's root may not.
func isRoot(path string) bool { return !has(path, "cgroup.type") }

// moveAll moves every process of one cgroup to another, and the children that
// they fork meanwhile.
func moveAll(from, to string) error {
	if err := unix.Mkdir(to, 0o755); err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("making cgroup %s: %w", to, err)
	}
	err := retry(patience, unix.EBUSY, func() error {
		pids := words(from, "cgroup.procs")
		if len(pids) == 0 {
			return nil
		}
		for _, pid := range pids {
			if pid == "0" {
				return errors.New("one is in another pid namespace")
			}
			if err := write(to, "cgroup.procs", pid); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
		return unix.EBUSY
	})
	if err != nil {
		return fmt.Errorf("moving the processes of cgroup %s: %w", from, err)
	}
	return nil
}

// restore puts base back as it was, if no other cgroup is left below it.
func restore(base string) error {
	held, err := lock(base, patience)
	if err != nil {
		return err
	}
	defer held.Close()
	sweep(base)
	if !slices.Equal(children(base), []string{leafName}) {
		return nil
	}
	if enabled := words(base, "cgroup.subtree_control"); len(enabled) > 0 {
		if err := write(base, "cgroup.subtree_control", "-"+strings.Join(enabled, " -")); err != nil {
			return err
		}
	}
	leaf := filepath.Join(base, leafName)
	return retry(patience, unix.EBUSY, func() error {
		if err := moveAll(leaf, base); err != nil {
			return err
		}
		return unix.Rmdir(leaf)
	})
}

func usageV2(path string) Usage {
	return Usage{
		PeakMemory: figure(path, "memory.peak", ""),
		CPU:        time.Duration(figure(path, "cpu.stat", "usage_usec")) * time.Microsecond,
		OOMKilled:  figure(path, "memory.events", "oom_kill") > 0,
	}
}
