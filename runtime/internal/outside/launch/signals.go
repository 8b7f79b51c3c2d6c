package launch

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/instruct"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/terminal"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

func (r *Run) openStreams(context.Context) (err error) {
	cfg := r.draft.Site.Config
	r.streams, err = terminal.Open(cfg.Stdin, cfg.Stdout, cfg.Stderr)
	return err
}

// awaitForeground keeps an interactive shell that was started in the background from taking the terminal.
func (r *Run) awaitForeground(context.Context) error {
	cfg := r.draft.Site.Config
	if r.shell = cfg.RelaySignals && r.streams.IsInteractiveShell(cfg.Command); r.shell {
		r.streams.AwaitForeground()
	}
	return nil
}

// catchSignals comes early, so that a signal during the launch cannot skip the clean-up.
func (r *Run) catchSignals(context.Context) error {
	if !r.draft.Site.Config.RelaySignals {
		return nil
	}
	r.signals = make(chan os.Signal, 16)
	signal.Notify(r.signals, wire.RelayedSignals()...)
	// signal.Stop is slow, as it waits for another thread once for each signal. Nothing depends on it.
	r.onRelease(func() error { go signal.Stop(r.signals); return nil })
	// Asked now, because a shell inside takes the terminal as soon as it starts.
	if _, inForeground := terminal.Controlling(); inForeground {
		r.onRelease(terminal.Reclaim)
	}
	return nil
}

// relaySignals stands in for the command until the sandbox ends.
func (r *Run) relaySignals() {
	var suspended <-chan struct{}
	if r.main != nil {
		suspended = r.main.Suspended
	}
	for asked := false; ; {
		select {
		case received := <-r.signals:
			number, _ := received.(syscall.Signal)
			asked = number == unix.SIGTSTP || asked && number != unix.SIGCONT
			if r.main != nil {
				_ = r.main.Signal(wire.Signal{Number: number, Relayed: true})
			} else if number == unix.SIGINT || number == unix.SIGTERM || number == unix.SIGHUP {
				r.terminate(instruct.StopGrace)
			}
		case <-suspended:
			// The shell must see its job stop. With nobody to type `fg`, the launcher has to keep running.
			if attended, inForeground := terminal.Controlling(); asked || attended && (r.shell || inForeground) {
				_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
			}
		case <-r.client.Ended():
			return
		}
	}
}
