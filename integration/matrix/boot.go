package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/paddock-sandbox/paddock/integration/internal/guest"
	"github.com/paddock-sandbox/paddock/integration/matrix/internal/machine"
)

// boot runs a guest to its end, and returns what it printed.
func boot(ctx context.Context, m *machine.Machine, debian archive) (string, error) {
	g := guest.Guest{
		Name: m.Name, Arch: m.Arch, Kernel: debian.kernel(m.Suite), Disk: debian.disk(),
		Parameters: m.Boot, Args: []string{m.Name}, MemoryMiB: 1024,
	}
	if m.AppArmor {
		g.Args = append(g.Args, "apparmor")
	}
	printed, console, err := g.Boot(ctx)
	if err = errors.Join(err, verdict(printed)); err != nil {
		err = fmt.Errorf("%s: %w\nconsole:\n%s", m.Name, err, console)
	}
	return printed, err
}

// verdict needs the result line, since QEMU exits 0 after a kernel panic too.
func verdict(printed string) error {
	if !strings.HasSuffix("\n"+printed, "\n"+machine.Passed+"\n") {
		return fmt.Errorf("the output does not end with %q", machine.Passed)
	}
	return nil
}
