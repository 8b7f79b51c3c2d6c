package terminal

import (
	"os/signal"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// An interactive shell does three things with its terminal: it waits until its process group is in the foreground,
// moves to a group of its own, and hands the terminal back when it exits. In a sandbox it cannot stop the launcher's
// group, nor name it from a pid namespace. So paddock does those things for it: AwaitForeground, wire.Spawn's
// Foreground, and Reclaim. Otherwise the shell would take the terminal from the background, and dash would exit 2.

func isBareShell(argv []string) bool {
	return slices.Contains([]string{"sh", "dash", "ash", "bash"}, filepath.Base(argv[0])) &&
		!slices.ContainsFunc(argv[1:], func(arg string) bool {
			return !slices.Contains([]string{"-i", "-l", "-il", "-li", "--login", "--norc", "--noprofile"}, arg)
		})
}

// IsInteractiveShell reports whether argv on these streams is a shell that will do job control.
func (s *Streams) IsInteractiveShell(argv []string) bool {
	return len(argv) > 0 && isBareShell(argv) && term.IsTerminal(wire.Descriptor(s.Files[0])) && term.IsTerminal(wire.Descriptor(s.Files[2]))
}

// AwaitForeground stops a background job until `fg`.
func (s *Streams) AwaitForeground() {
	// tcdrain has that effect and no other.
	_ = unix.IoctlSetInt(wire.Descriptor(s.Files[0]), unix.TCSBRK, 1)
}

// InForeground reports whether this process's group has the terminal on stdin.
func (s *Streams) InForeground() bool {
	return foreground(wire.Descriptor(s.Files[0])) == unix.Getpgrp()
}

// Controlling reports whether this process has a controlling terminal, and whether its group has the foreground there.
func Controlling() (exists, inForeground bool) {
	terminal, err := openTerminal()
	if err != nil {
		return false, false
	}
	defer unix.Close(terminal)
	return true, foreground(terminal) == unix.Getpgrp()
}

func openTerminal() (int, error) {
	return unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
}

func foreground(terminal int) int {
	group, _ := unix.IoctlGetInt(terminal, unix.TIOCGPGRP)
	return group
}

// Reclaim takes the terminal back from a shell inside, which cannot name our process group to return it.
func Reclaim() error {
	terminal, err := openTerminal()
	if err != nil {
		return nil //nolint:nilerr // It was hung up.
	}
	defer unix.Close(terminal)
	if group := foreground(terminal); group > 0 && unix.Kill(-group, 0) == unix.ESRCH {
		signal.Ignore(unix.SIGTTOU)
		defer signal.Reset(unix.SIGTTOU)
		_ = unix.IoctlSetPointerInt(terminal, unix.TIOCSPGRP, unix.Getpgrp())
	}
	return nil
}
