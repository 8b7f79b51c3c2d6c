package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/live"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/proposal"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
)

// Proposal is new content for a protected file, waiting for a person. Its ID always means the same content.
type Proposal struct {
	ID string `json:"id"`
	// Path is relative to the project, or absolute for a git folder outside it.
	Path    string    `json:"path"`
	Created time.Time `json:"created"`
	// Diff is against the file as it is now, and is safe to print.
	Diff string `json:"diff"`
	// Obstacle says why Apply would fail, if that is known.
	Obstacle string `json:"obstacle,omitempty"`

	store proposal.Store
}

// Proposals lists those that wait in cfg's project, oldest first.
func Proposals(cfg Config) ([]Proposal, error) {
	s, err := site.Locate(site.Config(cfg))
	if err != nil {
		return nil, err
	}
	store := proposal.Open(s.Project.Proposals())
	stored, err := store.List()
	list := make([]Proposal, len(stored))
	for i, p := range stored {
		list[i] = Proposal{ID: p.ID, Path: p.Path, Created: p.Created, store: store}
		if root := string(p.Root); root != s.Project.Root {
			list[i].Path = filepath.Join(root, p.Path)
		}
		list[i].Diff, list[i].Obstacle = p.Review()
	}
	return list, err
}

// Proposals lists, for the orchestrator alone, those for the files that it may write. They cannot be applied or dropped inside.
func (e *Enclosure) Proposals(ctx context.Context) ([]Proposal, error) {
	return control.Call[[]Proposal](ctx, filepath.Join(e.dir, draft.InsideSocket), live.RouteProposals, struct{}{})
}

// Apply replaces the file atomically, unless it has changed since it was proposed.
func (p Proposal) Apply() error {
	_, err := p.store.Apply(p.ID)
	return err
}

// Drop forgets the proposal.
func (p Proposal) Drop() error { return p.store.Drop(p.ID) }

// Propose hands over the whole new content of a protected file, and returns the proposal's ID.
// A change that the person has approved ahead lands at once, and has the ID "".
func (e *Enclosure) Propose(ctx context.Context, path string, content io.Reader) (id string, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	// One byte past the limit is enough to be told so.
	body, err := io.ReadAll(io.LimitReader(content, proposal.MaxBytes+1))
	if err != nil {
		return "", err
	}
	if held, err := os.ReadFile(path); err == nil && len(body) <= proposal.MaxBytes && e.plan.Check(policy.Write, path).Protected &&
		e.plan.JudgeManifest(path, held, body) == nil {
		return "", os.WriteFile(path, body, 0o644) // the broker judges it again
	}
	answer, err := e.post(ctx, live.RoutePropose+"?path="+url.QueryEscape(path), bytes.NewReader(body))
	if err == nil {
		err = json.Unmarshal(answer, &id)
	}
	return id, err
}
