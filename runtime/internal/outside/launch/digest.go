package launch

import (
	"os"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/denial"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/questions"
)

// digest tells of each cause once: as a question if it is one, and else as a refusal.
func (r *Run) digest(outcome *Outcome) (refused, asked string) {
	plan := r.Plan()
	rest := slices.DeleteFunc(slices.Clone(outcome.Denials), func(e denial.Entry) bool {
		return slices.ContainsFunc(outcome.Questions, func(q questions.Question) bool { return asksAbout(q, e) })
	})
	refused = denial.Digest(denial.Causes(plan, rest, outcome.Answers, os.Lstat), outcome.DenialsOmitted, plan.Project)
	return refused, questions.Digest(outcome.Questions, func(q questions.Question) string {
		permit := q.Keeps
		if permit.Operation == policy.OpNet {
			permit.Target = withoutWebPort(permit.Target)
		} else if !permit.IsPath() {
			return ""
		}
		return strings.TrimPrefix(plan.Remedy(permit), "to allow it: ")
	}) + gitHint(plan, outcome.Questions)
}

// gitHint is for a fetch or a push, which the host alone would leave without the person's credentials.
func gitHint(plan *policy.Plan, list []questions.Question) string {
	byGit := func(q questions.Question) bool {
		return q.Operation == string(policy.OpNet) && (strings.HasPrefix(q.Program, "git") || strings.HasSuffix(q.Target, ":22"))
	}
	if plan.Git.Fetch || !slices.ContainsFunc(list, byGit) {
		return ""
	}
	return "  for this project's own remotes, with your credentials, add instead: git.fetch = true, or git.push = [\"agent/*\"]\n"
}

func asksAbout(q questions.Question, e denial.Entry) bool {
	if q.Proposal != "" {
		return e.Target == q.Target
	}
	liftable := policy.Decision{Action: policy.Deny, Rule: e.Rule}.Liftable()
	return liftable && (e.Target == q.Target || q.Keeps.IsPath() && abspath.Within(q.Target, e.Target) && (e.Op == q.Operation || q.Keeps.Operation == policy.OpWrite))
}

// withoutWebPort spells a host as people write it in a policy.
func withoutWebPort(target string) string {
	for _, port := range []string{":80", ":443"} {
		if host, ok := strings.CutSuffix(target, port); ok {
			// The loopback needs its port.
			if permit, err := (policy.Permit{Operation: policy.OpNet, Target: host}).Clean(); err == nil {
				return permit.Target
			}
		}
	}
	return target
}
