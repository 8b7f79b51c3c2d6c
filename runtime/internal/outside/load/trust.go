package load

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

const (
	recordVersion = 1
	maxShown      = 20
)

// record is what a person has accepted for one project.
type record struct {
	Version int    `json:"version"`
	Project string `json:"project"`
	// Repository is the main work tree, if Project is another.
	Repository string            `json:"repository,omitempty"`
	SHA256     string            `json:"sha256,omitempty"` // of the project's policy file
	Links      map[string]string `json:"links,omitempty"`  // granted paths that lead out of the project
}

// Review is what in a project needs a person's trust.
type Review struct {
	Widenings []string // by the project's own policy file
	Links     []string // granted links that lead out of the project
	path      string   // of the record
	current   record
	hasFile   bool
	// switches is the folder of the versions that runs replaced, and loosened says that one was tighter.
	switches string
	loosened bool
}

// Inspect reads the layers and says what in them needs trust.
func Inspect(r Request) (*Review, error) {
	l, err := read(r)
	if err != nil {
		return nil, err
	}
	return l.review()
}

func (l *loaded) review() (*Review, error) {
	r := &Review{current: record{Version: recordVersion, Project: l.Project, Links: l.movableLinks()}, hasFile: l.projectText != nil}
	if r.hasFile {
		r.Widenings = policy.Widenings(l.layers, l.Options, l.facts)
		r.current.SHA256 = digest(l.projectText)
	}
	for _, path := range slices.Sorted(maps.Keys(r.current.Links)) {
		r.Links = append(r.Links, printable.Text(strings.TrimPrefix(path, l.Project+"/")+" is a link to "+r.current.Links[path]))
	}
	if l.TrustDir != "" {
		r.path = recordPath(l.TrustDir, l.Project)
	}
	if l.TrustDir == "" || l.File != "" || len(l.Documents) > 0 {
		return r, nil
	}
	r.switches = switchesDir(l.TrustDir, l.Project)
	loosenings, err := l.loosenings(r.switches)
	r.loosened = len(loosenings) > 0
	r.Widenings = append(r.Widenings, slices.DeleteFunc(loosenings, func(line string) bool { return slices.Contains(r.Widenings, line) })...)
	return r, err
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func recordPath(trustDir, project string) string {
	return filepath.Join(trustDir, digest([]byte(project))+".json")
}

// stored returns the project's record, or an empty one.
func (r *Review) stored() (record, error) {
	if r.path == "" {
		return record{}, nil
	}
	text, err := readSmallFile(r.path)
	if errors.Is(err, fs.ErrNotExist) {
		return record{}, nil
	} else if err != nil {
		return record{}, err
	}
	var stored record
	err = pathjson.Unmarshal(text, &stored)
	if stored.Version > recordVersion {
		return record{}, fmt.Errorf("the trust record %s has version %d and this paddock reads version %d; upgrade paddock, or run `paddock trust --revoke`",
			printable.Text(r.path), stored.Version, recordVersion)
	}
	// A damaged record trusts nothing, and trusting again replaces it.
	if err != nil || stored.Version != recordVersion || stored.Project != r.current.Project {
		return record{}, nil
	}
	return stored, nil
}

// Trusted reports whether a run may start: nothing needs trust, or exactly this was accepted.
func (r *Review) Trusted() (bool, error) {
	if len(r.Widenings)+len(r.Links) == 0 || r.loosened {
		return !r.loosened, nil
	}
	stored, err := r.stored()
	if err != nil {
		return false, err
	}
	for path, target := range r.current.Links {
		if stored.Links[path] != target {
			return false, nil
		}
	}
	return len(r.Widenings) == 0 || stored.SHA256 == r.current.SHA256 || r.trustedInFamily(), nil
}

func (r *Review) refusal() error {
	if trusted, err := r.Trusted(); trusted || err != nil {
		return err
	}
	cause, remedy := ProjectFile+" widens the sandbox, and you have not trusted it as it is now", "Read it, then run `paddock trust`."
	if r.loosened {
		cause = "a run or an undo has left " + ProjectFile + " looser than it was, and you have not trusted it since"
	} else if len(r.Widenings) == 0 {
		cause = "the policy grants a link that leads out of the project, and you have not trusted its target"
		remedy = "Name the target itself in the policy, or run `paddock trust` with the same --policy."
	}
	lines := slices.Concat(r.Widenings, r.Links)
	if len(lines) > maxShown {
		lines = append(lines[:maxShown], fmt.Sprintf("and %d more; `paddock trust --check` lists them all", len(lines)-maxShown))
	}
	return errors.New("refusing to start: " + cause + ".\n    " + strings.Join(lines, "\n    ") + "\n  " + remedy)
}

// Accept records the content and the links that Inspect read, in place of any earlier ones.
func (r *Review) Accept() error {
	if r.path == "" {
		return errors.New("there is no state folder to record trust in; set HOME or XDG_STATE_HOME")
	}
	stored, err := r.stored()
	if err != nil {
		return err
	}
	accepted := r.current
	if !r.hasFile {
		accepted.SHA256 = stored.SHA256
	}
	if main := gitrepo.MainWorkTree(accepted.Project); main != accepted.Project {
		accepted.Repository = main
	}
	if err := accepted.write(r.path); err != nil {
		return err
	}
	if err := os.RemoveAll(r.switches); err != nil || !r.hasFile {
		return err
	}
	return r.retireOthers()
}

func (r record) write(path string) error {
	text, err := json.MarshalIndent(pathjson.Escaped(r), "", "  ")
	if err != nil {
		return err
	}
	return state.WriteFile(path, append(text, '\n'), 0o600)
}

// Revoke forgets what was trusted for a project, and for the other work trees of its repository.
func Revoke(trustDir, project string) error {
	for _, path := range append(slices.Collect(maps.Keys(family(trustDir, project))), recordPath(trustDir, project)) {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
