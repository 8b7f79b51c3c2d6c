package sandbox

import (
	"fmt"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gate"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/load"
)

// Gate lists the protected paths that differ from a base commit, in the project's
// commits, index and work tree. An empty base is HEAD. Unless cfg names a policy, the
// base's paddock.toml takes the place of the project's.
func Gate(cfg Config, base string) (GateResult, error) {
	s, err := locate(cfg)
	if err != nil {
		return GateResult{}, err
	}
	repo, err := gitrepo.Inspect(s.project.Root, s.dirs.Home, s.env)
	if err != nil {
		return GateResult{}, err
	}
	// The work tree's own policy only says where a sandbox could have put a program.
	local, err := s.gatePlan(s.policyRequest(), repo)
	if err != nil {
		request := s.policyRequest()
		request.Documents, request.Options = []*policy.Document{policy.Default()}, policy.Options{}
		if local, err = s.gatePlan(request, repo); err != nil {
			return GateResult{}, err
		}
	}
	review, err := gate.OpenReview(repo, base, s.env, local)
	if err != nil {
		return GateResult{}, err
	}
	defer review.Close()
	request := s.policyRequest()
	if cfg.PolicyFile == "" && cfg.Policy == nil {
		document, err := basePolicy(review)
		if err != nil {
			return GateResult{}, err
		}
		request.Documents = []*policy.Document{document}
	}
	plan, err := s.gatePlan(request, repo)
	if err != nil {
		return GateResult{}, err
	}
	// git names the index that it is about to commit when it runs a hook.
	return review.Check(plan, s.absolute(s.env.Get("GIT_INDEX_FILE")))
}

// basePolicy is never nil, so that a base without a policy does not fall back on the change's.
func basePolicy(review *gate.Review) (*policy.Document, error) {
	content, ok, err := review.ReadBase(load.ProjectFile)
	if err != nil || !ok {
		return policy.Default(), err
	}
	return policy.Parse(fmt.Sprintf("%.10s:%s", review.Base(), load.ProjectFile), content)
}

func (s *site) gatePlan(request load.Request, repo *gitrepo.Repo) (*policy.Plan, error) {
	loaded, err := load.Policy(request)
	if err != nil {
		return nil, err
	}
	facts := s.factsOf(loaded)
	if repo != nil {
		repo.AddTo(&facts)
	}
	return policy.Compile(loaded.Policy, facts)
}
