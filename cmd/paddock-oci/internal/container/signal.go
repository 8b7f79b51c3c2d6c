package container

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/runc/libcontainer"
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/fence"
)

const lastSignal = 64

// ParseSignal reads "9", "KILL" or "SIGKILL", in any case.
func ParseSignal(text string) (unix.Signal, error) {
	if number, err := strconv.Atoi(text); err == nil && number >= 0 && number <= lastSignal {
		return unix.Signal(number), nil
	}
	if signal := unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(text), "SIG")); signal != 0 {
		return signal, nil
	}
	return 0, fmt.Errorf("unknown signal %q; use a name such as TERM, or a number up to %d", text, lastSignal)
}

// Kill signals the container's first process.
func (c *Container) Kill(signal unix.Signal) error { return c.inner.Signal(signal) }

// KillAll signals every process of the container. That there are none is no error.
func (c *Container) KillAll(signal unix.Signal) error {
	state, err := c.inner.State()
	if err != nil {
		return err
	}
	// A rootless container may have no cgroup to list; its first process is still known.
	pids, _ := c.inner.Processes()
	pids = slices.DeleteFunc(pids, func(pid int) bool { return pid <= 0 || pid == state.InitProcessPid })
	// paddock's processes pass on what they can catch, so the commands would get it twice.
	relayed := c.record.Fenced && signal != unix.SIGKILL && signal != unix.SIGSTOP && signal != unix.SIGCONT
	if relayed {
		pids = slices.DeleteFunc(pids, fence.IsPaddock)
	}
	if !relayed || len(pids) == 0 {
		if err := c.Kill(signal); err != nil && !errors.Is(err, libcontainer.ErrNotRunning) {
			return err
		}
	}
	for _, pid := range pids {
		if err := unix.Kill(pid, signal); err != nil && !errors.Is(err, unix.ESRCH) {
			return fmt.Errorf("signalling process %d: %w", pid, err)
		}
	}
	return nil
}
