package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/projectors/spec"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

const (
	choicesVersion = 1
	maxChoices     = 256 << 10
)

// choices are what the person chose in the agent's runs in one project. They lie beside the agent's folder, out of any sandbox's reach.
type choices struct {
	Version int      `json:"version"`
	List    []choice `json:"choices"`
}

// choice is one setting. A list holds only the items that were added.
type choice struct {
	File string `json:"file"`
	tree.Change
	// Host is the JSON of the host's value at the time. Once that differs, the person has chosen again there.
	Host string `json:"host"`
}

func (l Launch) choicesFile() string { return l.Layout.Agent.Host + ".choices.json" }

func (l Launch) readChoices() (kept choices, err error) {
	data, err := readHost(l.choicesFile())
	if err != nil || data == nil {
		return kept, err
	}
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.UseNumber()
	err = decoder.Decode(&kept)
	switch {
	case kept.Version > choicesVersion:
		return kept, fmt.Errorf("%s has version %d: a newer paddock wrote it; upgrade paddock", l.choicesFile(), kept.Version)
	case err != nil || slices.ContainsFunc(kept.List, func(c choice) bool { return len(c.Keys) == 0 }):
		return kept, fmt.Errorf("%s is damaged; remove it, which forgets the model, theme and approvals chosen in this project", l.choicesFile())
	}
	return kept, nil
}

func valueText(doc tree.Map, keys []string) string {
	text, _ := json.Marshal(tree.At[any](doc, keys...))
	return string(text)
}

// applyTo makes the choices for a file in what the host has there, and reports whether there were any.
func (kept choices) applyTo(doc tree.Map, file spec.Saved, approvals bool) (changed bool) {
	host := tree.Clone(doc)
	for _, c := range kept.List {
		if c.File != file.Name || !spec.Covers(file.Lasting, c.Keys) && (!approvals || !spec.Covers(file.Approvals, c.Keys)) {
			continue
		}
		if added, isList := c.Value.([]any); isList && spec.Covers(file.Approvals, c.Keys) {
			c.Value = union(tree.At[[]any](doc, c.Keys...), added)
		} else if c.Host != valueText(host, c.Keys) {
			continue
		}
		c.Apply(doc)
		changed = true
	}
	return changed
}

// union keeps only strings.
func union(lists ...[]any) (all []any) {
	seen := map[string]bool{}
	for _, item := range slices.Concat(lists...) {
		if text, ok := item.(string); ok && !seen[text] {
			all, seen[text] = append(all, text), true
		}
	}
	return all
}

// keepChoices records changes to a file that the host has as host.
func (l Launch) keepChoices(file spec.Saved, host tree.Map, changes []tree.Change) error {
	if len(changes) == 0 {
		return nil
	}
	lock, err := os.Open(filepath.Dir(l.choicesFile()))
	if err != nil {
		return err
	}
	defer lock.Close()
	_ = unix.Flock(int(lock.Fd()), unix.LOCK_EX) // where that fails, the later of two runs wins
	kept, err := l.readChoices()
	if err != nil {
		return err
	}
	for _, change := range changes {
		kept.List = slices.DeleteFunc(kept.List, func(old choice) bool {
			same := old.File == file.Name && len(old.Keys) >= len(change.Keys) && slices.Equal(old.Keys[:len(change.Keys)], change.Keys)
			earlier, _ := old.Value.([]any)
			if added, isList := change.Value.([]any); same && isList && spec.Covers(file.Approvals, change.Keys) {
				change.Value = union(earlier, added)
			}
			return same
		})
		kept.List = append(kept.List, choice{File: file.Name, Change: change, Host: valueText(host, change.Keys)})
	}
	kept.Version = choicesVersion
	data, err := json.Marshal(kept)
	if err != nil {
		return err
	}
	if len(data) > maxChoices {
		return errors.New("the choices kept for this project would exceed 256 KiB; remove " + l.choicesFile() + " to start afresh")
	}
	return state.WriteFile(l.choicesFile(), data, 0o600)
}
