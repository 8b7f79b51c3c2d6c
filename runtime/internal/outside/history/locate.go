package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// Locate finds the project whose runs the person means. A run may have removed the .git that marked
// its top, so it is the one that ran last among the folders around the working one.
func Locate(cfg site.Config) (*site.Site, error) {
	s, err := site.Locate(cfg)
	if err != nil || cfg.Project != "" {
		return s, err
	}
	latest := ""
	for dir := s.Dir; !abspath.Within(dir, s.Dirs.Home); dir = filepath.Dir(dir) {
		project := s.Dirs.Project(dir)
		if runs, _ := os.ReadDir(project.Runs()); len(runs) > 0 && runs[len(runs)-1].Name() > latest {
			s.Project, latest = project, runs[len(runs)-1].Name()
		}
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			break
		}
	}
	return s, nil
}

// LiveWriters lists the user's live sandboxes, each with the plan that it enforces now.
func LiveWriters(dirs state.Dirs) ([]Writer, error) {
	records, err := dirs.Live()
	writers := make([]Writer, len(records))
	for i, record := range records {
		plan := new(policy.Plan)
		content, _ := os.ReadFile(filepath.Join(dirs.RunDir(record.Name), "inside", draft.PlanFile))
		starting := json.Unmarshal(content, plan) != nil
		writers[i] = Writer{Name: record.Name, Started: record.Started, CanWrite: func(path string) bool {
			if starting {
				return abspath.Within(record.Project, path)
			}
			return plan.Check(policy.Write, path).Permits() && !gitread.Private(plan, path)
		}}
	}
	return writers, err
}

// MarkLive adds the person's checkpoint to the live run of this name, or to the project's only one.
func MarkLive(ctx context.Context, s *site.Site, name, label string) (*Run, Checkpoint, error) {
	project := s.Project
	if name != "" {
		records, err := s.Dirs.Live()
		if err != nil {
			return nil, Checkpoint{}, err
		}
		if i := slices.IndexFunc(records, func(r state.Record) bool { return r.Name == name }); i >= 0 {
			project = s.Dirs.Project(records[i].Project)
		}
	}
	r, err := findLive(project.Runs(), name)
	if err == nil {
		err = r.Mark(ctx, label, true)
	}
	if err != nil {
		return nil, Checkpoint{}, err
	}
	list, err := r.Checkpoints()
	for _, c := range slices.Backward(list) {
		if c.By == "person" {
			return r, c, err
		}
	}
	return r, Checkpoint{}, err
}

func findLive(runs, name string) (*Run, error) {
	if name != "" {
		return Find(runs, name)
	}
	list, err := List(runs)
	if err != nil {
		return nil, err
	}
	switch list = slices.DeleteFunc(list, func(r *Run) bool { return r.End != nil || r.Caller != "" || !r.Live() }); len(list) {
	case 0:
		return nil, errors.New("no run is going in this project, and a checkpoint marks a moment in a live one.\n  The start of each run is one already: `paddock undo` goes back to it")
	case 1:
		return list[0], nil
	}
	names := make([]string, len(list))
	for i, r := range list {
		names[i] = r.Name
	}
	return nil, fmt.Errorf("several runs are going in this project; choose one with --in: %s", strings.Join(names, ", "))
}

// Others names the runs whose changes stand and that whoever undoes this one may have meant too:
// its tasks, latest first, or else the last run to change anything if this one did not.
func (r *Run) Others() (names []string) {
	list, _ := List(filepath.Dir(r.Dir))
	stands := func(other *Run) bool {
		marks, _ := other.Checkpoints()
		return other.Changed() && (len(marks) == 0 || !marks[len(marks)-1].whole)
	}
	callers := []string{r.Name}
	for _, other := range list {
		if other.Started.After(r.Started) && (r.End == nil || other.Started.Before(r.End.Ended)) && slices.Contains(callers, other.Caller) {
			if callers = append(callers, other.Name); stands(other) {
				names = slices.Insert(names, 0, other.Name)
			}
		}
	}
	for _, other := range slices.Backward(list) {
		if len(names) == 0 && !r.Changed() && other.Name != r.Name && stands(other) {
			names = append(names, other.Name)
		}
	}
	return names
}
