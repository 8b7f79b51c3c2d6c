package launch

import (
	"errors"
	"net/http"
	"strings"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/live"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/proposal"
)

func init() { route(insiders, "POST "+live.RoutePropose, (*Run).servePropose) }

// errNoProposals is the answer in a container, where the store would be lost when it ends.
var errNoProposals = errors.New("nobody can review a proposal from inside a container; write the new content to an unprotected file, and say where it is")

func (r *Run) servePropose(w http.ResponseWriter, request *http.Request) {
	if r.engine != nil {
		control.Fail(w, http.StatusForbidden, errNoProposals)
		return
	}
	// The store refuses names that a person could not review. The project's own name is exempt: they chose it.
	path := strings.TrimPrefix(request.URL.Query().Get("path"), r.draft.Site.Project.Root+"/")
	p, err := proposal.Open(r.draft.Site.Project.Proposals()).Add(r.Plan(), path, request.Body)
	if err != nil {
		control.Fail(w, http.StatusBadRequest, err)
		return
	}
	control.Answer(w, p.ID)
}
