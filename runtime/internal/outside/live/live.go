// Package live talks to a running sandbox's launcher from another process.
package live

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/instruct"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/probe"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// Sandbox is a running sandbox of this user.
type Sandbox struct {
	Name string
	// PID is the launcher's.
	PID     int
	Started time.Time
	// Control is the socket of its endpoint.
	Control string
	Dirs    state.Dirs
}

// Probe has the sandbox try a write.
func (l Sandbox) Probe(ctx context.Context, path string) probe.Result {
	l.AwaitEndpoint(ctx)
	return AskProbe(ctx, l.Control, path)
}

// Stop sends TERM to every process inside and KILL after grace, and returns once the sandbox has ended.
func (l Sandbox) Stop(ctx context.Context, grace time.Duration) error {
	if !l.AwaitEndpoint(ctx) {
		return ctx.Err()
	}
	// A launcher that Ctrl-Z suspended could not answer.
	_ = unix.Kill(l.PID, unix.SIGCONT)
	// The sandbox may end before it answers, so a failure counts only if it is still there.
	_, err := control.Call[struct{}](ctx, l.Control, RouteStop, StopRequest{Grace: grace})
	if err != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, instruct.StopGrace, fmt.Errorf("sandbox %s did not answer: %w", l.Name, err))
		defer cancel()
	}
	for l.running() {
		if !pause(ctx) {
			return context.Cause(ctx)
		}
	}
	return nil
}

func (l Sandbox) running() bool { return l.Dirs.Running(l.Name, l.Started) }

// AwaitEndpoint waits for a sandbox that is listed but still starting. It reports whether it is still there.
func (l Sandbox) AwaitEndpoint(ctx context.Context) bool {
	for l.running() {
		if unix.Access(l.Control, unix.F_OK) == nil {
			return true
		}
		if !pause(ctx) {
			break
		}
	}
	return false
}

func pause(ctx context.Context) bool {
	select {
	case <-time.After(10 * time.Millisecond):
		return true
	case <-ctx.Done():
		return false
	}
}

// AskProbe sends a probe to the endpoint at socket.
func AskProbe(ctx context.Context, socket, path string) probe.Result {
	ctx, cancel := context.WithTimeout(ctx, probe.Timeout+time.Second)
	defer cancel()
	result, err := control.Call[probe.Result](ctx, socket, RouteProbe, ProbeRequest{Path: path})
	if err != nil {
		return probe.Result{Path: path, Outcome: probe.Unknown, Detail: "the sandbox did not answer: " + err.Error()}
	}
	return result
}
