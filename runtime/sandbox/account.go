package sandbox

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/history"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// Account is what paddock remembers of a run, live or ended.
type Account struct {
	Name    string    `json:"name"`
	Project string    `json:"project"`
	Role    string    `json:"role,omitempty"`
	Program string    `json:"program"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	// State is "running", "ended", or "killed" if the launcher died.
	State string `json:"state"`
	// ExitCode is nil unless the run has ended.
	ExitCode *int `json:"exit_code"`
	// Gate is "passed", "failed", or "" while the run has not been judged.
	Gate    string `json:"gate"`
	Files   int    `json:"files"`
	Commits int    `json:"commits"`
	// Undoable says that the run's journal keeps what it replaced.
	Undoable bool `json:"undoable"`

	changed bool
}

func newAccount(r *history.Run) Account {
	a := Account{Name: r.Name, Project: r.Project, Role: r.Role, Program: r.Program, Started: r.Started, State: "killed",
		Undoable: r.Keeps == history.Everything, changed: r.Changed()}
	end := r.End
	if end == nil && r.Live() {
		a.State = "running"
	} else if again, err := history.Open(r.Dir); end == nil && err == nil {
		end = again.End // it may have ended just now
	}
	if end != nil {
		a.Ended, a.Gate, a.Files, a.Commits = end.Ended, end.Gate, end.Files, end.Commits
		if !end.Killed {
			a.State, a.ExitCode = "ended", &end.ExitCode
		}
	}
	return a
}

// Status is "running", "killed", or "exit" and the number.
func (a Account) Status() string {
	if a.ExitCode == nil {
		return a.State
	}
	return fmt.Sprintf("exit %d", *a.ExitCode)
}

// Accounts lists the user's runs in every project, oldest first. env is as in [Config].
func Accounts(env []string) ([]Account, error) {
	dirs, err := state.Locate(site.HostEnv(env))
	if err != nil {
		return nil, err
	}
	projects, err := dirs.AllRuns()
	if err != nil {
		return nil, err
	}
	list := []Account{}
	for _, project := range projects {
		runs, err := history.List(project)
		if err != nil {
			return nil, err
		}
		list = append(list, each(runs, newAccount)...)
	}
	slices.SortFunc(list, func(a, b Account) int { return a.Started.Compare(b.Started) })
	return list, nil
}

func (l Log) historyText() string {
	var text strings.Builder
	if len(l.Checkpoints) > 0 {
		fmt.Fprintf(&text, "checkpoints (paddock undo --run %s --to NUMBER)\n", l.Run)
	}
	for _, c := range l.Checkpoints {
		fmt.Fprintf(&text, "  %3d  %s  %-6s  %s\n", c.Number, c.Time.Local().Format(time.TimeOnly), c.By, printable.Text(c.Label))
	}
	a := l.Account
	if a == nil {
		return text.String()
	}
	text.WriteString(a.Status())
	if a.Gate != "" {
		text.WriteString("; gate " + a.Gate)
	}
	if a.ExitCode != nil {
		fmt.Fprintf(&text, "; %s changed, %s", history.Count(a.Files, "file"), history.Count(a.Commits, "commit"))
	}
	if a.Gate == "failed" && a.Undoable && a.changed {
		fmt.Fprintf(&text, "; `paddock undo --run %s` takes it back", a.Name)
	}
	return text.String() + "\n"
}
