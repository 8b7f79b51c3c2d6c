package launch

import (
	"errors"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/landing"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/live"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/proposal"
)

func init() {
	route(insiders, "POST "+live.RoutePropose, (*Run).servePropose)
	route(insiders, "POST "+live.RouteProposals, (*Run).serveProposals)
}

// errNoProposals is the answer in a container with no steward, where the store would be lost when it ends.
var errNoProposals = errors.New("nobody can review a proposal from a container whose project is in no volume; write the new content to an unprotected file, and say where it is")

func (r *Run) servePropose(w http.ResponseWriter, request *http.Request) {
	if r.engine != nil {
		control.Fail(w, http.StatusForbidden, errNoProposals)
		return
	}
	// The store refuses names that a person could not review. The project's own name is exempt: they chose it.
	path := strings.TrimPrefix(request.URL.Query().Get("path"), r.draft.Site.Project.Root+"/")
	p, err := proposal.Open(r.draft.Site.Project.Proposals()).For(r.Name()).Add(r.Plan(), path, request.Body)
	if err != nil {
		control.Fail(w, http.StatusBadRequest, err)
		return
	}
	r.askForProposal(request.Context(), landing.Offer{Proposal: p, Program: "paddock propose"})
	control.Answer(w, p.ID)
}

// serveProposals shows the orchestrator what the other roles propose for the files that it may write.
func (r *Run) serveProposals(w http.ResponseWriter, _ *http.Request) {
	plan := r.Plan()
	if plan.Role == "" || plan.Role != plan.Orchestrator {
		control.Fail(w, http.StatusForbidden, errors.New("`paddock proposals` does not work inside a sandbox, where only the orchestrator reads them; run it on the host"))
		return
	}
	stored, err := proposal.Open(r.draft.Site.Project.Proposals()).List()
	if err != nil {
		control.Fail(w, http.StatusInternalServerError, err)
		return
	}
	shown := []live.Proposal{}
	for _, p := range stored {
		if path := filepath.Join(string(p.Root), p.Path); plan.Check(policy.Write, path).Permits() && plan.Check(policy.Read, path).Permits() {
			diff, obstacle := p.Review()
			shown = append(shown, live.Proposal{ID: p.ID, Path: p.Path, Created: p.Created, Diff: diff, Obstacle: obstacle})
		}
	}
	control.Answer(w, shown)
}
