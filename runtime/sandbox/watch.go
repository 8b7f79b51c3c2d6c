package sandbox

import (
	"context"
	"path/filepath"
	"time"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/desk"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/live"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
)

// Touch is a change to one of the host's files, as it happens. The sandbox chose the path, so it is not safe to print.
type Touch struct {
	Time time.Time `json:"time"`
	// Verb is "created", "changed", "removed" or "moved".
	Verb string `json:"verb"`
	Path string `json:"path"`
}

// Watch is [Sandbox.Events] for the sandbox with cfg's Name, or else for all of the user's, also those that
// start later. It adds "start" and "change" events. Of a burst of changes it gives only the last.
func Watch(ctx context.Context, cfg Config) (<-chan Event, error) {
	d, err := desk.Open(site.Config(cfg))
	if err != nil {
		return nil, err
	}
	events, err := d.Watch(ctx)
	if err != nil {
		return nil, err
	}
	return publicEvents(ctx, events), nil
}

// Name is what the person knows the sandbox by.
func (e *Enclosure) Name(ctx context.Context) (string, error) {
	return control.Call[string](ctx, filepath.Join(e.dir, draft.InsideSocket), live.RouteName, struct{}{})
}
