// Package container is the OCI lifecycle, on libcontainer.
package container

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/moby/sys/userns"
	"github.com/opencontainers/cgroups/systemd"
	"github.com/opencontainers/runc/libcontainer"
	"github.com/sirupsen/logrus"
)

// Runtime is one folder of containers, and the settings that they share.
type Runtime struct {
	Root          string
	SystemdCgroup bool
	Rootless      string // "true", "false" or "auto"
	PolicyFile    string // the operator's, if not in one of the usual places
}

// Container is a container that has been created.
type Container struct {
	inner  *libcontainer.Container
	dir    string
	record *record
}

// DefaultRoot is where state is kept unless the engine says otherwise.
func DefaultRoot() string {
	if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" && unprivileged() {
		return filepath.Join(dir, "paddock-oci")
	}
	return "/run/paddock-oci"
}

// unprivileged is also true for root of a user namespace, as under rootless podman.
func unprivileged() bool { return os.Geteuid() != 0 || userns.RunningInUserNS() }

// rootlessCgroups says whether a container with no limits may run when its cgroup
// cannot be made, and whether systemd means the user's instance and not the system's.
func (r Runtime) rootlessCgroups() (bool, error) {
	if r.Rootless == "auto" {
		return unprivileged() && (!r.SystemdCgroup || usersSystemd(os.Geteuid(), systemd.DetectUID)), nil
	}
	rootless, err := strconv.ParseBool(r.Rootless)
	if err != nil {
		return false, fmt.Errorf("--rootless is %q; use true, false or auto", r.Rootless)
	}
	return rootless, nil
}

// usersSystemd tells a rootless engine from a nested system, though both may be root of a user namespace.
func usersSystemd(euid int, busOwner func() (int, error)) bool {
	if euid != 0 {
		return true
	}
	owner, err := busOwner()
	return err == nil && owner != 0
}

// Load finds a container by its id.
func (r Runtime) Load(id string) (*Container, error) {
	inner, err := libcontainer.Load(r.Root, id)
	if err != nil {
		return nil, describe(id, err)
	}
	c := &Container{inner: inner, dir: filepath.Join(r.Root, id)}
	if c.record, err = readRecord(c.dir); err != nil {
		return nil, describe(id, err)
	}
	return c, nil
}

// describe keeps libcontainer's words, by which engines recognise an error.
func describe(id string, err error) error {
	switch {
	case errors.Is(err, libcontainer.ErrInvalidID):
		return fmt.Errorf("%q: %w; use letters, digits and _+-. only", id, err)
	case errors.Is(err, libcontainer.ErrExist):
		return fmt.Errorf("%q: %w; delete it or choose another id", id, err)
	}
	return fmt.Errorf("%q: %w", id, err)
}

// List gives the state of every container, by id.
func (r Runtime) List() ([]State, error) {
	entries, err := os.ReadDir(r.Root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	states := []State{}
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		var state State
		c, err := r.Load(entry.Name())
		if err == nil {
			state, err = c.State()
		}
		if err == nil {
			states = append(states, state)
		} else if !errors.Is(err, libcontainer.ErrNotExist) { // being created or deleted
			logrus.Warn(err)
		}
	}
	return states, nil
}
