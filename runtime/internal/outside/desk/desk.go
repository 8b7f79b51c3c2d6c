// Package desk is where the person answers: it gathers the questions of all live sandboxes and of ended
// runs, and takes each reply to where it belongs.
package desk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/denial"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/live"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/questions"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// patience bounds the wait for one launcher, which Ctrl-Z may have suspended.
const patience = 10 * time.Second

// Desk is one look at a user's sandboxes.
type Desk struct {
	cfg  site.Config
	dirs state.Dirs
	// running holds only the sandbox that cfg names, if it names one.
	running []state.Record
	// here is nil in a folder that cannot be a project, and notHere says why.
	here    *site.Site
	notHere error
}

// Open fails inside a sandbox. cfg's Name, if set, picks one sandbox.
func Open(cfg site.Config) (*Desk, error) {
	if control.Enclosed(os.Getpid()) {
		return nil, control.ErrInside
	}
	d := &Desk{cfg: cfg}
	var err error
	if d.dirs, err = state.Locate(site.HostEnv(cfg.Env)); err != nil {
		return nil, err
	}
	if d.here, d.notHere = site.Locate(cfg); d.notHere != nil && cfg.Project != "" {
		return nil, d.notHere
	}
	if d.running, err = d.dirs.Live(); err != nil || cfg.Name == "" {
		return d, err
	}
	all := d.running
	if d.running = slices.DeleteFunc(slices.Clone(all), func(r state.Record) bool { return r.Name != cfg.Name }); len(d.running) == 0 {
		return nil, fmt.Errorf("no sandbox is named \"%s\" (running: %s)", printable.Text(cfg.Name), cmp.Or(names(all), "none"))
	}
	return d, nil
}

func names(records []state.Record) string {
	var list []string
	for _, r := range records {
		list = append(list, r.Name)
	}
	return strings.Join(list, ", ")
}

func (d *Desk) sandbox(r state.Record) live.Sandbox {
	return live.Sandbox{Name: r.Name, PID: r.PID, Started: r.Started, Control: live.ControlPath(d.dirs, r.Name), Dirs: d.dirs}
}

// Questions lists those of the live sandboxes, and those that this project's ended runs left open, by
// number. If a sandbox does not answer, the others' questions come with the error.
func (d *Desk) Questions(ctx context.Context) ([]questions.Question, error) {
	list, err := d.liveQuestions(ctx)
	if d.here != nil && d.cfg.Name == "" {
		left, failure := d.left(d.here.Project)
		left = slices.DeleteFunc(left, func(q questions.Question) bool { return slices.ContainsFunc(list, q.Repeats) })
		list, err = append(list, left...), errors.Join(err, failure)
	}
	// A run that is just ending has its questions in both places.
	slices.SortStableFunc(list, func(a, b questions.Question) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(list, func(a, b questions.Question) bool { return a.ID == b.ID }), err
}

func (d *Desk) liveQuestions(ctx context.Context) ([]questions.Question, error) {
	lists, failures := make([][]questions.Question, len(d.running)), make([]error, len(d.running))
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var asking sync.WaitGroup
	for i, r := range d.running {
		asking.Go(func() {
			if suspended(r.PID) {
				failures[i] = fmt.Errorf("sandbox %s is suspended, and cannot list its questions until `fg`", r.Name)
			} else {
				lists[i], failures[i] = d.sandbox(r).Questions(ctx)
			}
		})
	}
	asking.Wait()
	return slices.Concat(lists...), errors.Join(failures...)
}

func suspended(pid int) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return strings.Contains(string(status), "\nState:\tT")
}

// Answer carries out a reply. One by number goes to the run that asked. One by target goes to the sandbox
// that the Config names, else to this project's. If none runs here, a reply that saves is only saved.
func (d *Desk) Answer(ctx context.Context, reply questions.Reply) (denial.Answer, error) {
	if reply.ID != 0 {
		return d.answerNumber(ctx, reply)
	}
	permit := policy.Permit{Operation: policy.Operation(reply.Operation), Target: reply.Target}
	if permit.IsPath() && permit.Target != "" {
		permit.Target = d.absolute(permit.Target)
	}
	permit, err := permit.Clean()
	if err != nil {
		return denial.Answer{}, err
	}
	reply.Target = permit.Target
	candidates := d.running
	if d.here != nil && d.cfg.Name == "" {
		own := slices.DeleteFunc(slices.Clone(d.running), func(r state.Record) bool { return r.Project != d.here.Project.Root })
		if len(own) > 0 || reply.Save || d.cfg.Project != "" {
			candidates = own
		}
	}
	switch {
	case len(candidates) > 1:
		return denial.Answer{}, fmt.Errorf("several sandboxes are running (%s); name one with --in", names(candidates))
	case len(candidates) == 1 && suspended(candidates[0].PID):
		return denial.Answer{}, fmt.Errorf("sandbox %s is suspended; resume it with `fg` first", candidates[0].Name)
	case len(candidates) == 1:
		return d.sandbox(candidates[0]).Answer(ctx, reply)
	case !reply.Save && reply.Allow:
		return denial.Answer{}, fmt.Errorf("no sandbox is running; `paddock allow --save %s` keeps it for this project's next runs", permit.Words())
	case !reply.Save:
		return denial.Answer{}, fmt.Errorf("no sandbox is running; `paddock deny --save %s` removes a saved answer", permit.Words())
	case d.here == nil:
		return denial.Answer{}, d.notHere
	}
	return d.saveTarget(permit, reply.Allow)
}

func (d *Desk) answerNumber(ctx context.Context, reply questions.Reply) (denial.Answer, error) {
	list, failure := d.liveQuestions(ctx)
	numbered := func(q questions.Question) bool { return q.ID == reply.ID }
	if at := slices.IndexFunc(list, numbered); at >= 0 {
		r := d.running[slices.IndexFunc(d.running, func(r state.Record) bool { return r.Name == list[at].Sandbox })]
		return d.sandbox(r).Answer(ctx, reply)
	}
	left, err := questions.LeftAnywhere(d.dirs)
	if at := slices.IndexFunc(left, numbered); at >= 0 && d.cfg.Name == "" {
		return d.answerLeft(left[at], reply)
	}
	return denial.Answer{}, errors.Join(questions.Unknown(reply.ID), failure, err)
}

func (d *Desk) absolute(path string) string {
	dir, _ := site.RealFolder(d.cfg.Dir)
	return filepath.Clean((&site.Site{Dirs: d.dirs, Dir: dir}).Absolute(path))
}

// Saved lists the project's saved answers.
func (d *Desk) Saved() ([]policy.Permit, error) {
	if d.here == nil {
		return nil, d.notHere
	}
	return d.here.Answers().List()
}
