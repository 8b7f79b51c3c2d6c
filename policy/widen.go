package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy/internal/endpoint"
)

// Widenings lists, as lines safe to print, what the last of the layers permits beyond the layers
// below it, in any role. It judges by effect, and counts what it cannot show to be harmless. Of the
// options it uses Posture and Agents, and of the facts Project, Home and Links.
func Widenings(layers []*Document, o Options, f Facts) []string {
	if len(layers) == 0 {
		return nil
	}
	f = Facts{Project: f.Project, Home: f.Home, Links: f.Links}
	below, top := layers[:len(layers)-1], layers[len(layers)-1]
	c := comparison{doc: top}
	known := merge(below, "").Roles
	matcherOf := func(layers []*Document, role string) *matcher {
		p := merge(layers, role)
		// Whoever asks for posture deny expects a read-only project, which an allow list would undo.
		if flag, _ := parsePosture(string(o.Posture)); flag == Deny {
			p.Posture = Deny
		}
		p.Agents = o.Agents
		return newMatcher(p, &f)
	}
	for _, role := range append([]string{""}, merge(layers, "").Roles...) {
		// A new role takes its subagents away from "*", so that is what it is measured against.
		c.lower, c.upper = matcherOf(below, roleFor(role, known)), matcherOf(layers, role)
		c.hiddenSettings()
		c.everything()
		c.brief()
		c.delegations(func(target string) *matcher { return matcherOf(layers, target) })
	}
	return union(nil, c.found)
}

func (p *Policy) checkNarrowing(f Facts) error {
	for i, d := range p.Layers {
		if !d.narrowOnly {
			continue
		}
		if found := Widenings(p.Layers[:i+1], Options{Agents: p.Agents}, f); len(found) > 0 {
			return fmt.Errorf("refusing to start: %s may only narrow the policy below it, but it widens it:\n    %s\n"+
				"  Remove that, or move it to the policy below", printable.Text(d.file), strings.Join(found[:min(len(found), 20)], "\n    "))
		}
	}
	return nil
}

// comparison collects what upper permits and lower does not.
type comparison struct {
	lower, upper *matcher
	doc          *Document // the layer that tells them apart, if one does
	found        []string
}

// everything compares all that a sandbox may do.
func (c *comparison) everything() {
	c.paths(Read, Write, Delete)
	c.restrictions()
	c.hosts()
	c.commands()
	c.instructions()
	c.settings()
	c.git()
}

// setting reports a value, with its place if the layer sets it.
func (c *comparison) setting(key, value string) {
	line := key + " " + value
	if c.doc != nil {
		role := c.upper.policy.Role
		if s := c.doc.roles[role]; s != nil && s.lines[key] > 0 {
			line = "roles." + role + "." + line + " (" + place(c.doc.file, s.lines[key]) + ")"
		} else if n := c.doc.base.lines[key]; n > 0 {
			line += " (" + place(c.doc.file, n) + ")"
		} else if role != "" {
			line += " for the role " + role
		}
	}
	c.found = append(c.found, printable.Text(line))
}

type ruleID struct {
	list    listID
	pattern string
	bounded bool
}

func (r Rule) id() ruleID { return ruleID{r.list(), r.Pattern, r.Bounded} }

func (p *Policy) ruleIDs() map[ruleID]bool {
	ids := make(map[ruleID]bool, len(p.Rules))
	for _, r := range p.Rules {
		ids[r.id()] = true
	}
	return ids
}

// added returns upper's rules that lower does not have.
func (c *comparison) added(keep func(Rule) bool) []Rule {
	inherited := c.lower.policy.ruleIDs()
	return slices.DeleteFunc(slices.Clone(c.upper.policy.Rules), func(r Rule) bool { return inherited[r.id()] || !keep(r) })
}

// restrictions finds denials and prompts that a new role escapes by no longer being "*".
func (c *comparison) restrictions() {
	kept := map[string]bool{}
	excepted := map[listID]bool{}
	for _, r := range c.upper.policy.Exceptions {
		excepted[r.list()] = true
	}
	for _, r := range c.upper.policy.Rules {
		if !excepted[r.list()] {
			kept[listKey(r.Class, r.Action)+" "+r.Pattern] = true
		}
	}
	role := c.upper.policy.Role
	for _, r := range c.lower.policy.Rules {
		if r.Action != Allow && r.Role != "" && r.Role != role && !kept[listKey(r.Class, r.Action)+" "+r.Pattern] {
			c.found = append(c.found, "the role "+role+" escapes "+r.String())
		}
	}
}

func (c *comparison) hosts() {
	for _, r := range c.added(func(r Rule) bool { return r.Class == Net && r.Action == Allow }) {
		if wanted, err := endpoint.ParseRule(r.Pattern); err != nil || !c.lower.opensAll(wanted) {
			c.found = append(c.found, r.String())
		}
	}
}

