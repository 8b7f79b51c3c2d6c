package live

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/instruct"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/load"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/team"
)

// The routes of a team. Only the last is documented.
const (
	RouteDelegate = "/internal/delegate"
	RouteCollect  = "/internal/collect"
	RouteCancel   = "/internal/cancel"
	RouteRoles    = "/v1/roles"
)

// TaskRequest is the body for RouteCollect and RouteCancel.
type TaskRequest struct {
	ID string `json:"id"`
}

// Roles describes the team of cfg's project, and that of each project where a sandbox runs.
func Roles(cfg site.Config) ([]team.Status, error) {
	dirs, err := state.Locate(site.HostEnv(cfg.Env))
	if err != nil {
		return nil, err
	}
	running, err := dirs.Live()
	if err != nil {
		return nil, err
	}
	teams := map[string]map[string]string{}
	// The working folder need not be a project, or have a policy that loads.
	if s, err := site.Locate(cfg); err == nil {
		if loaded, err := load.Policy(s.PolicyRequest()); err == nil {
			teams[s.Project.Root] = loaded.Policy.Players()
		}
	}
	for _, record := range running {
		if len(teams[record.Project]) == 0 {
			teams[record.Project] = record.Team
		}
	}
	var all []team.Status
	for _, root := range slices.Sorted(maps.Keys(teams)) {
		statuses, err := team.Statuses(dirs.Project(root), teams[root], running)
		if err != nil {
			return nil, err
		}
		all = append(all, statuses...)
	}
	return all, nil
}

// CancelTask asks the sandbox that started a task to end it. One that the person started is stopped as any run is.
func CancelTask(ctx context.Context, env environ.Env, id string) (team.Result, error) {
	dirs, err := state.Locate(env)
	if err != nil {
		return team.Result{}, err
	}
	running, err := dirs.Live()
	if err != nil {
		return team.Result{}, err
	}
	for _, record := range running {
		tickets, _ := team.Queue(dirs.Project(record.Project).Queue()).Tickets()
		switch at := slices.IndexFunc(tickets, func(t team.Ticket) bool { return t.ID == id }); {
		case at < 0:
		case tickets[at].Run != "":
			return control.Call[team.Result](ctx, ControlPath(dirs, tickets[at].Run), RouteCancel, TaskRequest{ID: id})
		case record.Name == id:
			result := team.Stopped()
			result.ID, result.Role, result.Preview = id, tickets[at].Role, tickets[at].Preview
			box := Sandbox{Name: id, PID: record.PID, Started: record.Started, Control: ControlPath(dirs, id), Dirs: dirs}
			return result, box.Stop(ctx, instruct.StopGrace)
		}
	}
	return team.Result{}, fmt.Errorf("no sandbox has the task %q; `paddock ps` lists them, and one that you queued yourself ends with its `paddock delegate`: press Ctrl-C there, or kill it", id)
}
