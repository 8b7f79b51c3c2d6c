package sandbox

import (
	"context"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/launch"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/live"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/team"
)

// MaxTask is the size in bytes of the longest task.
const MaxTask = team.MaxText

// Task is a piece of work that was handed to a role.
type Task struct {
	// ID is also the name of its run.
	ID      string `json:"id"`
	Role    string `json:"role"`
	Preview string `json:"preview"`
	// Status is "pending", "done", "failed", "timed out", "gate failed" or "cancelled".
	Status string `json:"status"`
	// ExitCode is what `paddock delegate` exits with.
	ExitCode int `json:"exit_code"`
	// Reply is the agent's own text, so it is not safe to print.
	Reply string `json:"reply,omitempty"`
	// Detail says more of a task that did not end well.
	Detail string `json:"detail,omitempty"`
}

// Delegate queues a task for cfg.Role and waits for its end. When ctx ends the task is cancelled.
// An error means that it was not queued. Command and the streams other than Stderr are not used.
func Delegate(ctx context.Context, cfg Config, task string) (Task, error) {
	result, err := launch.Delegate(ctx, site.Config(cfg), task)
	return Task(result), err
}

// Delegate is the function of that name, for a role that the sandbox may call.
func (e *Enclosure) Delegate(ctx context.Context, role, task string) (Task, error) {
	return e.delegate(ctx, url.Values{"role": {role}}, task)
}

// StartTask is Delegate without the wait. The task ends with the sandbox at the latest.
func (e *Enclosure) StartTask(ctx context.Context, role, task string) (Task, error) {
	return e.delegate(ctx, url.Values{"role": {role}, "start": {""}}, task)
}

func (e *Enclosure) delegate(ctx context.Context, query url.Values, text string) (task Task, err error) {
	answer, err := e.post(ctx, live.RouteDelegate+"?"+query.Encode(), strings.NewReader(text))
	if err == nil {
		err = pathjson.Unmarshal(answer, &task)
	}
	return task, err
}

// CollectTask waits for a task that the sandbox started. If ctx ends first, the task goes on.
func (e *Enclosure) CollectTask(ctx context.Context, id string) (Task, error) {
	return control.Call[Task](ctx, filepath.Join(e.dir, draft.InsideSocket), live.RouteCollect, live.TaskRequest{ID: id})
}

// CancelTask ends a task that the sandbox started.
func (e *Enclosure) CancelTask(ctx context.Context, id string) (Task, error) {
	return control.Call[Task](ctx, filepath.Join(e.dir, draft.InsideSocket), live.RouteCancel, live.TaskRequest{ID: id})
}

// CancelTask ends a task that any sandbox of this user started. env is as in [Config].
func CancelTask(ctx context.Context, id string, env []string) (Task, error) {
	result, err := live.CancelTask(ctx, site.HostEnv(env), id)
	return Task(result), err
}

// Role is what one role of a team is doing. Its texts are safe to print.
type Role struct {
	Project string `json:"project"`
	Role    string `json:"role"`
	Agent   string `json:"agent"`
	// Live says that a sandbox runs in this role.
	Live bool `json:"live"`
	// Busy is the task that it works on, or nil if it is idle. Queue holds those that wait.
	Busy  *QueuedTask  `json:"busy"`
	Queue []QueuedTask `json:"queue"`
	// Summary is the start of its latest reply.
	Summary string `json:"summary"`
}

// QueuedTask is a task that has not ended.
type QueuedTask struct {
	ID string `json:"id"`
	// From is the role that asked, or "" for the person.
	From    string `json:"from"`
	Preview string `json:"preview"`
	// Since is when it began or, while it waits, when it was queued.
	Since time.Time `json:"since"`
}

// Roles describes the team of cfg's project, and that of each project where a sandbox runs. It changes nothing.
func Roles(cfg Config) ([]Role, error) {
	statuses, err := live.Roles(site.Config(cfg))
	return each(statuses, func(s team.Status) Role {
		return Role{Project: s.Project, Role: s.Role, Agent: s.Agent, Live: s.Live, Busy: (*QueuedTask)(s.Busy), Summary: s.Summary,
			Queue: each(s.Queue, func(e team.Entry) QueuedTask { return QueuedTask(e) })}
	}), err
}
