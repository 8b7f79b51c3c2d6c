// Package proposal keeps new content for protected files until a person has reviewed it.
// Path and content come from a sandbox, which may still be running during the review.
package proposal

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/history"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

const (
	// MaxBytes bounds one proposal's content, and the file that it replaces.
	MaxBytes = 1 << 20
	// MaxPending bounds the proposals of one project.
	MaxPending = 50

	version      = 1
	maxPathBytes = 1024
	idBytes      = 4
)

// Proposal never changes once stored, and its ID is random, so an ID always means the content that was shown.
type Proposal struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// Root is the project or git folder, and Path is relative to it and has no links in it.
	Root    []byte    `json:"root"`
	Path    string    `json:"path"`
	Created time.Time `json:"created"`
	// Base is the SHA-256 of the file when it was proposed, or "" if it was absent.
	Base    string `json:"base"`
	Content []byte `json:"content"`
	// Run names the run that made it, whose journal gets the change when it is applied.
	Run string `json:"run,omitempty"`
}

// Store is the pending proposals of one project.
type Store struct{ dir, run string }

// Open touches nothing.
func Open(dir string) Store { return Store{dir: dir} }

// For returns the store to which a run adds.
func (s Store) For(run string) Store { return Store{s.dir, run} }

// Add stores a proposal, in place of any earlier one for that file.
// The path is absolute, or relative to the project.
func (s Store) Add(plan *policy.Plan, path string, content io.Reader) (Proposal, error) {
	root, relative, err := locate(plan, path)
	if err != nil {
		return Proposal{}, err
	}
	return s.add(root, relative, content)
}

// Offer stores content that the broker has refused for a real path in one of the roots. If the same
// change is waiting already, that proposal is returned, so an id that the person has seen stays good.
func (s Store) Offer(roots []string, path string, content []byte) (Proposal, error) {
	for _, root := range roots {
		relative, ok := strings.CutPrefix(path, root+"/")
		if !ok {
			continue
		}
		if err := checkName(relative); err != nil {
			return Proposal{}, err
		}
		pending, err := s.List()
		if err != nil {
			return Proposal{}, err
		}
		for _, p := range pending {
			if p.Path == relative && string(p.Root) == root && bytes.Equal(p.Content, content) && p.checkUnchanged(p.current()) == nil {
				if p.Run == s.run {
					return p, nil
				}
				p.Run = s.run // applying it is part of the latest run that asked
				return p, s.put(p)
			}
		}
		return s.add(root, relative, bytes.NewReader(content))
	}
	return Proposal{}, errors.New("only a file in a folder that the sandbox may write can be proposed")
}

func (s Store) newProposal(root, relative string) Proposal {
	id := make([]byte, idBytes)
	rand.Read(id)
	return Proposal{Version: version, ID: hex.EncodeToString(id), Root: []byte(root), Path: relative, Created: time.Now().UTC(), Run: s.run}
}

func (s Store) add(root, relative string, content io.Reader) (_ Proposal, err error) {
	p := s.newProposal(root, relative)
	if p.Content, err = io.ReadAll(io.LimitReader(content, MaxBytes+1)); err != nil {
		return Proposal{}, fmt.Errorf("reading the proposed content: %w", err)
	}
	if len(p.Content) > MaxBytes {
		return Proposal{}, fmt.Errorf("the content for %s is over the limit of 1 MiB; ask the person to make this change", relative)
	}
	current, err := p.current()
	if err != nil {
		return Proposal{}, err
	}
	if current.exists && bytes.Equal(current.content, p.Content) {
		return Proposal{}, fmt.Errorf("%s already has this content", relative)
	}
	p.Base = current.digest()
	return p, s.put(p)
}

// locate resolves links now, so that the person reviews the name of the file that will change.
func locate(plan *policy.Plan, path string) (root, relative string, err error) {
	if err := checkName(path); err != nil {
		return "", "", err
	}
	real := path
	if !filepath.IsAbs(real) {
		real = filepath.Join(plan.Project, real)
	}
	real = abspath.Real(real)
	for _, root := range append([]string{plan.Project}, plan.GitDirs...) {
		relative, ok := strings.CutPrefix(real, root+"/")
		if !ok {
			continue
		}
		switch write := plan.Check(policy.Write, real); {
		case write.Permits():
			err = fmt.Errorf("%s is not protected; write it directly", path)
		case !write.Protected:
			err = fmt.Errorf("%s is not a protected file, and writing it is denied by: %s", path, write.Rule)
		case !plan.Check(policy.Read, real).Permits():
			err = fmt.Errorf("%s cannot be read in this sandbox, so it cannot be proposed", path)
		default:
			err = checkName(relative)
		}
		return root, relative, err
	}
	return "", "", fmt.Errorf("%s is not a file in the project; only those can be proposed", path)
}