func (m *matcher) opensAll(wanted endpoint.Rule) bool {
	if m.policy.Network.Shared {
		return true
	}
	if wanted.Host == "localhost" && !m.opensAll(endpoint.Rule{Pattern: endpoint.Pattern{Host: "::1", Port: wanted.Port}, Requests: wanted.Requests}) {
		return false
	}
	ports := []int{wanted.Port}
	if wanted.Port == endpoint.NoPort && wanted.Host != "*" {
		ports = []int{80, 443}
	}
	many := strings.Contains(wanted.Pattern.String(), "*")
	includes := func(r hostRule) bool { return r.Requests.Cover(wanted.Requests) }
	_, isAddress := endpoint.Address(endpoint.Key(wanted.Host))
	for _, port := range ports {
		if port == endpoint.NoPort {
			port = endpoint.AnyPort
		}
		// Naming an address opens more than "*" does, and an exception may lie inside a wildcard.
		if !slices.ContainsFunc(m.hosts.matching(wanted.Host, port, includes), func(r hostRule) bool {
			if slices.ContainsFunc(m.hosts.requestRules(wanted.Host, port), func(e hostRule) bool { return e.exception && e.list == r.list }) {
				return false
			}
			return r.decision.Action == Allow && (!isAddress || r.Host != "*") && (!many || !m.policy.hasExceptions(r.list))
		}) {
			return false
		}
	}
	return true
}

func (p *Policy) hasExceptions(list listID) bool {
	return slices.ContainsFunc(p.Exceptions, func(r Rule) bool { return r.list() == list })
}

func (c *comparison) commands() {
	lower := c.lower.policy
	for _, r := range c.added(func(r Rule) bool { return r.Class == Run && r.Action != Deny }) {
		before := lower.Posture
		if deciding := c.lower.commands.deciding(r.Words()); deciding != nil && !lower.hasExceptions(deciding.list()) {
			// An inherited ask or deny still wins, but ask is open where the posture was not.
			if before = deciding.Action; before != Allow {
				continue
			}
		}
		if r.Action.strictness() < before.strictness() {
			c.found = append(c.found, r.String())
		}
	}
}

func (c *comparison) instructions() {
	if c.upper.policy.orchestrates() && !c.lower.policy.orchestrates() {
		c.setting("orchestrator", tomlString(c.upper.policy.Orchestrator))
	}
}

func (c *comparison) settings() {
	lower, upper := c.lower.policy, c.upper.policy
	if upper.Posture.strictness() < lower.Posture.strictness() {
		c.setting("posture", tomlString(string(upper.Posture)))
	}
	for _, kind := range upper.Approve {
		if !slices.Contains(lower.Approve, kind) {
			c.setting("approve", tomlString(kind))
		}
	}
	for _, path := range upper.OwnCaches {
		if !slices.Contains(lower.OwnCaches, path) {
			c.setting("caches", tomlString(path))
		}
	}
	for _, name := range upper.Env.Pass {
		if !lower.Env.Passes(name) {
			c.setting("env.pass", tomlString(name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(upper.Env.Set)) {
		if value, ok := lower.Env.Set[name]; !ok || value != upper.Env.Set[name] {
			c.setting("env.set."+name, tomlString(upper.Env.Set[name]))
		}
	}
	for _, key := range upper.Keys {
		if !slices.Contains(lower.Keys, key) {
			c.setting("keys."+key.Env, "for "+tomlString(key.Host))
		}
	}
	c.network(c.lower.facts.placeFiles(lower.Network), c.upper.facts.placeFiles(upper.Network))
	looser(c, "memory", lower.Limits.Memory, upper.Limits.Memory)
	looser(c, "cpus", lower.Limits.CPUs, upper.Limits.CPUs)
	looser(c, "pids", lower.Limits.Pids, upper.Limits.Pids)
	looser(c, "timeout", lower.Limits.Timeout, upper.Limits.Timeout)
}

func (c *comparison) network(lower, upper Network) {
	for _, port := range upper.Publish {
		if !slices.Contains(lower.Publish, port) {
			c.setting("network.publish", fmt.Sprint(port))
		}
	}
	for _, socket := range upper.Sockets {
		if !slices.Contains(lower.Sockets, socket) {
			c.setting("network.sockets", tomlString(socket))
		}
	}
	if upper.Shared && !lower.Shared {
		c.setting("network.shared", "true")
	}
	if upper.CA != "" && upper.CA != lower.CA {
		c.setting("network.ca", tomlString(upper.CA))
	}
}

func looser[T cmp.Ordered](c *comparison, name string, lower, upper T) {
	var none T
	if lower != none && (upper == none || upper > lower) {
		c.setting("limits."+name, fmt.Sprint("above ", lower))
	}
}
