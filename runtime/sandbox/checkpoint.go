package sandbox

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/history"
)

// Checkpoint marks the start of a request to the agent, labelled with the prompt's first words.
func (e *Enclosure) Checkpoint(ctx context.Context, prompt string) error {
	body, err := json.Marshal(history.Label(prompt))
	if err == nil {
		_, err = e.post(ctx, history.RouteCheckpoint, bytes.NewReader(body))
	}
	return err
}
