// Package team carries tasks between roles: a queue for each role, the tasks that one caller
// has started, and the record that lets a role's conversation go on.
package team

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

const (
	// MaxText bounds a task and a reply, in bytes.
	MaxText = 1 << 20
	// maxTasks bounds what one sandbox can make its launcher remember.
	maxTasks = 1000
)

// How a task stands.
const (
	Pending    = "pending"
	Done       = "done"
	Failed     = "failed"
	TimedOut   = "timed out"
	GateFailed = "gate failed"
	Cancelled  = "cancelled"
)

// Result is the end of a task.
type Result struct {
	// ID is also the name of the task's run.
	ID       string `json:"id"`
	Role     string `json:"role"`
	Preview  string `json:"preview"`
	Status   string `json:"status"`
	ExitCode int    `json:"exit_code"`
	Reply    string `json:"reply,omitempty"`
	// Detail is paddock's own account of a task that did not end well.
	Detail string `json:"detail,omitempty"`
}

// Perform runs a task in a sandbox of its role, until it ends or ctx does. It fills in how the task ended.
type Perform func(ctx context.Context, task Ticket, text string) Result

// Desk holds the tasks of one caller: a sandbox, or the person.
type Desk struct {
	Queue   Queue
	Perform Perform
	// Run and Chain describe the caller, as in a Ticket.
	Run   string
	Chain []string

	mutex  sync.Mutex
	tasks  []*task
	closed bool
}

type task struct {
	id     string
	cancel context.CancelFunc
	done   chan struct{}
	result Result
}

// Start queues a task and returns its id. Whether the caller may ask that role has been checked.
func (d *Desk) Start(role, text string) (id string, err error) {
	switch {
	case strings.TrimSpace(text) == "":
		return "", errors.New("the task is empty; say what is to be done")
	case len(text) > MaxText:
		return "", fmt.Errorf("the task is over the limit of %d MiB; put the text in a file of the project, and name that", MaxText>>20)
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.closed {
		return "", errors.New("the sandbox is ending")
	}
	if len(d.tasks) == maxTasks {
		return "", fmt.Errorf("a run may delegate %d tasks at most; start another", maxTasks)
	}
	id = "task-" + strings.ToLower(rand.Text()[:8])
	place, err := d.Queue.join(Ticket{ID: id, Role: role, Chain: d.Chain, Run: d.Run, Preview: preview(text)})
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithCancel(context.Background())
	t := &task{id: id, cancel: cancel, done: make(chan struct{})}
	d.tasks = append(d.tasks, t)
	go func() {
		defer close(t.done)
		defer place.leave()
		defer cancel()
		t.result = d.see(ctx, place, text)
	}()
	return id, nil
}

// see takes a task from its place in the queue to its end.
func (d *Desk) see(ctx context.Context, place *place, text string) (result Result) {
	if err := place.await(ctx); err != nil {
		result = Refused(err)
	} else {
		result = d.Perform(ctx, place.Ticket, text)
	}
	// What a cancelled task left in git is judged all the same.
	if ctx.Err() != nil && result.Status != Done && result.Status != GateFailed {
		result = Stopped()
	}
	if len(result.Reply) > MaxText {
		result.Reply = strings.ToValidUTF8(result.Reply[:MaxText], "") + "\n[paddock cut this reply at 1 MiB]"
	}
	result.ID, result.Role, result.Preview = place.ID, place.Role, place.Preview
	return result
}

func (d *Desk) find(id string) (*task, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if at := slices.IndexFunc(d.tasks, func(t *task) bool { return t.id == id }); at >= 0 {
		return d.tasks[at], nil
	}
	return nil, fmt.Errorf("this sandbox has started no task %q; use the id that `paddock delegate --start` printed", clip(id, previewText))
}

// Collect waits for a task. If ctx ends first, the task goes on.
func (d *Desk) Collect(ctx context.Context, id string) (Result, error) {
	t, err := d.find(id)
	if err != nil {
		return Result{}, err
	}
	select {
	case <-t.done:
		return t.result, nil
	case <-ctx.Done():
		return Result{}, ctx.Err()
	}
}

// Cancel ends a task, and returns once it has ended.
func (d *Desk) Cancel(id string) (Result, error) {
	t, err := d.find(id)
	if err != nil {
		return Result{}, err
	}
	t.cancel()
	<-t.done
	return t.result, nil
}

// Delegate is Start and Collect for a caller that takes the task with it when ctx ends.
func (d *Desk) Delegate(ctx context.Context, role, text string) (Result, error) {
	id, err := d.Start(role, text)
	if err != nil {
		return Result{}, err
	}
	if result, err := d.Collect(ctx, id); err == nil {
		return result, nil
	}
	return d.Cancel(id)
}

// Close cancels what is left, and lists how every task ended, without the replies.
func (d *Desk) Close() []Result {
	d.mutex.Lock()
	d.closed = true
	d.mutex.Unlock()
	// Last first, so that no waiting task starts in the place of one that is cancelled.
	for _, t := range slices.Backward(d.tasks) {
		t.cancel()
	}
	results := make([]Result, len(d.tasks))
	for i, t := range d.tasks {
		<-t.done
		results[i] = t.result
		results[i].Reply = ""
	}
	return results
}

// Refused is the result of a task that could not start.
func Refused(cause error) Result {
	return Result{Status: Failed, ExitCode: wire.ExitRefused, Detail: cause.Error()}
}

// Stopped is the result of a task that its caller or the person ended.
func Stopped() Result {
	return Result{Status: Cancelled, ExitCode: wire.ExitSignalBase + int(syscall.SIGTERM)}
}
