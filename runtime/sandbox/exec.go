package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/initctl"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Exec runs a further command under the sandbox's confinement and returns its exit status.
// Of cfg it uses Command, Dir, the streams and RelaySignals, and adds Env to the sandbox's own
// environment. If Stdin and Stdout are terminals, the command gets a terminal of its own.
// When ctx ends the command is killed.
func (l Live) Exec(ctx context.Context, cfg Config) (int, error) {
	if len(cfg.Command) == 0 {
		return 0, errors.New("there is no command to run")
	}
	streams, err := openStreams(cfg)
	if err != nil {
		return 0, err
	}
	defer streams.close()
	l.awaitEndpoint(ctx)
	socket, err := control.Upgrade(ctx, l.Control, routeExec)
	if err != nil {
		return 0, fmt.Errorf("sandbox %s did not answer: %w", l.Name, err)
	}
	defer socket.Close()

	spawn, stdio := &wire.Spawn{Argv: cfg.Command, Env: cfg.Env}, streams.files[:]
	spawn.Dir, _ = realFolder(cfg.Dir)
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
		fmt.Fprintln(streams.files[2], "paddock:", refusal)
		return refusal.Code, nil
	}
	if err != nil {
		return 0, err
	}
	var master *os.File
	if len(call.Files) == 1 {
		master = call.Files[0]
		defer attachTerminal(master, streams.files[0], streams.files[1])()
	}
	return follow(ctx, call, signals, func() bool { return master != nil && resize(streams.files[1], master) })
}

// follow passes signals on until the command ends. resized handles SIGWINCH, if it can.
func follow(ctx context.Context, call *initctl.Call, signals <-chan os.Signal, resized func() bool) (int, error) {
	finished := make(chan struct{})
	defer close(finished)
	go func() {
		for {
			select {
			case received := <-signals:
				if number, _ := received.(syscall.Signal); number != syscall.SIGWINCH || !resized() {
					_ = call.Signal(wire.Signal{Number: number})
				}
			case <-ctx.Done():
				_ = call.Signal(wire.Signal{Number: syscall.SIGKILL})
				return
			case <-finished:
				return
			}
		}
	}()
	code, err := call.Wait(context.WithoutCancel(ctx))
	if errors.Is(err, initctl.ErrEnded) {
		return wire.ExitKilled, nil
	}
	return code, err
}

func resize(terminal, master *os.File) bool {
	size, err := unix.IoctlGetWinsize(wire.Descriptor(terminal), unix.TIOCGWINSZ)
	return err == nil && unix.IoctlSetWinsize(wire.Descriptor(master), unix.TIOCSWINSZ, size) == nil
}

// attachTerminal joins the caller's terminal, made raw, to the command's.
func attachTerminal(master, in, out *os.File) (detach func()) {
	saved, _ := term.MakeRaw(wire.Descriptor(in))
	go func() { _, _ = io.Copy(master, in) }()
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(out, master)
	}()
	return func() {
		// The copy ends by itself unless a background process keeps the terminal open.
		select {
		case <-drained:
		case <-time.After(time.Second):
		}
		master.Close()
		if saved != nil {
			_ = term.Restore(wire.Descriptor(in), saved)
		}
	}
}
