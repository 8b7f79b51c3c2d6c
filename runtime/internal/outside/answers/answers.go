// Package answers keeps what a person has allowed for a project's later runs. The record lies outside
// the repository, and covers all of its work trees.
package answers

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// Source is what `plan` and `why` show beside a rule that a saved answer made.
const Source = "saved answer"

const version = 1

type record struct {
	Version    int    `json:"version"`
	Repository string `json:"repository"`
	// A path in the project is relative, so that it means the same in each work tree.
	Permits []policy.Permit `json:"permits"`
}

// Store is the saved answers of one repository, as seen from one of its work trees.
type Store struct{ file, project, repository string }

// Open reads nothing of the store yet.
func Open(dirs state.Dirs, project string) Store {
	repository := gitrepo.MainWorkTree(project)
	sum := sha256.Sum256([]byte(repository))
	return Store{filepath.Join(dirs.State, "answers", hex.EncodeToString(sum[:16])+".json"), project, repository}
}

// List returns the saved permits, oldest first.
func (s Store) List() ([]policy.Permit, error) {
	content, err := os.ReadFile(s.file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the saved answers: %w", err)
	}
	var stored record
	err = pathjson.Unmarshal(content, &stored)
	if stored.Version > version {
		return nil, fmt.Errorf("the saved answers in %s have version %d, which a newer paddock wrote; upgrade paddock", printable.Text(s.file), stored.Version)
	}
	for i := 0; err == nil && i < len(stored.Permits); i++ {
		permit := stored.Permits[i]
		if permit.IsPath() && filepath.IsLocal(permit.Target) {
			permit.Target = filepath.Join(s.project, permit.Target)
		}
		permit.Source = Source
		stored.Permits[i], err = permit.Clean()
	}
	if err != nil || stored.Version != version {
		return nil, fmt.Errorf("the saved answers in %s are damaged; remove that file, and answer again", printable.Text(s.file))
	}
	return stored.Permits, nil
}

// InForce is List without the paths that now lead somewhere else, which it returns apart. They were
// saved without links, and a sandbox that could write there may have made one since.
func (s Store) InForce() (permits, moved []policy.Permit, err error) {
	saved, err := s.List()
	for _, permit := range saved {
		if permit.IsPath() && !abspath.Plain(permit.Target) {
			moved = append(moved, permit)
		} else {
			permits = append(permits, permit)
		}
	}
	return permits, moved, err
}

// Save adds a permit, unless it is there.
func (s Store) Save(permit policy.Permit) error {
	permit.Source = Source
	return s.change(func(saved []policy.Permit) ([]policy.Permit, error) {
		if slices.Contains(saved, permit) {
			return saved, nil
		}
		return append(saved, permit), nil
	})
}

// ErrNotSaved is the error of Forget for a permit that is not there.
var ErrNotSaved = errors.New("is not a saved answer of this project; `paddock questions --saved` lists them")

// Forget removes a permit from every role that has it.
func (s Store) Forget(permit policy.Permit) error {
	return s.change(func(saved []policy.Permit) ([]policy.Permit, error) {
		kept := slices.DeleteFunc(slices.Clone(saved), func(p policy.Permit) bool {
			return p.Operation == permit.Operation && p.Target == permit.Target
		})
		if len(kept) == len(saved) {
			return nil, fmt.Errorf("%s %w", permit.Words(), ErrNotSaved)
		}
		return kept, nil
	})
}

func (s Store) change(edit func([]policy.Permit) ([]policy.Permit, error)) error {
	lock, err := state.Lock(filepath.Join(filepath.Dir(s.file), "lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	permits, err := s.List()
	if err == nil {
		permits, err = edit(permits)
	}
	if err != nil {
		return err
	}
	for i := range permits {
		permit := &permits[i]
		if permit.Source = ""; permit.IsPath() && abspath.Within(s.project, permit.Target) {
			permit.Target = filepath.Clean("." + permit.Target[len(s.project):])
		}
	}
	content, err := pathjson.Marshal(record{Version: version, Repository: s.repository, Permits: permits})
	if err != nil {
		return err
	}
	return state.WriteFile(s.file, append(content, '\n'), 0o600)
}
