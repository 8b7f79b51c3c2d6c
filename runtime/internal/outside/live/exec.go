package live

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/initctl"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/terminal"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Exec runs a further command under the sandbox's confinement and returns its exit status.
func (l Sandbox) Exec(ctx context.Context, cfg site.Config) (int, error) {
	if len(cfg.Command) == 0 {
		return 0, errors.New("there is no command to run")
	}
	streams, err := terminal.Open(cfg.Stdin, cfg.Stdout, cfg.Stderr)
	if err != nil {
		return 0, err
	}
	defer streams.Close()
	l.AwaitEndpoint(ctx)
	socket, err := control.Upgrade(ctx, l.Control, RouteExec)
	if err != nil {
		return 0, fmt.Errorf("sandbox %s did not answer: %w", l.Name, err)
	}
	defer socket.Close()

	spawn, stdio := &wire.Spawn{Argv: cfg.Command, Env: cfg.Env}, streams.Files[:]
	spawn.Dir, _ = site.RealFolder(cfg.Dir)
	if term.IsTerminal(wire.Descriptor(stdio[0])) && term.IsTerminal(wire.Descriptor(stdio[1])) {
		rows, cols, _ := pty.Getsize(stdio[1])
		spawn.Terminal, spawn.Rows, spawn.Cols, stdio = true, uint16(rows), uint16(cols), nil
	}
	signals := make(chan os.Signal, 16)
	if cfg.RelaySignals {
		signal.Notify(signals, wire.RelayedSignals()...)
		defer signal.Stop(signals)
	}
	call, err := initctl.NewClient(wire.New(socket), func(*wire.Events) {}).Ask(ctx, wire.Message{Spawn: spawn}, stdio...)
	if refusal, ok := errors.AsType[*initctl.Refusal](err); ok && refusal.Code != wire.ExitRefused {
		fmt.Fprintln(streams.Files[2], "paddock:", refusal)
		return refusal.Code, nil
	}
	if err != nil {
		return 0, err
	}
	var master *os.File
	if len(call.Files) == 1 {
		master = call.Files[0]
		defer terminal.Attach(master, streams.Files[0], streams.Files[1])()
	}
	return call.Follow(ctx, signals, func() bool { return master != nil && terminal.Resize(streams.Files[1], master) })
}
