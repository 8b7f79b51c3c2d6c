package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/live"
)

// Enclosure is the sandbox that the calling process is in.
type Enclosure struct {
	dir  string
	plan *policy.Plan
}

// Inside opens the sandbox whose per-run folder is dir, or $PADDOCK_SANDBOX if dir is "".
// Outside any sandbox it returns nil.
func Inside(dir string) (*Enclosure, error) {
	if dir == "" {
		dir = os.Getenv(draft.InsideVariable)
	}
	if dir == "" {
		return nil, nil
	}
	e := &Enclosure{dir: dir, plan: new(policy.Plan)}
	content, err := os.ReadFile(filepath.Join(dir, draft.PlanFile))
	if err == nil {
		err = json.Unmarshal(content, e.plan)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read this sandbox's plan: %w\n  Outside a sandbox, unset %s", err, draft.InsideVariable)
	}
	e.plan = e.plan.Inside()
	return e, nil
}

// Plan is what the sandbox enforces. It takes each path for what it leads to inside.
func (e *Enclosure) Plan() *policy.Plan { return e.plan }

// Probe is [Sandbox.Probe], except that every hidden path is "denied", whether or not it exists.
func (e *Enclosure) Probe(ctx context.Context, path string) ProbeResult {
	return ProbeResult(live.AskProbe(ctx, filepath.Join(e.dir, draft.InsideSocket), path))
}

func (e *Enclosure) post(ctx context.Context, route string, body io.Reader) ([]byte, error) {
	return control.Post(ctx, filepath.Join(e.dir, draft.InsideSocket), route, body)
}
