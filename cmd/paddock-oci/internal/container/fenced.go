package container

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/fence"
)

// Under a policy, create already runs paddock in the container, so that a policy
// which cannot be enforced fails create. The command then waits behind a gate:
// a FIFO whose presence means "created", and to which start writes a byte.
const (
	gateName     = "start.fifo"
	endpointName = "control.sock"
)

// findFence gives the container's policy, or nil, and prepares the bundle for it.
func (r Runtime) findFence(id string, spec *specs.Spec) (*fence.Fence, error) {
	if fence.IsPause(id, spec.Annotations) {
		return nil, nil
	}
	if r.PolicyFile == "" {
		if err := fence.CheckClass(os.Args[0]); err != nil {
			return nil, err
		}
	}
	files := fence.OperatorFiles(os.Args[0], unprivileged())
	operator, err := fence.ReadOperator(r.PolicyFile, files)
	if err != nil {
		return nil, err
	}
	f, err := fence.New(operator, spec.Annotations, spec.Process.Env)
	if f == nil {
		return nil, err
	}
	program, err := fence.FindProgram()
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if f.Steward, err = fence.NewSteward(program, id, spec); err != nil {
		return nil, err
	}
	f.Protect(spec, append(files, fence.SystemDir, r.Root, f.Steward.StateDir(), program, self, cmp.Or(r.PolicyFile, self)))
	return f, fence.Furnish(spec, program)
}

func (c *Container) startFenced(first *process, f *fence.Fence) error {
	gatePath := filepath.Join(c.dir, gateName)
	if err := unix.Mkfifo(gatePath, 0o600); err != nil {
		return fmt.Errorf("making %s: %w", gatePath, err)
	}
	// Being a writer too, paddock waits for a byte and never sees an end of file.
	gate, err := os.OpenFile(gatePath, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	listener, err := c.endpoint(func(fd int, address *unix.SockaddrUnix) error {
		return errors.Join(unix.Bind(fd, address), os.Chmod(address.Name, 0o600), unix.Listen(fd, unix.SOMAXCONN))
	})
	if err != nil {
		return err
	}
	steward, err := f.Steward.Start()
	if err != nil {
		return err
	}
	handover, err := f.WrapFirst(first.Process, listener, gate, steward)
	if err != nil {
		return err
	}
	if err := first.start(c.inner); err != nil {
		return err
	}
	if err := c.inner.Exec(); err != nil {
		return err
	}
	return handover.Complete()
}

func (c *Container) joinFenced(p *process, user specs.User) error {
	// One broker acts for the whole sandbox, as one user.
	if own := c.record.Process.User; user.UID != own.UID || user.GID != own.GID {
		return fmt.Errorf("under a policy, exec runs as the container's own user (%d:%d), not as %d:%d", own.UID, own.GID, user.UID, user.GID)
	}
	conn, err := c.endpoint(func(fd int, address *unix.SockaddrUnix) error { return unix.Connect(fd, address) })
	if err != nil {
		return err
	}
	handover, err := fence.WrapExec(p.Process, conn)
	if err != nil {
		return err
	}
	if err := p.start(c.inner); err != nil {
		return err
	}
	return handover.Complete()
}

// endpoint makes a socket and lets attach bind or connect it. The address goes
// through a descriptor, because an engine's state folder is too long for a socket's.
func (c *Container) endpoint(attach func(fd int, address *unix.SockaddrUnix) error) (*os.File, error) {
	dir, err := os.Open(c.dir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	if err := attach(fd, &unix.SockaddrUnix{Name: fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), endpointName)}); err != nil {
		unix.Close(fd)
		return nil, fmt.Errorf("%s: %w", filepath.Join(c.dir, endpointName), err)
	}
	return os.NewFile(uintptr(fd), endpointName), nil
}

func (c *Container) gateIsShut() bool {
	_, err := os.Lstat(filepath.Join(c.dir, gateName))
	return err == nil
}

func (c *Container) openGate() error {
	path := filepath.Join(c.dir, gateName)
	gate, err := os.OpenFile(path, os.O_WRONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return fmt.Errorf("the container's process has ended or been started: %w", err)
	}
	defer gate.Close()
	if err := os.Remove(path); err != nil {
		return err
	}
	_, err = gate.Write([]byte{1})
	return err
}
