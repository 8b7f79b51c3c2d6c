package container

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/opencontainers/cgroups/manager"
	"github.com/opencontainers/runc/libcontainer"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

const killPatience = 10 * time.Second

// Delete removes a container, or what an interrupted create left of one.
func (r Runtime) Delete(id string, force bool) error {
	c, err := r.Load(id)
	if errors.Is(err, libcontainer.ErrNotExist) {
		switch removal := r.removeUnfinished(id); {
		case !errors.Is(removal, fs.ErrNotExist):
			return removal
		case force:
			return nil
		}
	}
	if err != nil {
		return err
	}
	status, err := c.status()
	if err != nil {
		return err
	}
	if !force && status != specs.StateStopped && status != specs.StateCreated {
		return fmt.Errorf("cannot delete container %q, which is %s; kill it first or use --force", id, status)
	}
	return c.destroy()
}

func (c *Container) destroy() error {
	if err := c.stop(); err != nil {
		return err
	}
	return c.inner.Destroy()
}

// stop kills the container and waits until its first process has gone.
func (c *Container) stop() error {
	deadline := time.Now().Add(killPatience)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		status, err := c.status()
		if err != nil || status == specs.StateStopped {
			return err
		}
		if status == statePaused && pause > time.Millisecond {
			_ = c.inner.Resume() // a cgroup can stay frozen with nothing in it to kill
		}
		err = c.Kill(unix.SIGKILL)
		if time.Now().After(deadline) {
			return errors.Join(fmt.Errorf("the container is still %s %v after SIGKILL", status, killPatience), err)
		}
		time.Sleep(pause)
	}
}

// reclaim frees an id that an interrupted create holds.
func (r Runtime) reclaim(id string) bool {
	// Without its record, the folder may be that of a create which has yet to lock it.
	if _, err := readRecord(filepath.Join(r.Root, id)); err != nil {
		return false
	}
	return r.removeUnfinished(id) == nil
}

// removeUnfinished clears up after a create that died before libcontainer saved any state.
func (r Runtime) removeUnfinished(id string) error {
	dir := filepath.Join(r.Root, id)
	held, err := lock(dir)
	if err != nil {
		return describe(id, err)
	}
	defer held.Close()
	if _, err := libcontainer.Load(r.Root, id); !errors.Is(err, libcontainer.ErrNotExist) {
		return describe(id, libcontainer.ErrExist)
	}
	rec, err := readRecord(dir)
	if err == nil {
		err = rec.removeCgroup()
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(dir)
}

// removeCgroup kills nothing: a half-made process ends by itself once its
// creator has gone, and the cgroup may since have been given to another container.
func (r *record) removeCgroup() error {
	cgroup, err := manager.NewWithPaths(r.Cgroup, r.CgroupPaths)
	if err != nil {
		return err
	}
	return cgroup.Destroy()
}
