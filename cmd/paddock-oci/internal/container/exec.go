package container

import (
	"fmt"

	"github.com/opencontainers/runc/libcontainer"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/bundle"
)

// ExecOptions are the flags of exec.
type ExecOptions struct {
	Attach
	Process      bundle.ProcessRequest
	IgnorePaused bool
}

// Exec runs another process in the container. Unless detached, it gives the exit status.
func (c *Container) Exec(o ExecOptions) (int, error) {
	switch status, err := c.status(); {
	case err != nil:
		return 0, err
	case status == specs.StateStopped:
		return 0, fmt.Errorf("cannot exec in a stopped container: %w", libcontainer.ErrNotRunning)
	case status == statePaused && !o.IgnorePaused:
		return 0, fmt.Errorf("%w; resume it first", libcontainer.ErrPaused)
	}
	spec, err := o.Process.Process(c.record.Process)
	if err != nil {
		return 0, err
	}
	p, err := newProcess(spec, new(c.inner.Config()), o.Attach)
	if err != nil {
		return 0, err
	}
	defer p.streams.Close()
	if c.record.Fenced {
		err = c.joinFenced(p, spec.User)
	} else {
		err = p.start(c.inner)
	}
	if err == nil {
		err = p.writePid()
	}
	if err != nil {
		_ = p.Signal(unix.SIGKILL) // if it got as far as existing
		return 0, err
	}
	if o.Detach {
		return 0, nil
	}
	return p.wait()
}
