package container

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"
	"time"

	"github.com/opencontainers/runc/libcontainer"
	"github.com/opencontainers/runc/libcontainer/utils"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/resources"
)

const statePaused specs.ContainerState = "paused"

// State is the specification's state, with the further fields that engines read.
type State struct {
	Version     string               `json:"ociVersion"`
	ID          string               `json:"id"`
	Pid         int                  `json:"pid"`
	Status      specs.ContainerState `json:"status"`
	Bundle      string               `json:"bundle"`
	Rootfs      string               `json:"rootfs"`
	Created     time.Time            `json:"created"`
	Annotations map[string]string    `json:"annotations,omitempty"`
	Owner       string               `json:"owner"`
}

func (c *Container) status() (specs.ContainerState, error) {
	status, err := c.inner.Status()
	if status == libcontainer.Running && c.gateIsShut() {
		return specs.StateCreated, err
	}
	return specs.ContainerState(status.String()), err
}

// State describes the container as it is now.
func (c *Container) State() (State, error) {
	status, err := c.status()
	if err != nil {
		return State{}, err
	}
	inner, err := c.inner.State()
	if err != nil {
		return State{}, err
	}
	state := State{Version: specs.Version, ID: inner.ID, Status: status, Rootfs: inner.Config.Rootfs, Created: inner.Created, Owner: owner(c.dir)}
	state.Bundle, state.Annotations = utils.Annotations(inner.Config.Labels)
	if status != specs.StateStopped {
		state.Pid = inner.InitProcessPid
	}
	return state, nil
}

func owner(dir string) string {
	info, err := os.Stat(dir)
	if err != nil {
		return ""
	}
	uid := strconv.Itoa(int(info.Sys().(*syscall.Stat_t).Uid))
	if account, err := user.LookupId(uid); err == nil {
		return account.Username
	}
	return "#" + uid
}

// Start lets a created container run its process.
func (c *Container) Start() error {
	status, err := c.status()
	if err != nil {
		return err
	}
	if status != specs.StateCreated {
		return fmt.Errorf("cannot start a container that is %s", status)
	}
	if err := c.runStartContainer(); err != nil {
		return errors.Join(err, c.stop())
	}
	release := c.inner.Exec
	if c.record.Fenced {
		release = c.openGate
	}
	if err := release(); err != nil {
		return err
	}
	if err := c.runPoststart(); err != nil {
		return errors.Join(err, c.stop())
	}
	return nil
}

// Pause freezes the container's processes.
func (c *Container) Pause() error { return c.inner.Pause() }

// Resume thaws them.
func (c *Container) Resume() error { return c.inner.Resume() }

// Update changes the limits that change names, up to those of the policy.
func (c *Container) Update(change *specs.LinuxResources) error {
	config := c.inner.Config()
	merged, err := resources.Merge(*config.Cgroups.Resources, change)
	if err != nil {
		return err
	}
	resources.Lower(merged, c.record.Limits, resources.HostSwaps())
	// A copy, so that libcontainer still has the old limits to go back to.
	config.Cgroups = new(*config.Cgroups)
	config.Cgroups.Resources = merged
	return c.inner.Set(config)
}
