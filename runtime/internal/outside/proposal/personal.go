package proposal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// This file is for the person's own settings and notes, outside the project. The launcher chooses their folders.

// patchVersion is that of a proposal whose Content is a list of changes to a JSON file. An agent rewrites
// such a file all day, so a whole new content would be out of date before anyone had read it.
const patchVersion = 2

// personal returns the proposal that waits for a file, or one with only its place filled in.
func (s Store) personal(path string) (Proposal, error) {
	path = abspath.Real(path)
	root := filepath.Dir(path)
	for _, err := os.Stat(root); errors.Is(err, fs.ErrNotExist); _, err = os.Stat(root) {
		root = filepath.Dir(root)
	}
	pending, err := s.List()
	if at := slices.IndexFunc(pending, func(p Proposal) bool { return filepath.Join(string(p.Root), p.Path) == path }); at >= 0 {
		return pending[at], nil
	}
	relative, _ := filepath.Rel(root, path)
	return Proposal{Root: []byte(root), Path: relative}, errors.Join(err, checkName(relative))
}

// Amend proposes what change makes of a file, or of the content that is already proposed for it.
func (s Store) Amend(path string, change func(content []byte) ([]byte, error)) (id string, err error) {
	p, err := s.personal(path)
	if err != nil {
		return "", err
	}
	now, err := p.current()
	if err != nil {
		return "", err
	}
	var content []byte
	if p.ID != "" && p.Base == now.digest() {
		content, _ = change(p.Content)
	}
	if content == nil {
		if content, err = change(now.content); err != nil {
			return "", err
		}
	}
	p, err = s.add(string(p.Root), p.Path, bytes.NewReader(content))
	return p.ID, err
}

// Patch proposes changes to a JSON file, after those that are already proposed for it.
func (s Store) Patch(path string, changes []tree.Change) (id string, err error) {
	p, err := s.personal(path)
	if err != nil {
		return "", err
	}
	earlier, _ := p.changes()
	next := s.newProposal(string(p.Root), p.Path)
	next.Version = patchVersion
	if next.Content, err = json.Marshal(append(earlier, changes...)); err != nil {
		return "", err
	}
	if len(next.Content) > MaxBytes {
		return "", fmt.Errorf("the changes to %s are over the limit of 1 MiB", p.Path)
	}
	return next.ID, s.put(next)
}

func (p Proposal) changes() (list []tree.Change, err error) {
	decoder := json.NewDecoder(bytes.NewReader(p.Content))
	decoder.UseNumber()
	if p.Version != patchVersion || decoder.Decode(&list) != nil || slices.ContainsFunc(list, func(c tree.Change) bool { return len(c.Keys) == 0 }) {
		return nil, fmt.Errorf("the proposal %s is damaged; drop it", p.ID)
	}
	return list, nil
}

// patched returns the file's new content, and the part of it that changes, before and after.
func (p Proposal) patched() (whole, before, after []byte, err error) {
	changes, err := p.changes()
	if err != nil {
		return nil, nil, nil, err
	}
	data, err := os.ReadFile(filepath.Join(string(p.Root), p.Path))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil, err
	}
	old, err := tree.ParseJSON(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err != nil {
		return nil, nil, nil, fmt.Errorf("%s: %w; correct it first", p.Path, err)
	}
	next, from, to := tree.Clone(old), tree.Map{}, tree.Map{}
	for _, c := range changes {
		c.Apply(next)
	}
	for _, c := range tree.Diff(old, next) {
		tree.Change{Keys: c.Keys, Value: tree.At[any](old, c.Keys...)}.Apply(from)
		c.Apply(to)
	}
	return tree.FormatJSON(next), tree.FormatJSON(from), tree.FormatJSON(to), nil
}

func (p Proposal) writePatch() error {
	whole, _, _, err := p.patched()
	if err != nil {
		return err
	}
	return state.WriteFile(filepath.Join(string(p.Root), p.Path), whole, 0o600)
}
