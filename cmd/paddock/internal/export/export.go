// Package export writes a plan as the config of an agent that runs without paddock.
package export

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/claude"
	"github.com/paddock-sandbox/paddock/projectors/codex"
)

// Request says what to export, and where.
type Request struct {
	// Agent is "claude" or "codex".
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
	decide := forClaude
	if r.Agent == "codex" {
		decide = forCodex
	}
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

func forClaude(root *os.Root, r Request) ([]edit, []string, error) {
	old, err := read(root, claude.ExportFile)
	if err != nil {
		return nil, nil, err
	}
	ours, err := claude.Exported(old)
	if err := mayReplace(r, claude.ExportFile, old == nil || ours, err); err != nil {
		return nil, nil, err
	}
	settings, notices := claude.Export(r.Plan, r.Hook)
	edits := []edit{{claude.ExportFile, old, settings}}
	// A Codex file goes only if nothing in it is the user's.
	for _, name := range []string{codex.ExportRulesFile, codex.ExportConfigFile} {
		if old, _ := read(root, name); len(old) > 0 {
			if rest, err := codex.Withdraw(old); err == nil && len(rest) == 0 {
				edits = append(edits, edit{name, old, nil})
			}
		}
	}
	return edits, notices, nil
}

func forCodex(root *os.Root, r Request) ([]edit, []string, error) {
	oldConfig, configErr := read(root, codex.ExportConfigFile)
	oldRules, rulesErr := read(root, codex.ExportRulesFile)
	if err := errors.Join(configErr, rulesErr); err != nil {
		return nil, nil, err
	}
	rest, err := codex.Withdraw(oldRules)
	if err := mayReplace(r, codex.ExportRulesFile, err == nil && len(rest) == 0, err); err != nil {
		return nil, nil, err
	}
	config, rules, err := codex.Export(r.Plan, r.Hook, oldConfig)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", filepath.Join(r.Dir, codex.ExportConfigFile), err)
	}
	edits := []edit{{codex.ExportConfigFile, oldConfig, config}, {codex.ExportRulesFile, oldRules, rules}}
	old, _ := read(root, claude.ExportFile)
	if ours, _ := claude.Exported(old); ours {
		edits = append(edits, edit{claude.ExportFile, old, nil})
	}
	notices := []string{"Codex reads these files only in a project that you trust, and runs the hook, which holds the file rules, only after you accept it with /hooks"}
	if slices.ContainsFunc(r.Plan.Rules, func(rule policy.Rule) bool { return rule.Class == policy.Write && rule.Action != policy.Deny }) {
		notices = append(notices, "Codex's own sandbox is set by the posture alone; write.allow does not widen it")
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
	mode := fs.FileMode(0o644)
	if info, err := root.Lstat(e.name); err == nil && info.Mode().Type() == fs.ModeSymlink {
		// A rename would replace the link.
		return "written", root.WriteFile(e.name, e.next, mode)
	} else if err == nil {
		mode = info.Mode().Perm()
	}
	temp := e.name + "." + rand.Text()
	if err = root.WriteFile(temp, e.next, mode); err == nil {
		err = root.Rename(temp, e.name)
	}
	if err != nil {
		_ = root.Remove(temp)
	}
	return "written", err
}
