package sandbox

import (
	"context"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/history"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
)

// Changes is what one run changed on the host. Its paths and subjects come from a sandbox: escape them before you show them.
type Changes struct {
	Run     string `json:"run"`
	Project string `json:"project"`
	// Summary says it in a few words, and is safe to print. It is "" if nothing changed.
	Summary string `json:"summary"`
	// Count is the number of files outside git's folders. Files may have fewer entries.
	Count int          `json:"count"`
	Files []FileChange `json:"files"`
	// NotKept counts the files that undo cannot bring back.
	NotKept int         `json:"not_kept"`
	Refs    []RefChange `json:"refs"`
	// Repositories are the git folders that changed, be it only in their index.
	Repositories []string `json:"repositories"`
	// Incomplete says that a report's run changed too many files to count. [Diff] has them all.
	Incomplete bool `json:"incomplete,omitempty"`
	// Undone says that the whole run has been taken back.
	Undone bool `json:"undone,omitempty"`
}

// FileChange is the net change to one path.
type FileChange struct {
	// Path is relative to the project if it lies there. A folder's ends in a slash.
	Path string `json:"path"`
	// Status is "added", "modified", "deleted", "renamed", or "ignored" for all the changes in a folder that git ignores.
	Status string `json:"status"`
	// From is the old path of a renamed file, and Files counts what an ignored folder stands for.
	From  string `json:"from,omitempty"`
	Files int    `json:"files,omitempty"`
	// The modes are as in stat(2), and 0 where there is no file.
	OldMode uint32 `json:"old_mode,omitempty"`
	NewMode uint32 `json:"new_mode,omitempty"`
	// NotKept says that undo cannot bring the old content back.
	NotKept bool `json:"not_kept,omitempty"`
	// ChangedSince says that someone else has changed the file since the run did.
	ChangedSince bool `json:"changed_since,omitempty"`
	Insertions   int  `json:"insertions,omitempty"`
	Deletions    int  `json:"deletions,omitempty"`
	Binary       bool `json:"binary,omitempty"`
	// Patch is in unified form, and safe to print.
	Patch string `json:"patch,omitempty"`
}

// RefChange is a branch, a tag or HEAD that a run changed.
type RefChange struct {
	// Repository is the git folder.
	Repository string `json:"repository"`
	// Name is in full. Before and After are commits or "ref: NAME", and "" where there was no such ref.
	Name   string `json:"name"`
	Before string `json:"before"`
	After  string `json:"after"`
	// Made counts the commits that nothing led to before, and Commits lists the latest 100 of them.
	Made    int      `json:"made"`
	Commits []Commit `json:"commits"`
	// Dropped counts the commits that it led to and no longer does. Only [Diff] sets it.
	Dropped int `json:"dropped,omitempty"`
}

// Commit is one that a run made.
type Commit struct {
	ID      string `json:"id"`
	Subject string `json:"subject"`
}

func newChanges(run, project string, c history.Changes) Changes {
	return Changes{
		Run: run, Project: project, Summary: c.Summary(), Count: c.Count, NotKept: c.NotKept, Incomplete: c.Incomplete, Undone: c.Undone,
		Files: each(c.Files, func(f history.File) FileChange { return FileChange(f) }), Repositories: append([]string{}, c.Repositories...),
		Refs: each(c.Refs, func(r history.Ref) RefChange {
			return RefChange{Repository: r.Repository, Name: r.Name, Before: r.Before, After: r.After, Made: r.Made, Dropped: r.Dropped,
				Commits: each(r.Commits, func(c history.Commit) Commit { return Commit(c) })}
		}),
	}
}

// DiffRequest says what [Diff] shows. Its zero value is all of the project's latest run.
type DiffRequest struct {
	Run string
	// Since is a checkpoint's number or label, or "last"; "" is the run's start.
	Since string
	// Paths narrow it. An ignored folder that is named is not folded.
	Paths []string
}

// Diff lists what a run of cfg's project changed, with the patches. The run may still be going.
// What others changed, and what has been undone, is left out.
func Diff(ctx context.Context, cfg Config, request DiffRequest) (Changes, error) {
	j, err := openJournal(cfg, request.Run, request.Paths)
	if err != nil {
		return Changes{}, err
	}
	changes, err := j.run.Diff(ctx, j.host, history.DiffRequest{Since: request.Since, Paths: j.paths})
	return newChanges(j.run.Name, j.run.Project, changes), err
}

// runJournal is a run, with what it takes to read it.
type runJournal struct {
	run      *history.Run
	host     history.Host
	paths    []string
	trustDir string
}

func openJournal(cfg Config, name string, paths []string) (j runJournal, err error) {
	s, err := history.Locate(site.Config(cfg))
	if err != nil {
		return j, err
	}
	if j.run, err = history.Find(s.Project.Runs(), name); err != nil {
		return j, err
	}
	j.trustDir = s.Dirs.Trust()
	j.paths = each(paths, func(path string) string { return filepath.Clean(s.Absolute(path)) })
	j.host = history.Host{Env: s.Env, Writers: func() ([]history.Writer, error) { return history.LiveWriters(s.Dirs) }}
	// Whatever the run did to the project's policy or its repository must not keep the person from undoing it.
	if j.host.Plan, err = gatePlan(s, s.PolicyRequest(), nil); err != nil {
		var resolved *policy.Policy
		if resolved, err = policy.Resolve([]*policy.Document{policy.Default()}, policy.Options{}); err == nil {
			j.host.Plan, err = policy.Compile(resolved, policy.Facts{Project: s.Project.Root, Home: s.Dirs.Home})
		}
	}
	return j, err
}
