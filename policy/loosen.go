package policy

import "slices"

// Loosenings lists, as lines safe to print, what one version of the last layer permits beyond an earlier
// version of it, in any role. It takes the same options and facts as Widenings.
func Loosenings(below []*Document, before, after *Document, o Options, f Facts) []string {
	f = Facts{Project: f.Project, Home: f.Home, Links: f.Links}
	older, newer := append(slices.Clip(below), before), append(slices.Clip(below), after)
	matcherOf := func(layers []*Document, role string) *matcher {
		p := merge(layers, roleFor(role, merge(layers, "").Roles))
		p.Agents = o.Agents
		return newMatcher(p, &f)
	}
	c := comparison{doc: after}
	for _, role := range union([]string{""}, slices.Concat(merge(older, "").Roles, merge(newer, "").Roles)) {
		c.lower, c.upper = matcherOf(older, role), matcherOf(newer, role)
		c.everything()
		c.lifted()
	}
	return union(nil, c.found)
}

// lifted finds what no later layer can do, and so only another version can: drop a limit, or cut a hole in one.
func (c *comparison) lifted() {
	lower, upper := c.lower.policy, c.upper.policy
	has := func(rules []Rule, r Rule, actions ...Action) bool {
		return slices.ContainsFunc(rules, func(other Rule) bool {
			return other.Class == r.Class && other.Pattern == r.Pattern && slices.Contains(actions, other.Action)
		})
	}
	for _, r := range lower.Rules {
		if r.Action != Allow && !has(upper.Rules, r, r.Action, Deny) {
			c.found = append(c.found, "no longer "+r.String())
		}
	}
	for _, r := range upper.Exceptions {
		if r.Action != Allow && !has(lower.Exceptions, r, r.Action) && lower.hasList(r.list()) {
			c.found = append(c.found, "a new exception to "+r.String())
		}
	}
	for _, r := range lower.Exceptions {
		if r.Action == Allow && !has(upper.Exceptions, r, Allow) && upper.hasList(r.list()) {
			c.found = append(c.found, "no longer an exception to "+r.String())
		}
	}
}

func (p *Policy) hasList(list listID) bool {
	return slices.ContainsFunc(p.Rules, func(r Rule) bool { return r.Class == list.class && r.Action == list.action })
}
