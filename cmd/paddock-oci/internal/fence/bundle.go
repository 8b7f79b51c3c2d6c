package fence

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// Furnish mounts the host's paddock program into a bundle. The mounts come last, so that none covers them.
func Furnish(spec *specs.Spec, program string) error {
	if err := checkBundle(spec); err != nil {
		return fmt.Errorf("the policy cannot be enforced: %w", err)
	}
	dropEngineInit(spec)
	owner := "uid=" + strconv.Itoa(int(spec.Process.User.UID))
	spec.Mounts = append(spec.Mounts,
		specs.Mount{Type: "tmpfs", Source: "tmpfs", Destination: ownDir, Options: []string{"nosuid", "nodev", "mode=755", "size=256m", owner}},
		specs.Mount{Type: "bind", Source: program, Destination: ownProgram, Options: []string{"bind", "ro", "nosuid", "nodev"}},
	)
	return nil
}

// dropEngineInit takes out what an engine's --init puts before the command. paddock's
// own init does that work, and an agent is recognised only as the command itself.
func dropEngineInit(spec *specs.Spec) {
	args := spec.Process.Args
	if len(args) < 3 || args[1] != "--" || !slices.Contains([]string{"/sbin/docker-init", "/run/podman-init"}, args[0]) {
		return
	}
	if slices.ContainsFunc(spec.Mounts, func(m specs.Mount) bool { return m.Destination == args[0] }) {
		spec.Process.Args = args[2:]
	}
}

func checkBundle(spec *specs.Spec) error {
	if !slices.Contains(spec.Linux.Namespaces, specs.LinuxNamespace{Type: specs.MountNamespace}) {
		return errors.New("the container needs a mount namespace of its own")
	}
	// Otherwise the image's own files would pose as what the kernel says about processes.
	if !slices.ContainsFunc(spec.Mounts, func(m specs.Mount) bool { return filepath.Join("/", m.Destination) == "/proc" && m.Type == "proc" }) {
		return errors.New("the container needs a proc file system at /proc")
	}
	// A link would put the mounts where the sandbox might move them.
	info, err := os.Lstat(filepath.Join(spec.Root.Path, ownDir))
	if err == nil && !info.IsDir() {
		return fmt.Errorf("the image has a file or link at %s, where paddock is mounted; remove it from the image", ownDir)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
