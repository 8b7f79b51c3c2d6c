package mounts

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

func (r *Root) populateDev() error {
	if err := makeTmpfs("/dev", "mode=755"); err != nil {
		return err
	}
	// Read-only binds still pass writes to a device, but keep chmod off the host's node.
	for _, path := range wire.Devices() {
		if err := r.mount(wire.Mount{Kind: wire.Bind, Path: path, Source: path, Create: true}); err != nil {
			return err
		}
	}
	err := os.Mkdir("/dev/pts", 0o755)
	if err == nil {
		err = fail("mount devpts on", "/dev/pts",
			unix.Mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=620"))
	}
	return errors.Join(err,
		os.Symlink("pts/ptmx", "/dev/ptmx"),
		os.Symlink("/proc/self/fd", "/dev/fd"),
		os.Symlink("/proc/self/fd/0", "/dev/stdin"),
		os.Symlink("/proc/self/fd/1", "/dev/stdout"),
		os.Symlink("/proc/self/fd/2", "/dev/stderr"))
}

// nameTerminal gives ttyname(3) a name for the caller's terminal, which the fresh devpts lacks.
// It is a nicety, and a terminal that came from another namespace has no name here.
func (r *Root) nameTerminal(terminal string) {
	if terminal != "" {
		_ = r.bind(wire.Mount{Path: "/dev/console", Source: terminal, Create: true})
	}
}
