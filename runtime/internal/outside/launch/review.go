package launch

import (
	"cmp"
	"context"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/landing"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/proposal"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/questions"
)

// askForProposal makes a question of a proposal, and reports whether it was applied while the writer waited.
func (r *Run) askForProposal(ctx context.Context, p landing.Offer) (applied bool) {
	if r.asking.board == nil {
		return false // a container has no questions
	}
	if abspath.WithinAny(r.Plan().Private, p.Target()) {
		return false // not a file of the host's
	}
	store := proposal.Open(r.draft.Site.Project.Proposals())
	diff, obstacle := p.Review()
	if obstacle != "" {
		return false // the diff is not of the change that a yes would make
	}
	q := questions.Question{Operation: string(policy.OpWrite), Target: p.Target(), Program: p.Program, Proposal: p.ID, Diff: diff}
	if q.Reason = p.Dependencies(); q.Reason != "" {
		q.Keeps = policy.Permit{Operation: policy.OpApprove, Target: "dependencies"}
	} else {
		q.Reason = cmp.Or(p.Cause, r.Plan().Check(policy.Write, q.Target).Rule)
	}
	entry := r.post(questions.Ask{
		Question: q,
		Allow:    func(context.Context) (string, error) { _, err := store.Apply(p.ID); return "", err },
		Deny:     func() error { return store.Drop(p.ID) },
		Moot:     func() bool { _, err := store.Get(p.ID); return err != nil },
	})
	// A question also ends when its proposal is dropped or replaced, so only the file can tell.
	return p.MayWait && entry.Wait(ctx) && p.Landed()
}