func checkName(path string) error {
	if path == "" || len(path) > maxPathBytes {
		return fmt.Errorf("a proposal needs a path of 1 to %d bytes", maxPathBytes)
	}
	if !utf8.ValidString(path) || strings.ContainsFunc(path, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return fmt.Errorf("%q has characters that a person could not review; use a plain name", path)
	}
	return nil
}

func (s Store) put(p Proposal) error {
	unlock, err := s.lock()
	if err != nil {
		return err
	}
	defer unlock()
	pending, err := s.List()
	if err != nil {
		return err
	}
	replaced := slices.IndexFunc(pending, func(old Proposal) bool { return old.Path == p.Path && bytes.Equal(old.Root, p.Root) })
	if replaced < 0 && len(pending) >= MaxPending {
		return fmt.Errorf("%d proposals are waiting, which is the limit; the person must apply or drop some (`paddock proposals list`)", MaxPending)
	}
	renewed := replaced >= 0 && pending[replaced].ID == p.ID && pending[replaced].Created.Equal(p.Created)
	if !renewed && slices.ContainsFunc(pending, func(old Proposal) bool { return old.ID == p.ID }) {
		return errors.New("the proposal's random id is taken; propose it again")
	}
	data, err := json.Marshal(p)
	if err == nil {
		err = state.WriteFile(s.file(p.ID), data, 0o600)
	}
	if err == nil && replaced >= 0 && !renewed {
		err = os.Remove(s.file(pending[replaced].ID))
	}
	return err
}

func (s Store) lock() (unlock func(), err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(s.dir)
	if err != nil {
		return nil, err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(dir.Fd()), unix.LOCK_EX)
	}
	if err != nil {
		dir.Close()
		return nil, &fs.PathError{Op: "lock", Path: s.dir, Err: err}
	}
	return func() { dir.Close() }, nil
}

func (s Store) file(id string) string { return filepath.Join(s.dir, id+".json") }

func validID(id string) bool {
	raw, err := hex.DecodeString(id)
	return err == nil && len(raw) == idBytes
}

var errUnknown = errors.New("it may have been replaced, and `paddock proposals list` shows those that are waiting")

func unknown(id string) error { return fmt.Errorf("no proposal has the id %q; %w", id, errUnknown) }

// List returns the pending proposals, oldest first.
func (s Store) List() ([]Proposal, error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var list []Proposal
	for _, entry := range entries {
		p, err := s.Get(strings.TrimSuffix(entry.Name(), ".json"))
		if errors.Is(err, errUnknown) {
			continue
		}
		if err != nil {
			return nil, err
		}
		list = append(list, p)
	}
	slices.SortFunc(list, func(a, b Proposal) int { return a.Created.Compare(b.Created) })
	return list, nil
}

// Get takes a whole ID. A prefix or a path could come to mean other content between review and apply.
func (s Store) Get(id string) (Proposal, error) {
	if !validID(id) {
		return Proposal{}, unknown(id)
	}
	data, err := os.ReadFile(s.file(id))
	if errors.Is(err, fs.ErrNotExist) {
		return Proposal{}, unknown(id)
	}
	if err != nil {
		return Proposal{}, err
	}
	var p Proposal
	err = json.Unmarshal(data, &p)
	if p.Version > patchVersion {
		return Proposal{}, fmt.Errorf("proposal %s has version %d, which a newer paddock wrote; upgrade paddock", id, p.Version)
	}
	if err != nil || p.ID != id || !filepath.IsLocal(p.Path) || !filepath.IsAbs(string(p.Root)) {
		return Proposal{}, fmt.Errorf("the proposal %s is damaged; remove that file", s.file(id))
	}
	return p, nil
}

// Drop forgets a proposal.
func (s Store) Drop(id string) error {
	if !validID(id) {
		return unknown(id)
	}
	err := os.Remove(s.file(id))
	if errors.Is(err, fs.ErrNotExist) {
		return unknown(id)
	}
	return err
}

// Apply writes a proposal's content to its file, and forgets the proposal.
func (s Store) Apply(id string) (Proposal, error) {
	unlock, err := s.lock()
	if err != nil {
		return Proposal{}, err
	}
	defer unlock()
	p, err := s.Get(id)
	if err == nil {
		err = history.Amend(context.Background(), state.Project{Dir: filepath.Dir(s.dir)}.Runs(), p.Run, p.write)
	}
	if err == nil {
		err = s.Drop(id)
	}
	return p, err
}
