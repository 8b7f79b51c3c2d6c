package launch

import (
	"context"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/network"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

func (r *Run) openNetwork(context.Context) (err error) {
	if r.network, err = network.Open(r.draft, r.init.Namespaces, r.log.Denied); err == nil {
		r.onRelease(func() error { r.network.Proxy.Close(); return nil })
	}
	return err
}

func (r *Run) serveNetwork(context.Context) error {
	defer wire.CloseAll(r.listeners)
	return r.network.Serve(r.client, r.listeners)
}

// scrub replaces each key that stays outside with its stand-in.
func (r *Run) scrub(texts []string) []string { return r.network.Proxy.Scrub(texts) }
