package sandbox

import (
	"context"
	"errors"
	"net/http"
	"os"
	"syscall"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/initctl"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// serveExec leaves HTTP, which cannot carry descriptors, and starts one process for the caller.
func (s *Sandbox) serveExec(w http.ResponseWriter, _ *http.Request) {
	socket, err := control.TakeOver(w)
	if err != nil {
		return
	}
	conn := wire.New(socket)
	defer conn.Close()
	message, stdio, err := conn.Receive()
	if err != nil {
		return
	}
	start, parting := s.startExtra, syscall.SIGHUP
	if s.contained != nil {
		// An engine takes the end of the exec's process for the end of its command.
		start, parting = s.startContainerExtra, syscall.SIGKILL
	}
	call, err := start(message.Spawn, stdio)
	wire.CloseAll(stdio)
	if err != nil {
		reply := wire.Reply{Error: err.Error(), Code: wire.ExitRefused}
		if refusal, ok := errors.AsType[*initctl.Refusal](err); ok {
			reply = refusal.Reply
		}
		_ = conn.Send(wire.Message{ID: message.ID, Reply: &reply})
		return
	}
	defer call.Forget()
	_ = conn.Send(wire.Message{ID: message.ID, Reply: &wire.Reply{}}, call.Files...)
	wire.CloseAll(call.Files)
	go func() {
		for {
			message, files, err := conn.Receive()
			wire.CloseAll(files)
			if err != nil {
				// The caller is gone, as when a terminal is closed.
				_ = call.Signal(wire.Signal{Number: parting})
				return
			}
			if message.Signal != nil {
				_ = call.Signal(wire.Signal{Number: message.Signal.Number})
			}
		}
	}()
	if code, err := call.Wait(context.Background()); err == nil {
		_ = conn.Send(wire.Message{ID: message.ID, Status: &wire.Status{Code: code}})
	}
}

// startExtra runs the caller's command in the main one's environment, plus the caller's own variables.
func (s *Sandbox) startExtra(asked *wire.Spawn, stdio []*os.File) (*initctl.Call, error) {
	if asked == nil || len(asked.Argv) == 0 || !asked.Terminal && len(stdio) != 3 {
		return nil, errors.New("exec needs a command and three streams")
	}
	spawn := s.spawnRequest(s.proxy.Scrub(asked.Argv))
	spawn.Env = s.proxy.Scrub(s.commandEnv.With(asked.Env...))
	spawn.Terminal, spawn.Rows, spawn.Cols = asked.Terminal, asked.Rows, asked.Cols
	if abspath.Within(s.project.Root, asked.Dir) {
		spawn.Dir, spawn.Env = asked.Dir, environ.Env(spawn.Env).Set("PWD", asked.Dir)
	}
	return s.client.Ask(context.Background(), wire.Message{Spawn: spawn}, stdio...)
}
