package sandbox

import (
	"context"
	"strconv"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/history"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/load"
)

// UndoRequest says what [Undo] takes back. Its zero value is the project's latest change:
// its latest run, or the undo that has just taken all of that back.
type UndoRequest struct {
	Run string
	// To is a checkpoint's number or label, or "last"; "" is the run's start. With one, the run may still be going.
	To string
	// Paths narrow it.
	Paths []string
	// Force takes back what others have changed since, too. Their versions are kept for the undo of this undo.
	Force bool
	// DryRun only says what would be done.
	DryRun bool
	// Progress, if set, hears how many changes are done.
	Progress func(done, total int)
}

// Undone is what an undo did. Its paths come from a sandbox: escape them before you show them.
type Undone struct {
	Run string `json:"run"`
	// To is where it went back to, and Checkpoint the number of the one that takes this undo back, if it changed anything.
	To         Checkpoint `json:"to"`
	Checkpoint int        `json:"checkpoint,omitempty"`
	// Restored and Removed count the files outside git's folders, and Files lists the first 1,000.
	Restored int          `json:"restored"`
	Removed  int          `json:"removed"`
	Files    []UndoneFile `json:"files"`
	// Repositories are the git folders that went back.
	Repositories []string `json:"repositories"`
	// Left is what stays as it is.
	Left []LeftFile `json:"left"`
	// Steps counts all that was done, with folders and git's files.
	Steps int `json:"steps"`
	// Others are the runs whose changes stand and that the person may have meant too: this run's
	// tasks, or the last run to change anything if this one did not.
	Others []string `json:"others,omitempty"`
}

// UndoneFile is one file that an undo restored or removed.
type UndoneFile struct {
	Path    string `json:"path"`
	Removed bool   `json:"removed"`
}

// LeftFile is something that an undo did not take back.
type LeftFile struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// Undo takes back a run of cfg's project, in place. It refuses while another sandbox can write there.
// After an error, or when ctx has ended, nothing is lost, and the same call finishes the work.
func Undo(ctx context.Context, cfg Config, request UndoRequest) (Undone, error) {
	j, err := openJournal(cfg, request.Run, request.Paths)
	if err != nil {
		return Undone{}, err
	}
	asked := history.Request{To: request.To, Paths: j.paths, Toggle: request.Run == "", Force: request.Force, Progress: request.Progress}
	var u history.Undone
	if request.DryRun {
		u, err = j.run.Preview(ctx, j.host, asked)
	} else {
		err = load.Switching(j.trustDir, j.run.Project, func() (err error) {
			u, err = j.run.Undo(ctx, j.host, asked)
			return err
		})
	}
	return Undone{
		Run: j.run.Name, To: newCheckpoint(u.To), Checkpoint: u.Checkpoint, Restored: u.Restored, Removed: u.Removed, Steps: u.Steps,
		Files: each(u.Files, func(s history.Step) UndoneFile { return UndoneFile(s) }), Repositories: append([]string{}, u.Repositories...),
		Left: each(u.Left, func(l history.Left) LeftFile { return LeftFile(l) }), Others: j.run.Others(),
	}, err
}

// As pins a request to the run and the checkpoint of its dry run, whatever has started or been prompted since.
func (r UndoRequest) As(planned Undone) UndoRequest {
	if r.Run == "" && r.To == "" && planned.To.Number > 0 {
		return r // the undo of an undo, which only a bare request goes on with after an interruption
	}
	if r.Run = planned.Run; r.To != "" {
		r.To = strconv.Itoa(planned.To.Number)
	}
	return r
}
