package launch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/container"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/host"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/initctl"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/live"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/terminal"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// engine is the container engine, as a launcher that is a container's first process sees it.
type engine struct {
	process  *container.Process
	answered bool
}

// answer tells paddock-oci whether the sandbox could be built.
func (e *engine) answer(err error) error {
	// From the answer on the engine may send signals, and none may be lost.
	<-e.process.Catching
	e.answered = true
	defer e.process.Channel.Close()
	return container.Answer(e.process.Channel, err)
}

// exitQuietly ends a container's launch with this status and no message.
type exitQuietly int

func (e exitQuietly) Error() string { return "exit status " + strconv.Itoa(int(e)) }

// RunContainer builds the sandbox during the engine's create, runs the command after its start, and returns the exit status.
// On failure nothing is undone: the engine destroys the container.
func RunContainer(process *container.Process) int {
	r := &Run{
		engine: &engine{process: process}, streams: &terminal.Streams{Files: [3]*os.File(process.Files)},
		started: time.Now(), done: make(chan struct{}),
	}
	err := r.launch(context.Background())
	if err == nil {
		r.oversee(context.Background())
		return r.awaitVerdict()
	}
	if !r.engine.answered {
		_ = r.engine.answer(err)
		return wire.ExitRefused
	}
	if status, ok := errors.AsType[exitQuietly](err); ok {
		return int(status)
	}
	r.say("%v", err)
	if refusal, ok := errors.AsType[*initctl.Refusal](err); ok {
		return refusal.Code
	}
	return wire.ExitRefused
}

func (r *Run) readRequest(context.Context) (err error) {
	if r.draft, err = draft.ReadContainer(r.engine.process); err == nil {
		r.kernel, err = container.Kernel(host.Kernel())
	}
	return err
}

// awaitEngine ends the engine's create, which must fail if the command cannot be found, and waits for its start.
func (r *Run) awaitEngine(ctx context.Context) error {
	lookUp := containerSpawn(r.argv, r.env, r.draft.Site.Dir)
	lookUp.FindOnly = true
	call, err := r.client.Ask(ctx, wire.Message{Spawn: lookUp})
	if err != nil {
		return explainUnrunnable(r.argv[0], err)
	}
	call.Forget()
	r.warnings = append(r.warnings, r.draft.Container.Request.Notices...)
	if r.engine.answer(nil) != nil {
		return exitQuietly(wire.ExitRefused)
	}
	process, started := r.engine.process, make(chan error, 1)
	go func() {
		_, err := process.Gate.Read(make([]byte, 1))
		started <- err
	}()
	for {
		select {
		case err := <-started:
			if err != nil {
				return fmt.Errorf("waiting for the container's start: %w", err)
			}
			return nil
		case received := <-process.Signals:
			// A signal that is sent straight after start can arrive before the news of the start.
			if number := received.(syscall.Signal); startsSoon(started) {
				process.Signals <- number
				return nil
			} else if number == syscall.SIGTERM || number == syscall.SIGINT {
				return exitQuietly(128 + int(number))
			}
		case <-r.client.Ended():
			return nil
		}
	}
}

func startsSoon(started <-chan error) bool {
	select {
	case err := <-started:
		return err == nil
	case <-time.After(100 * time.Millisecond):
		return false
	}
}

func explainUnrunnable(program string, err error) error {
	if refusal, ok := errors.AsType[*initctl.Refusal](err); ok && refusal.Code == wire.ExitNotFound {
		// Engines pick their exit status by these words.
		return fmt.Errorf("exec: %q: executable file not found in $PATH", program)
	}
	return err
}

func containerSpawn(argv, env []string, dir string) *wire.Spawn {
	return &wire.Spawn{Program: argv[0], Argv: argv, Env: env, Dir: dir, Session: true}
}

func (r *Run) startContainerCommand(ctx context.Context) (err error) {
	process := r.engine.process
	spawn := containerSpawn(r.argv, r.env, r.draft.Site.Dir)
	spawn.Controlling = process.Terminal
	if r.main, err = r.client.Ask(ctx, wire.Message{ID: wire.MainID, Spawn: spawn}, process.Files...); err != nil {
		return err
	}
	wire.CloseAll(process.Files[3:])
	go func() {
		for received := range process.Signals {
			_ = r.Signal(received.(syscall.Signal))
		}
	}()
	return nil
}

// JoinContainer stands in for an engine's exec. It runs nothing of the image's
// itself: the sandbox's init forks the command, already confined.
func JoinContainer(process *container.Process) int {
	call, err := askToJoin(process)
	if (&engine{process: process}).answer(err) != nil || err != nil {
		return wire.ExitRefused
	}
	wire.CloseAll(process.Files)
	code, err := call.Follow(context.Background(), process.Signals, func() bool { return false })
	if err != nil {
		return wire.ExitRefused
	}
	return code
}

func askToJoin(process *container.Process) (*initctl.Call, error) {
	request, err := container.ReadExec(process.Channel)
	if err != nil {
		return nil, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	conn, err := net.FileConn(process.Endpoint)
	if err != nil {
		return nil, err
	}
	process.Endpoint.Close()
	socket, err := control.UpgradeConn(conn.(*net.UnixConn), live.RouteExec)
	if err != nil {
		return nil, fmt.Errorf("the container's sandbox did not answer: %w", err)
	}
	spawn := &wire.Spawn{Argv: request.Args, Env: request.Env, Dir: dir, Controlling: process.Terminal}
	call, err := initctl.NewClient(wire.New(socket), func(*wire.Events) {}).Ask(context.Background(), wire.Message{Spawn: spawn}, process.Files...)
	return call, explainUnrunnable(request.Args[0], err)
}
