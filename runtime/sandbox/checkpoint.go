package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/history"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
)

// Checkpoint is a moment of a run to come back to.
type Checkpoint struct {
	// Run is set by [MarkCheckpoint].
	Run string `json:"run,omitempty"`
	// Number counts from 1. The run's start is 0.
	Number int `json:"number"`
	// Label may come from a sandbox, so escape it before you show it.
	Label string    `json:"label"`
	Time  time.Time `json:"time"`
	// By is "prompt", "person" or "undo".
	By string `json:"by,omitempty"`
}

func newCheckpoint(c history.Checkpoint) Checkpoint {
	return Checkpoint{Number: c.Number, Label: c.Label, Time: c.Time, By: c.By}
}

// MarkCheckpoint adds one to the live run that cfg.Name names, or else to the only one of cfg's project.
func MarkCheckpoint(ctx context.Context, cfg Config, label string) (Checkpoint, error) {
	s, err := history.Locate(site.Config(cfg))
	if err != nil {
		return Checkpoint{}, err
	}
	run, marked, err := history.MarkLive(ctx, s, cfg.Name, label)
	if err != nil {
		return Checkpoint{}, err
	}
	checkpoint := newCheckpoint(marked)
	checkpoint.Run = run.Name
	return checkpoint, nil
}

// Checkpoint marks the start of a request to the agent, labelled with the prompt's first words.
func (e *Enclosure) Checkpoint(ctx context.Context, prompt string) error {
	body, err := json.Marshal(history.Label(prompt))
	if err == nil {
		_, err = e.post(ctx, history.RouteCheckpoint, bytes.NewReader(body))
	}
	return err
}
