// Package export writes a plan as the config of an agent that runs without paddock.
package export

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors"
)

// Request says what to export, and where.
type Request struct {
	// Agent is one of projectors.Projected.
	Agent string
	Plan  *policy.Plan
	// Hook is the shell command that judges each tool call.
	Hook string
	Dir  string
	// Force replaces a file that paddock would own but did not write.
	Force bool
}

// Change is what happened to one file.
type Change struct {
	Path string `json:"path"`
	// Action is written, unchanged or removed.
	Action string `json:"action"`
}

// Report is the result of an export.
type Report struct {
	Files   []Change `json:"files"`
	Notices []string `json:"notices"`
}

// edit is a file's present and future content. Nil means that it is absent.
type edit struct {
	name      string
	old, next []byte
}

// Run decides every change before it makes the first, so a refusal changes nothing.
func Run(r Request) (Report, error) {
	if err := os.MkdirAll(r.Dir, 0o755); err != nil {
		return Report{}, err
	}
	// The folder may be a fresh clone, whose links must not lead a write out of it.
	root, err := os.OpenRoot(r.Dir)
	if err != nil {
		return Report{}, err
	}
	defer root.Close()
	edits, notices, err := decide(root, r)
	if err != nil {
		return Report{}, err
	}
	report := Report{Notices: append(notices, "without paddock these rules are guard rails in the agent: the kernel enforces none, and network rules, variables and limits do not apply")}
	for _, e := range edits {
		action, err := e.apply(root)
		if err != nil {
			return report, err
		}
		report.Files = append(report.Files, Change{Path: filepath.Join(r.Dir, e.name), Action: action})
	}
	return report, nil
}

func decide(root *os.Root, r Request) (edits []edit, notices []string, err error) {
	for _, file := range projectors.Find(r.Agent).Export {
		old, err := read(root, file.Name)
		if err != nil {
			return nil, nil, err
		}
		ours, future := file.Ours(old)
		if err := mayReplace(r, file.Name, old == nil || ours || file.Merged, future); err != nil {
			return nil, nil, err
		}
		next, more, err := file.Content(r.Plan, r.Hook, old)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", filepath.Join(r.Dir, file.Name), err)
		}
		edits, notices = append(edits, edit{file.Name, old, next}), append(notices, more...)
	}
	// Another agent's file goes only if nothing in it is the user's.
	for _, other := range projectors.All() {
		for _, file := range slices.Backward(other.Export) {
			old, _ := read(root, file.Name)
			if ours, _ := file.Ours(old); ours && len(old) > 0 && other.Name != r.Agent {
				edits = append(edits, edit{file.Name, old, nil})
			}
		}
	}
	return edits, notices, nil
}

func mayReplace(r Request, name string, ours bool, future error) error {
	switch path := filepath.Join(r.Dir, name); {
	case ours || r.Force:
		return nil
	case future != nil:
		return fmt.Errorf("%s: %w", path, future)
	default:
		return fmt.Errorf("%s was not written by paddock; move its content elsewhere, or replace it with --force", path)
	}
}

func read(root *os.Root, name string) ([]byte, error) {
	info, err := root.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("in %s: %w", root.Name(), err)
	case !info.Mode().IsRegular() || info.Size() > 16*policy.MaxSize:
		return nil, fmt.Errorf("%s is not a config file; move it away", filepath.Join(root.Name(), name))
	}
	return root.ReadFile(name)
}

func (e edit) apply(root *os.Root) (action string, err error) {
	switch {
	case e.next == nil:
		err = root.Remove(e.name)
		// Remove takes a folder only if it is empty, but would take any link.
		for dir := filepath.Dir(e.name); dir != "."; dir = filepath.Dir(dir) {
			if info, err := root.Lstat(dir); err == nil && info.IsDir() {
				_ = root.Remove(dir)
			}
		}
		return "removed", err
	case bytes.Equal(e.old, e.next):
		return "unchanged", nil
	}
	if err := root.MkdirAll(filepath.Dir(e.name), 0o755); err != nil {
		return "", err
	}
	if info, err := root.Lstat(e.name); err == nil && info.Mode().Type() == fs.ModeSymlink {
		// A rename would replace the link.
		return "written", root.WriteFile(e.name, e.next, 0o644)
	}
	return "written", renameio.WriteFile(e.name, e.next, 0o644, renameio.WithRoot(root))
}
