package sandbox

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/live"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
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
	dirs, err := state.Locate(site.HostEnv(env))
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
			Control: live.ControlPath(dirs, r.Name), dirs: dirs}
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
	for _, box := range list {
		if box.Name == name {
			return box, nil
		}
		names = append(names, box.Name)
	}
	running := "none is running"
	if len(names) > 0 {
		running = "running: " + strings.Join(names, ", ")
	}
	return Live{}, fmt.Errorf("no sandbox is named \"%s\" (%s)", printable.Text(name), running)
}

func (l Live) remote() live.Sandbox {
	return live.Sandbox{Name: l.Name, PID: l.PID, Started: l.Started, Control: l.Control, Dirs: l.dirs}
}

// Probe is [Sandbox.Probe].
func (l Live) Probe(ctx context.Context, path string) ProbeResult {
	return ProbeResult(l.remote().Probe(ctx, path))
}

// Stop sends TERM to every process inside and KILL after grace, and returns once the sandbox has ended.
func (l Live) Stop(ctx context.Context, grace time.Duration) error {
	return l.remote().Stop(ctx, grace)
}

// Exec runs a further command under the sandbox's confinement and returns its exit status.
// Of cfg it uses Command, Dir, the streams and RelaySignals, and adds Env to the sandbox's own
// environment. If Stdin and Stdout are terminals, the command gets a terminal of its own.
// When ctx ends the command is killed.
func (l Live) Exec(ctx context.Context, cfg Config) (int, error) {
	return l.remote().Exec(ctx, site.Config(cfg))
}
