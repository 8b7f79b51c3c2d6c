package policy

import (
	"errors"
	"slices"
)

// ForRole returns the plan for a subagent: that of the role named like its type, else that of the
// role "*", else p itself, which is also the main thread's (an empty type). Its Check methods never
// permit what p does not.
func (p *Plan) ForRole(subagentType string) (*Plan, error) {
	role := roleFor(subagentType, p.Roles)
	if role == "" || role == p.Role {
		return p, nil
	}
	if len(p.Layers) == 0 {
		return nil, errors.New("the plan names roles but does not hold their rules; make it with Resolve and Compile")
	}
	policy := merge(p.Layers, role)
	if !slices.ContainsFunc(p.Layers, func(d *Document) bool { return d.roles[role] != nil && d.roles[role].posture != "" }) {
		policy.Posture = p.Posture
	}
	policy.Unprotect, policy.Strict, policy.Agents = p.Unprotect, p.Strict, p.Agents
	policy.Approve = p.Approve // the broker cannot tell a subagent from its parent
	policy.Registries = p.Registries
	if err := policy.permit(p.Layers, p.inheritedPermits()); err != nil {
		return nil, err
	}
	plan := compile(policy, p.Facts)
	plan.Outer, plan.matcher.own = p, p.match().own
	return plan, nil
}

func roleFor(subagentType string, roles []string) string {
	switch {
	case subagentType == "":
	case slices.Contains(roles, subagentType):
		return subagentType
	case slices.Contains(roles, anyRole):
		return anyRole
	}
	return ""
}

// NarrowsWrites reports whether a plan from ForRole may deny a write or a delete that the run's own
// plan permits. If not, the kernel already holds the role to its rules.
func (p *Plan) NarrowsWrites() bool {
	if p.Outer == nil {
		return false
	}
	c := comparison{lower: p.match(), upper: p.Outer.match()}
	c.paths(Write, Delete)
	if c.lower.closed[reading] {
		c.paths(Read) // in the project, writes follow reads
	}
	c.instructions()
	return len(c.found) > 0 || slices.ContainsFunc(p.Rules, func(r Rule) bool {
		return r.Role != "" && r.Action == Deny && (r.Class == Write || r.Class == Delete || r.Class == Protect)
	})
}
