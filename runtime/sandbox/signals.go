package sandbox

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// catchSignals comes early, so that a signal during the launch cannot skip the clean-up.
func (s *Sandbox) catchSignals() {
	s.signals = make(chan os.Signal, 16)
	signal.Notify(s.signals, wire.RelayedSignals()...)
	// Stop waits for another thread once for each signal, and nothing here needs to wait for that.
	s.onRelease(func() error { go signal.Stop(s.signals); return nil })
	// Asked now, because a shell inside takes the terminal as soon as it starts.
	if terminal, err := openTerminal(); err == nil {
		defer unix.Close(terminal)
		if foreground(terminal) == unix.Getpgrp() {
			s.onRelease(reclaimTerminal)
		}
	}
}

// relaySignals stands in for the command until the sandbox ends.
func (s *Sandbox) relaySignals() {
	terminal, err := openTerminal()
	attended := err == nil
	if attended {
		defer unix.Close(terminal)
	}
	var suspended <-chan struct{}
	if s.main != nil {
		suspended = s.main.Suspended
	}
	for asked := false; ; {
		select {
		case received := <-s.signals:
			number, _ := received.(syscall.Signal)
			asked = number == unix.SIGTSTP || asked && number != unix.SIGCONT
			if s.main != nil {
				_ = s.main.Signal(wire.Signal{Number: number, Relayed: true})
			} else if number == unix.SIGINT || number == unix.SIGTERM || number == unix.SIGHUP {
				s.terminate(stopGrace)
			}
		case <-suspended:
			// The shell must see its job stop. With nobody to type `fg`, the launcher has to keep running.
			if asked || attended && (s.shell || foreground(terminal) == unix.Getpgrp()) {
				_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
			}
		case <-s.client.Ended():
			return
		}
	}
}

func openTerminal() (int, error) {
	return unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
}

func foreground(terminal int) int {
	group, _ := unix.IoctlGetInt(terminal, unix.TIOCGPGRP)
	return group
}

// reclaimTerminal takes the terminal back from a shell inside, which cannot name our process group to return it.
func reclaimTerminal() error {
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
