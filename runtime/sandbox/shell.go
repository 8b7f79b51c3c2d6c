package sandbox

import (
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// An interactive shell waits until its process group has the terminal, makes a group of its own, and
// hands the terminal back at its exit. In a sandbox it can neither stop the launcher's group nor, in
// a pid namespace, name it: it would take the terminal from the background, and dash would exit 2.

func isBareShell(argv []string) bool {
	return slices.Contains([]string{"sh", "dash", "ash", "bash"}, filepath.Base(argv[0])) &&
		!slices.ContainsFunc(argv[1:], func(arg string) bool {
			return !slices.Contains([]string{"-i", "-l", "-il", "-li", "--login", "--norc", "--noprofile"}, arg)
		})
}

func (s *Sandbox) isInteractiveShell(cfg Config) bool {
	return cfg.RelaySignals && len(cfg.Command) > 0 && isBareShell(cfg.Command) &&
		term.IsTerminal(wire.Descriptor(s.streams.files[0])) && term.IsTerminal(wire.Descriptor(s.streams.files[2]))
}

// awaitTerminal takes the first step before the launch does anything, so that a job which waits holds nothing,
// and catchSignals sees who has the terminal.
func (s *Sandbox) awaitTerminal() {
	// tcdrain changes nothing, and stops a background job until `fg`.
	_ = unix.IoctlSetInt(wire.Descriptor(s.streams.files[0]), unix.TCSBRK, 1)
}

// shellNeedsGroup reports whether init must take the second step.
func (s *Sandbox) shellNeedsGroup() bool {
	return s.shell && s.init.namespaces.Has(wire.PIDNamespace) && foreground(wire.Descriptor(s.streams.files[0])) == unix.Getpgrp()
}
