package launch

import (
	"context"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/egress"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/network"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

func (r *Run) openNetwork(context.Context) (err error) {
	if r.network, err = network.Open(r.draft, r.init.Namespaces, r.init.Process.PID(), r.netRefused); err == nil {
		r.onRelease(func() error { r.network.Proxy.Close(); return nil })
		r.whileInitBuilds(r.network.Proxy.WriteJavaStore)
	}
	return err
}

// netRefused hears of each refusal by the proxy, and reports whether it is to be judged again.
func (r *Run) netRefused(ctx context.Context, refusal egress.Refusal) (again bool) {
	if r.draft.Needs.IsChatter(refusal) {
		r.log.Denied("net", refusal.Target, policy.Decision{Action: policy.Deny, Rule: policy.AgentsOwnCall})
		return false
	}
	if r.askForHost(ctx, refusal) {
		return true
	}
	r.log.Denied("net", refusal.Target, refusal.Decision)
	return false
}

func (r *Run) serveNetwork(context.Context) error {
	defer wire.CloseAll(r.listeners)
	if err := r.network.Serve(r.listeners); err != nil {
		return err
	}
	notices, err := r.network.Publish(r.client, r.Plan().Network.Publish)
	r.warnings = append(r.warnings, notices...)
	return err
}

// scrub replaces each key that stays outside with its stand-in.
func (r *Run) scrub(texts []string) []string { return r.network.Proxy.Scrub(texts) }
