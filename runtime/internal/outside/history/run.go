// Package history keeps a folder for each run of a project: what it was, how it ended, and its
// journal. From the journal it tells what the run changed, and takes that back.
package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
)

// A run's folder is named TIME-NAME, so names sort by age.
const (
	version    = 1
	folderTime = "20060102T150405.000000000"
	startFile  = "start.json"
	endFile    = "end.json"
)

// Keeps is what a run's journal holds.
type Keeps string

const (
	// Everything is enough to undo the run.
	Everything Keeps = "everything"
	// Paths says what changed, but not what it was before.
	Paths Keeps = "paths"
	// Nothing is for a host without a broker.
	Nothing Keeps = "nothing"
)

// Start is what is known of a run at its launch.
type Start struct {
	Version int       `json:"version"`
	Name    string    `json:"name"`
	Project string    `json:"project"`
	Role    string    `json:"role,omitempty"`
	Program string    `json:"program"`
	Started time.Time `json:"started"`
	Keeps   Keeps     `json:"keeps"`
	// Caller names the run that delegated it, if one did.
	Caller string `json:"caller,omitempty"`
	// GitDirs are the project's git folders that lie outside it.
	GitDirs []string `json:"git_dirs,omitempty"`
	// Socket is where the journal's writer listens while the run is live.
	Socket string `json:"socket,omitempty"`
}

// End is how a run ended.
type End struct {
	Ended time.Time `json:"ended"`
	// Killed says that the launcher died, so there is no ExitCode.
	Killed   bool `json:"killed,omitempty"`
	ExitCode int  `json:"exit_code"`
	// Gate is "passed" or "failed".
	Gate    string `json:"gate"`
	Files   int    `json:"files"`
	Commits int    `json:"commits"`
	// Changed says that it changed anything, be it only in a git folder.
	Changed bool `json:"changed,omitempty"`
	// Bytes is the size of the journal.
	Bytes int64 `json:"bytes"`
}

// Run is one run of a project, live or ended.
type Run struct {
	Start
	// Dir is its folder, which is also its journal's.
	Dir string
	// End is nil while the run is live, and from its launcher's death until the next launch has judged it.
	End *End
}

// Create makes a run's folder below runs. The run is live for as long as any process has the file open.
func Create(runs string, start Start) (*Run, *os.File, error) {
	start.Version = version
	r := &Run{Start: start, Dir: filepath.Join(runs, start.Started.UTC().Format(folderTime)+"-"+start.Name)}
	if err := os.MkdirAll(r.Dir, 0o700); err != nil {
		return nil, nil, err
	}
	life, err := lockFolder(r.Dir, unix.LOCK_EX)
	if err != nil {
		return nil, nil, err
	}
	// An undo that began before this run could be seen must finish first.
	turn, err := lockFolder(runs, unix.LOCK_SH)
	if err == nil {
		turn.Close()
		err = writeJSON(filepath.Join(r.Dir, startFile), r.Start)
	}
	if err != nil {
		return nil, nil, errors.Join(err, r.Discard(), life.Close())
	}
	return r, life, nil
}

// ErrBusy means that the project's journals were not free in time.
var ErrBusy = errors.New("an undo is at work in this project, or has been suspended; let it finish, and try again")

// lockFolder waits only so long, as the holder may have been stopped.
func lockFolder(path string, how int) (*os.File, error) {
	const patience = 10 * time.Second
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		if err = unix.Flock(int(folder.Fd()), how|unix.LOCK_NB); err == nil {
			return folder, nil
		}
		if busy := errors.Is(err, unix.EWOULDBLOCK) && how&unix.LOCK_NB == 0; !busy || time.Now().After(deadline) {
			if folder.Close(); busy {
				return nil, ErrBusy
			}
			return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
		}
	}
}

// writeJSON writes in place. Each file is written once, and one that is cut short reads as absent.
func writeJSON[T any](path string, value T) error {
	content, err := pathjson.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}

func readJSON[T any](path string) *T {
	value := new(T)
	if content, err := os.ReadFile(path); err != nil || pathjson.Unmarshal(content, value) != nil {
		return nil
	}
	return value
}

// Finish records how the run ended.
func (r *Run) Finish(end End) error {
	r.End = &end
	return writeJSON(filepath.Join(r.Dir, endFile), end)
}

// Discard removes the run's folder.
func (r *Run) Discard() error {
	// Without this file the rest is no run, however far the removal gets.
	_ = os.Remove(filepath.Join(r.Dir, startFile))
	return os.RemoveAll(r.Dir)
}

// Live reports whether the run's launcher or its init is still there.
func (r *Run) Live() bool {
	folder, err := lockFolder(r.Dir, unix.LOCK_SH|unix.LOCK_NB)
	if err == nil {
		folder.Close()
	}
	return errors.Is(err, unix.EWOULDBLOCK)
}

// Changed reports whether the run may have changed anything.
func (r *Run) Changed() bool {
	if r.End != nil && !r.End.Killed {
		return r.End.Changed || r.lastWrite().After(r.End.Ended)
	}
	return !r.lastWrite().IsZero()
}

// lastWrite is when the journal was last added to, or zero if the run changed nothing.
func (r *Run) lastWrite() time.Time {
	if info, err := os.Stat(filepath.Join(r.Dir, journal.LogFile)); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

// Open reads the run whose folder is dir.
func Open(dir string) (*Run, error) {
	start := readJSON[Start](filepath.Join(dir, startFile))
	if start == nil {
		return nil, fmt.Errorf("%s holds no run: %w", dir, fs.ErrNotExist)
	}
	if start.Version > version {
		return nil, fmt.Errorf("%s has version %d, which a newer paddock wrote; upgrade paddock", dir, start.Version)
	}
	return &Run{Start: *start, Dir: dir, End: readJSON[End](filepath.Join(dir, endFile))}, nil
}

// List returns the runs below a folder, oldest first.
func List(runs string) ([]*Run, error) {
	entries, err := os.ReadDir(runs)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var list []*Run
	for _, entry := range entries {
		r, err := Open(filepath.Join(runs, entry.Name()))
		if err == nil {
			list = append(list, r)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return list, nil
}

// ErrNoRun is returned by Find when there is no such run.
var ErrNoRun = errors.New("no such run")

// Find returns the latest run with this name. For "" it is the latest that the person started.
func Find(runs, name string) (*Run, error) {
	list, err := List(runs)
	if err != nil {
		return nil, err
	}
	var others []string
	for _, r := range slices.Backward(list) {
		if name == "" && r.Caller == "" || r.Name == name {
			return r, nil
		}
		if len(others) < 10 && !slices.Contains(others, r.Name) {
			others = append(others, r.Name)
		}
	}
	if name == "" && len(list) > 0 {
		return list[len(list)-1], nil
	}
	if len(others) == 0 {
		return nil, fmt.Errorf("%w: nothing has run in this project yet", ErrNoRun)
	}
	return nil, fmt.Errorf("%w: this project has no journal of \"%s\"; its latest runs are %s, and `paddock ps --all` lists them all",
		ErrNoRun, printable.Text(name), strings.Join(others, ", "))
}
