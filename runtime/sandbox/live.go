package sandbox

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// Live is a running sandbox of this user, whichever process started it.
type Live struct {
	Name string `json:"name"`
	// PID is the launcher's.
	PID     int       `json:"pid"`
	Project string    `json:"project"`
	Role    string    `json:"role,omitempty"`
	Program string    `json:"program"`
	Started time.Time `json:"started"`
	// Control is the socket of its endpoint.
	Control string `json:"control"`

	dirs state.Dirs
}

// List returns the user's running sandboxes, oldest first. env is as in [Config].
func List(env []string) ([]Live, error) {
	dirs, err := state.Locate(hostEnv(env))
	if err != nil {
		return nil, err
	}
	records, err := dirs.Live()
	if err != nil {
		return nil, err
	}
	list := make([]Live, len(records))
	for i, r := range records {
		list[i] = Live{Name: r.Name, PID: r.PID, Project: r.Project, Role: r.Role, Program: r.Program, Started: r.Started,
			Control: controlPath(dirs, r.Name), dirs: dirs}
	}
	slices.SortFunc(list, func(a, b Live) int { return a.Started.Compare(b.Started) })
	return list, nil
}

// Attach finds the running sandbox with this name.
func Attach(name string, env []string) (Live, error) {
	list, err := List(env)
	if err != nil {
		return Live{}, err
	}
	var names []string
	for _, live := range list {
		if live.Name == name {
			return live, nil
		}
		names = append(names, live.Name)
	}
	running := "none is running"
	if len(names) > 0 {
		running = "running: " + strings.Join(names, ", ")
	}
	return Live{}, fmt.Errorf("no sandbox is named \"%s\" (%s)", printable.Text(name), running)
}

// Probe is [Sandbox.Probe].
func (l Live) Probe(ctx context.Context, path string) ProbeResult {
	l.awaitEndpoint(ctx)
	return askProbe(ctx, l.Control, path)
}

// Stop sends TERM to every process inside and KILL after grace, and returns once the sandbox has ended.
func (l Live) Stop(ctx context.Context, grace time.Duration) error {
	if !l.awaitEndpoint(ctx) {
		return ctx.Err()
	}
	// A launcher that Ctrl-Z suspended could not answer.
	_ = unix.Kill(l.PID, unix.SIGCONT)
	// The sandbox may end before it answers, so a failure counts only if it is still there.
	_, err := control.Call[struct{}](ctx, l.Control, routeStop, stopRequest{Grace: grace})
	if err != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, stopGrace, fmt.Errorf("sandbox %s did not answer: %w", l.Name, err))
		defer cancel()
	}
	for l.running() {
		if !pause(ctx) {
			return context.Cause(ctx)
		}
	}
	return nil
}

func (l Live) running() bool { return l.dirs.Running(l.Name, l.Started) }

// awaitEndpoint waits for a sandbox that is listed but still starting. It reports whether it is still there.
func (l Live) awaitEndpoint(ctx context.Context) bool {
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

// Stored is what paddock keeps for one project: the private HOME, the agents' state, proposals and logs.
type Stored struct {
	// Project is "" if its record cannot be read.
	Project  string    `json:"project"`
	Dir      string    `json:"dir"`
	Bytes    int64     `json:"bytes"`
	LastUsed time.Time `json:"last_used"`
	Live     bool      `json:"live"`
}

// ListStored returns the state of each project that a sandbox has run in. env is as in [Config].
func ListStored(env []string) ([]Stored, error) {
	dirs, err := state.Locate(hostEnv(env))
	if err != nil {
		return nil, err
	}
	found, err := dirs.Stored()
	list := make([]Stored, len(found))
	for i, s := range found {
		list[i] = Stored{Project: s.Root, Dir: s.Dir, Bytes: s.Bytes, LastUsed: s.LastUsed, Live: s.Live}
	}
	return list, err
}

// Remove deletes the state. It fails while a sandbox runs in the project.
func (s Stored) Remove() error { return state.Project{Root: s.Project, Dir: s.Dir}.Remove() }
