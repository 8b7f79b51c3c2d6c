package questions

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

const (
	version  = 1
	leftFile = "questions.json"
	maxLeft  = 100
)

// NextNumber counts up across all of a user's runs. A number that was shown for one question therefore
// never answers another, whichever sandboxes have come and gone meanwhile.
func NextNumber(dirs state.Dirs) (int, error) {
	file, err := state.Lock(filepath.Join(dirs.State, "last-question"))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 32))
	if err != nil {
		return 0, err
	}
	last, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	next := max(last, 0) + 1
	// One write of a fixed width, so the file is never empty or mixed.
	_, err = file.WriteAt(fmt.Appendf(nil, "%-31d\n", next), 0)
	return next, err
}

type leftRecord struct {
	Version   int        `json:"version"`
	Questions []Question `json:"questions"`
}

// Left returns the questions that a project's ended runs left open.
func Left(project state.Project) ([]Question, error) {
	path := filepath.Join(project.Dir, leftFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var record leftRecord
	err = pathjson.Unmarshal(content, &record)
	if record.Version > version {
		return nil, fmt.Errorf("%s has version %d, which a newer paddock wrote; upgrade paddock", printable.Text(path), record.Version)
	}
	if err != nil {
		return nil, nil //nolint:nilerr // The next run asks again, and replaces the file.
	}
	return record.Questions, nil
}

// LeftAnywhere is Left for every project.
func LeftAnywhere(dirs state.Dirs) (all []Question, err error) {
	parent := filepath.Dir(dirs.Project("/").Dir)
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		left, failure := Left(state.Project{Dir: filepath.Join(parent, entry.Name())})
		all, err = append(all, left...), errors.Join(err, failure)
	}
	return all, err
}

// Leave keeps the open questions of a run that began at started. Those of runs that had ended by then
// go: if they still mattered, this run asked them again. A proposal's stays, as its content does.
func Leave(project state.Project, started time.Time, open []Question) error {
	if _, err := os.Lstat(filepath.Join(project.Dir, leftFile)); err != nil && len(open) == 0 {
		return nil //nolint:nilerr // There is nothing to keep or to drop.
	}
	return changeLeft(project, func(left []Question) []Question {
		left = append(slices.DeleteFunc(left, func(q Question) bool {
			return q.Proposal == "" && q.Ended.Before(started) || slices.ContainsFunc(open, q.Repeats)
		}), open...)
		for i := range left {
			left[i].Diff = "" // the proposal has it
		}
		return left[max(0, len(left)-maxLeft):]
	})
}

// Forget drops the left questions that settled accepts.
func Forget(project state.Project, settled func(Question) bool) error {
	return changeLeft(project, func(left []Question) []Question { return slices.DeleteFunc(left, settled) })
}

func changeLeft(project state.Project, edit func([]Question) []Question) error {
	if _, err := os.Lstat(project.Dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	lock, err := state.Lock(filepath.Join(project.Dir, "questions.lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	left, err := Left(project)
	if err != nil {
		return err
	}
	path := filepath.Join(project.Dir, leftFile)
	if left = edit(left); len(left) == 0 {
		return os.RemoveAll(path)
	}
	content, err := pathjson.Marshal(leftRecord{Version: version, Questions: left})
	if err != nil {
		return err
	}
	return state.WriteFile(path, content, 0o600)
}
