package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Options are a person's flags for one run. They are the last layer.
type Options struct {
	Role      string
	Posture   Action
	Unprotect []string // paths, not patterns: from the project root, "~/" or absolute
	Approve   []string // kinds of change, as for the key approve
	Timeout   time.Duration
	Strict    bool // every protection must be enforced, with no exception
	Agents    AgentFiles
	Permits   []Permit
}

// Resolve merges layers, lowest first, then the role, then the flags. Lists accumulate and the later
// value stands, except that a role's allow list replaces the inherited one. No layers give no policy.
func Resolve(layers []*Document, o Options) (*Policy, error) {
	layers = slices.DeleteFunc(slices.Clone(layers), func(d *Document) bool { return d == nil })
	if len(layers) == 0 {
		return nil, nil
	}
	p := merge(layers, o.Role)
	for _, d := range layers {
		if name := d.orchestrator; name != "" && (name == anyRole || !slices.Contains(p.Roles, name)) {
			return nil, fmt.Errorf("%s: the orchestrator %q is not a role; %s",
				place(d.file, d.base.lines["orchestrator"]), name, roleAdvice(name, p.Roles))
		}
	}
	if err := p.checkTeam(layers); err != nil {
		return nil, err
	}
	if o.Role != "" && !slices.Contains(p.Roles, o.Role) {
		return nil, fmt.Errorf("there is no role %q; %s", o.Role, roleAdvice(o.Role, p.Roles))
	}
	if o.Posture != "" {
		var err error
		if p.Posture, err = parsePosture(string(o.Posture)); err != nil {
			return nil, err
		}
	}
	if o.Timeout < 0 {
		return nil, fmt.Errorf("the timeout %s is negative; give a length of time such as 30m", o.Timeout)
	}
	if slices.Contains(o.Unprotect, "") {
		return nil, errors.New("the path to unprotect is empty; name a file or a folder")
	}
	for _, kind := range o.Approve {
		if err := checkApproval(kind); err != nil {
			return nil, err
		}
	}
	p.Approve = union(p.Approve, o.Approve)
	p.Limits.Timeout = cmp.Or(o.Timeout, p.Limits.Timeout)
	p.Unprotect, p.Strict, p.Agents = slices.Clone(o.Unprotect), o.Strict, o.Agents
	if err := p.permit(layers, o.Permits); err != nil {
		return nil, err
	}
	return p, nil
}

func roleAdvice(name string, roles []string) string {
	if name == anyRole {
		return "name one role"
	}
	define := "define it as [roles." + tomlString(name) + "]"
	if len(roles) == 0 {
		return define
	}
	return "use one of " + strings.Join(roles, ", ") + ", or " + define
}

// merge applies every layer's top level and then every layer's table for the role.
func merge(layers []*Document, role string) *Policy {
	p := &Policy{Posture: Ask, Role: role}
	keep := false
	for i, d := range layers {
		p.Orchestrator = cmp.Or(d.orchestrator, p.Orchestrator)
		p.Roles = append(p.Roles, d.roleNames()...)
		keep = keep || d.narrowOnly || len(d.roles) > 0
		if d.narrowOnly {
			p.dropGrants(&d.base, func(Rule) bool { return true })
		}
		p.apply(&d.base, i)
	}
	for i, d := range layers {
		if s := d.roles[role]; s != nil {
			// A role's lists in several files accumulate like any others.
			p.dropGrants(s, func(r Rule) bool { return r.Role == "" || d.narrowOnly })
			p.apply(s, i)
		}
	}
	p.mergeTeam(layers)
	slices.Sort(p.Roles)
	p.Roles = slices.Compact(p.Roles)
	if keep {
		p.Layers = layers
	}
	return p
}

// dropGrants makes way for the allow lists of s. Inherited ask rules, and delete rules under a new
// write list, would grant paths that the new list leaves out, so they become bounded by it.
func (p *Policy) dropGrants(s *section, inherited func(Rule) bool) {
	replaced := func(c Class) bool { _, ok := s.allowLists[c]; return ok }
	gone := func(r Rule) bool { return r.Action == Allow && replaced(r.Class) && inherited(r) }
	p.Rules = slices.DeleteFunc(p.Rules, gone)
	p.Exceptions = slices.DeleteFunc(p.Exceptions, gone)
	p.Closed = slices.DeleteFunc(p.Closed, replaced)
	for i, r := range p.Rules {
		if r.Class.isPath() && r.Action != Deny && inherited(r) && (replaced(r.Class) || r.Class == Delete && replaced(Write)) {
			p.Rules[i].Bounded = true
		}
	}
}

func (p *Policy) apply(s *section, layer int) {
	p.Posture = cmp.Or(s.posture, p.Posture)
	p.Rules = appendInLayer(p.Rules, s.rules, layer)
	p.Exceptions = appendInLayer(p.Exceptions, s.exceptions, layer)
	for _, c := range []Class{Read, Write, Delete} {
		if entries, ok := s.allowLists[c]; ok && entries == 0 {
			p.Closed = union(p.Closed, []Class{c})
		}
	}
	p.Approve = union(p.Approve, s.approve)
	p.OwnCaches = union(p.OwnCaches, s.caches)
	p.Git.apply(s.git)
	p.Env.Pass = union(p.Env.Pass, s.env.Pass)
	if p.Env.Set == nil && s.env.Set != nil {
		p.Env.Set = map[string]string{}
	}
	maps.Copy(p.Env.Set, s.env.Set)
	p.Limits = Limits{
		Memory:  cmp.Or(s.limits.Memory, p.Limits.Memory),
		CPUs:    cmp.Or(s.limits.CPUs, p.Limits.CPUs),
		Pids:    cmp.Or(s.limits.Pids, p.Limits.Pids),
		Timeout: cmp.Or(s.limits.Timeout, p.Limits.Timeout),
	}
	p.Network.Publish = union(p.Network.Publish, s.network.Publish)
	p.Network.Sockets = union(p.Network.Sockets, s.network.Sockets)
	p.Network.CA = cmp.Or(s.network.CA, p.Network.CA)
	if s.setsShared {
		p.Network.Shared = s.network.Shared
	}
	for _, key := range s.keys {
		p.Keys = append(slices.DeleteFunc(p.Keys, func(k Key) bool { return k.Env == key.Env }), key)
	}
}

func appendInLayer(to, rules []Rule, layer int) []Rule {
	to = slices.Grow(to, len(rules))
	for _, r := range rules {
		r.Layer = layer
		to = append(to, r)
	}
	return to
}

func union[T comparable](list, more []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(append(list, more...), func(item T) bool {
		duplicate := seen[item]
		seen[item] = true
		return duplicate
	})
}
