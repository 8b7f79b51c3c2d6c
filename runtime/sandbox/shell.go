package sandbox

import (
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/paddock-sandbox/paddock/runtime/internal/initproc"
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

// prepareShell takes the first two steps for a command that is an interactive shell.
func (s *Sandbox) prepareShell(spawn *wire.Spawn) {
	stdin, stderr := wire.Descriptor(s.streams.files[0]), wire.Descriptor(s.streams.files[2])
	if !s.cfg.RelaySignals || !isBareShell(spawn.Argv) || !term.IsTerminal(stdin) || !term.IsTerminal(stderr) {
		return
	}
	// tcdrain changes nothing, and stops a background job until `fg`.
	_ = unix.IoctlSetInt(stdin, unix.TCSBRK, 1)
	spawn.Foreground = s.init.namespaces.Has(initproc.PID) && foreground(stdin) == unix.Getpgrp()
}
