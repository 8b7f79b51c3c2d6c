package sandbox

import (
	"fmt"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gate"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/load"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
)

// GateResult is the gate's verdict. Violations fail it; Notices are for the person to look at.
type GateResult struct {
	Violations []Finding `json:"violations"`
	Notices    []Finding `json:"notices"`
	// Omitted counts the findings for which the lists had no room.
	Omitted int `json:"omitted,omitempty"`
}

// Finding is one thing that the gate saw.
type Finding struct {
	// Path is relative to the project if it lies there.
	Path string `json:"path"`
	// Where is "work tree", "index", a commit, a ref or "git folder".
	Where  string `json:"where"`
	Reason string `json:"reason"`
}

func newGateResult(r gate.Result) GateResult {
	public := func(f gate.Finding) Finding { return Finding(f) }
	return GateResult{Violations: each(r.Violations, public), Notices: each(r.Notices, public), Omitted: r.Omitted}
}

// Text is the verdict for a terminal, or "" if there is nothing to say.
func (r GateResult) Text() string {
	internal := func(f Finding) gate.Finding { return gate.Finding(f) }
	return gate.Result{Violations: each(r.Violations, internal), Notices: each(r.Notices, internal), Omitted: r.Omitted}.Text()
}

// Gate lists the protected paths that differ from a base commit, in the project's
// commits, index and work tree. An empty base is HEAD. Unless cfg names a policy, the
// base's paddock.toml takes the place of the project's.
func Gate(cfg Config, base string) (GateResult, error) {
	s, err := site.Locate(site.Config(cfg))
	if err != nil {
		return GateResult{}, err
	}
	repo, err := gitrepo.Inspect(s.Project.Root, s.Dirs.Home, s.Env)
	if err != nil {
		return GateResult{}, err
	}
	// The work tree's own policy only says where a sandbox could have put a program.
	local, err := gatePlan(s, s.PolicyRequest(), repo)
	if err != nil {
		request := s.PolicyRequest()
		request.Documents, request.Options = []*policy.Document{policy.Default()}, policy.Options{}
		if local, err = gatePlan(s, request, repo); err != nil {
			return GateResult{}, err
		}
	}
	review, err := gate.OpenReview(repo, base, s.Env, local)
	if err != nil {
		return GateResult{}, err
	}
	defer review.Close()
	request := s.PolicyRequest()
	request.Options.Approve = cfg.Approve
	if cfg.PolicyFile == "" && cfg.Policy == nil {
		document, err := basePolicy(review)
		if err != nil {
			return GateResult{}, err
		}
		request.Documents = []*policy.Document{document}
	}
	plan, err := gatePlan(s, request, repo)
	if err != nil {
		return GateResult{}, err
	}
	// git names the index that it is about to commit when it runs a hook.
	result, err := review.Check(plan, s.Absolute(s.Env.Get("GIT_INDEX_FILE")))
	return newGateResult(result), err
}

// basePolicy is never nil, so that a base without a policy does not fall back on the change's.
func basePolicy(review *gate.Review) (*policy.Document, error) {
	content, ok, err := review.ReadBase(load.ProjectFile)
	if err != nil || !ok {
		return policy.Default(), err
	}
	return policy.Parse(fmt.Sprintf("%.10s:%s", review.Base(), load.ProjectFile), content)
}

func gatePlan(s *site.Site, request load.Request, repo *gitrepo.Repo) (*policy.Plan, error) {
	loaded, err := load.Policy(request)
	if err != nil {
		return nil, err
	}
	facts := s.Facts(loaded)
	if repo != nil {
		repo.AddTo(&facts)
	}
	return policy.Compile(loaded.Policy, facts)
}
