package launch

import (
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"syscall"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/initctl"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/live"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

func init() { route(owner, "POST "+live.RouteExec, (*Run).serveExec) }

// serveExec leaves HTTP, which cannot carry descriptors, and starts one process for the caller.
func (r *Run) serveExec(w http.ResponseWriter, _ *http.Request) {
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
	start, parting := r.startExtra, syscall.SIGHUP
	if r.engine != nil {
		// An engine takes the end of the exec's process for the end of its command.
		start, parting = r.startContainerExtra, syscall.SIGKILL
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
func (r *Run) startExtra(asked *wire.Spawn, stdio []*os.File) (*initctl.Call, error) {
	if asked == nil || len(asked.Argv) == 0 || !asked.Terminal && len(stdio) != 3 {
		return nil, errors.New("exec needs a command and three streams")
	}
	spawn := r.spawnRequest(r.scrub(asked.Argv))
	spawn.Env = r.scrub(r.env.With(asked.Env...))
	spawn.Terminal, spawn.Rows, spawn.Cols = asked.Terminal, asked.Rows, asked.Cols
	if abspath.Within(r.draft.Site.Project.Root, asked.Dir) {
		spawn.Dir, spawn.Env = asked.Dir, environ.Env(spawn.Env).Set("PWD", asked.Dir)
	}
	return r.client.Ask(context.Background(), wire.Message{Spawn: spawn}, stdio...)
}

// startContainerExtra gives an exec its own environment, with what the proxy and the agent added to the first process'r.
func (r *Run) startContainerExtra(asked *wire.Spawn, files []*os.File) (*initctl.Call, error) {
	if asked == nil || len(asked.Argv) == 0 || len(files) < 3 {
		return nil, errors.New("exec needs a command and three streams")
	}
	first := r.draft.Environment()
	added := slices.DeleteFunc(slices.Clone(r.env), func(entry string) bool { return slices.Contains(first, entry) })
	env := r.draft.ContainerEnvironment(asked.Env, asked.Dir).With(added...)
	spawn := containerSpawn(r.scrub(asked.Argv), r.scrub(env), asked.Dir)
	spawn.Controlling = asked.Controlling
	return r.client.Ask(context.Background(), wire.Message{Spawn: spawn}, files...)
}
