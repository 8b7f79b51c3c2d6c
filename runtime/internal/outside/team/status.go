package team

import (
	"maps"
	"slices"
	"time"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// Status is what a role is doing. sandbox.Role documents the fields.
type Status struct {
	Project string `json:"project"`
	Role    string `json:"role"`
	Agent   string `json:"agent"`
	Live    bool   `json:"live"`
	// Busy is the task that runs, and Queue those that wait.
	Busy    *Entry  `json:"busy"`
	Queue   []Entry `json:"queue"`
	Summary string  `json:"summary"`
}

// Entry is a task in a Status.
type Entry struct {
	ID string `json:"id"`
	// From is the role that asked, or "" for the person.
	From    string    `json:"from"`
	Preview string    `json:"preview"`
	Since   time.Time `json:"since"`
}

// Statuses describes a project's roles, given with their agents, and any other that has a task. It only reads.
func Statuses(project state.Project, agents map[string]string, running []state.Record) ([]Status, error) {
	tickets, err := Queue(project.Queue()).Tickets()
	if err != nil {
		return nil, err
	}
	tasks := map[string][]Entry{}
	for _, t := range tickets {
		entry := Entry{ID: t.ID, Preview: t.Preview, Since: t.Since}
		if len(t.Chain) > 0 {
			entry.From = t.Chain[len(t.Chain)-1]
		}
		tasks[t.Role] = append(tasks[t.Role], entry)
	}
	roles := slices.AppendSeq(slices.Collect(maps.Keys(agents)), maps.Keys(tasks))
	slices.Sort(roles)
	list := []Status{}
	for _, role := range slices.Compact(roles) {
		project.Role = role
		status := Status{Project: project.Root, Role: role, Agent: agents[role], Queue: []Entry{}, Summary: ReadRecord(project.Conversation()).Summary()}
		status.Live = slices.ContainsFunc(running, func(r state.Record) bool { return r.Project == project.Root && r.Role == role })
		if entries := tasks[role]; len(entries) > 0 {
			status.Busy, status.Queue = &entries[0], entries[1:]
		}
		list = append(list, status)
	}
	return list, nil
}
