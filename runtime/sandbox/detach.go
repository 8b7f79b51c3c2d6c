package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/detach"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/launch"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
)

// Detach starts a sandbox in a process and on a terminal of its own, so that it outlives the caller,
// and returns its name. Of cfg's streams only Stderr is used, for the launch's notices.
func Detach(ctx context.Context, cfg Config) (name string, err error) {
	return launch.Detach(ctx, site.Config(cfg))
}

// Launched returns the notices that the launch has printed, or why the command could not be started.
func (s *Sandbox) Launched() (notices []string, err error) { return s.run.Launched() }

// Parting says why [Live.Join] returned.
type Parting struct {
	// Exited says that the run has ended, with Code as `paddock run` would give it.
	Exited bool
	Code   int
	// Replaced says that another terminal has joined.
	Replaced bool
}

// Join gives a terminal to a detached sandbox until that ends, ctx ends, or the person types Ctrl-\.
func (l Live) Join(ctx context.Context, in, out *os.File) (Parting, error) {
	end, err := detach.Attach(ctx, l.dirs.TerminalSocket(l.Name), in, out)
	if errors.Is(err, detach.ErrNotDetached) {
		err = fmt.Errorf("cannot attach to %s: %w; `paddock exec %[1]s -- bash` opens a shell in it", l.Name, err)
	}
	return Parting(end), err
}
