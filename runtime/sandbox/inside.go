package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/probe"
)

// The per-run folder's files.
const (
	planFile     = "plan.json"
	insideSocket = "inside.sock"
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
		dir = os.Getenv(insideVariable)
	}
	if dir == "" {
		return nil, nil
	}
	e := &Enclosure{dir: dir, plan: new(policy.Plan)}
	content, err := os.ReadFile(filepath.Join(dir, planFile))
	if err == nil {
		err = json.Unmarshal(content, e.plan)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read this sandbox's plan: %w\n  Outside a sandbox, unset %s", err, insideVariable)
	}
	return e, nil
}

// Plan is what the sandbox enforces.
func (e *Enclosure) Plan() *policy.Plan { return e.plan }

// Probe is [Sandbox.Probe], except that every hidden path is "denied", whether or not it exists.
func (e *Enclosure) Probe(ctx context.Context, path string) ProbeResult {
	return askProbe(ctx, filepath.Join(e.dir, insideSocket), path)
}

func (e *Enclosure) post(ctx context.Context, route string, body io.Reader) ([]byte, error) {
	return control.Post(ctx, filepath.Join(e.dir, insideSocket), route, body)
}

func askProbe(ctx context.Context, socket, path string) ProbeResult {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout+time.Second)
	defer cancel()
	result, err := control.Call[ProbeResult](ctx, socket, routeProbe, probeRequest{Path: path})
	if err != nil {
		return ProbeResult{Path: path, Outcome: probe.Unknown, Detail: "the sandbox did not answer: " + err.Error()}
	}
	return result
}
