package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/container"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/initctl"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// joinContainer stands in for an engine's exec. It runs nothing of the image's
// itself: the sandbox's init forks the command, already confined.
func joinContainer(process *container.Process) int {
	call, err := askToJoin(process)
	<-process.Catching
	if answerEngine(process, err) != nil || err != nil {
		return wire.ExitRefused
	}
	wire.CloseAll(process.Files)
	code, err := follow(context.Background(), call, process.Signals, func() bool { return false })
	if err != nil {
		return wire.ExitRefused
	}
	return code
}

func askToJoin(process *container.Process) (*initctl.Call, error) {
	request, err := container.ReadRequest(process.Channel)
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
	socket, err := control.UpgradeConn(conn.(*net.UnixConn), routeExec)
	if err != nil {
		return nil, fmt.Errorf("the container's sandbox did not answer: %w", err)
	}
	spawn := &wire.Spawn{Argv: request.Args, Env: request.Env, Dir: dir, Controlling: process.Terminal}
	call, err := initctl.NewClient(wire.New(socket), func(*wire.Events) {}).Ask(context.Background(), wire.Message{Spawn: spawn}, process.Files...)
	return call, explainUnrunnable(request.Args[0], err)
}

// startContainerExtra gives an exec its own environment, with what the proxy and the agent added to the first process's.
func (s *Sandbox) startContainerExtra(asked *wire.Spawn, files []*os.File) (*initctl.Call, error) {
	if asked == nil || len(asked.Argv) == 0 || len(files) < 3 {
		return nil, errors.New("exec needs a command and three streams")
	}
	first := s.environment()
	added := slices.DeleteFunc(slices.Clone(s.commandEnv), func(entry string) bool { return slices.Contains(first, entry) })
	env := s.containerEnvironment(asked.Env, asked.Dir).With(added...)
	spawn := s.containerSpawn(s.proxy.Scrub(asked.Argv), s.proxy.Scrub(env), asked.Dir)
	spawn.Controlling = asked.Controlling
	return s.client.Ask(context.Background(), wire.Message{Spawn: spawn}, files...)
}
