package launch

import (
	"context"
	"os"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/landing"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/proposal"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/versions"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// judgeContent answers the broker's questions about what may land on a protected path.
func (r *Run) judgeContent(theirs *versions.Store) {
	judge := landing.New(landing.Config{
		Plan: r.Plan, Versions: theirs, Proposals: proposal.Open(r.draft.Site.Project.Proposals()).For(r.Name()), Env: r.draft.Site.Env,
		Proposed: r.askForProposal,
	})
	r.onRequest(func(ctx context.Context, request *wire.Request, _ []*os.File) (wire.Answer, bool) {
		if request.Changes == nil || len(request.Changes.List) == 0 {
			return wire.Answer{}, false
		}
		return judge.Answer(ctx, request.Program, request.Changes), true
	})
	if r.client != nil { // a steward has no init
		r.client.Serve(r.answerRequest)
	}
}
