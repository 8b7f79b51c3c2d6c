package policy

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy/internal/endpoint"
)

type hostRule struct {
	endpoint.Pattern
	list      listID
	exception bool
	decision  Decision
}

// hostRules is keyed by host pattern: "*", "*.suffix", a name or an address.
type hostRules map[string][]hostRule

func newHostRules(p *Policy, agentHosts []string) hostRules {
	rules := hostRules{}
	add := func(text string, r hostRule) {
		var err error
		if r.Pattern, err = endpoint.Parse(text); err == nil {
			key := endpoint.Key(r.Host)
			rules[key] = append(rules[key], r)
			if r.Host == "localhost" {
				rules["::1"] = append(rules["::1"], r)
			}
		}
	}
	for _, r := range p.Rules {
		if r.Class == Net {
			add(r.Pattern, hostRule{list: r.list(), decision: r.decision()})
		}
	}
	for _, r := range p.Exceptions {
		if r.Class == Net {
			add(r.Pattern, hostRule{list: r.list(), exception: true})
		}
	}
	for _, host := range agentHosts {
		if !strings.Contains(host, "*") {
			add(host, hostRule{decision: Decision{Action: Allow, Rule: "the agent's own host (built in)"}})
		}
	}
	return rules
}

// matching returns the rules in force for a host and port, the most specific first. An exception
// cancels the entries of its list that are no more specific than it is.
func (rules hostRules) matching(host string, port int) []hostRule {
	keys := []string{endpoint.Key(host)}
	if _, isAddress := endpoint.Address(host); !isAddress {
		for _, suffix, ok := strings.Cut(host, "."); ok; _, suffix, ok = strings.Cut(suffix, ".") {
			keys = append(keys, "*."+suffix)
		}
	}
	var found []hostRule
	var excepted []listID
	for _, key := range append(keys, "*") {
		for _, r := range rules[key] {
			if r.exception && r.Closes(port) {
				excepted = append(excepted, r.list)
			}
		}
		for _, r := range rules[key] {
			covers := r.Closes(port)
			if r.decision.Action == Allow {
				covers = r.Opens(port) && (key != "*" || endpoint.Public(host))
			}
			if covers && !r.exception && !slices.Contains(excepted, r.list) {
				found = append(found, r)
			}
		}
	}
	return found
}

// deciding returns the deny that covers a host and port, else the most specific allow.
func (rules hostRules) deciding(host string, port int) (hostRule, bool) {
	found := rules.matching(host, port)
	if len(found) == 0 {
		return hostRule{}, false
	}
	return found[max(0, slices.IndexFunc(found, func(r hostRule) bool { return r.decision.Action == Deny }))], true
}

// CheckNet decides a connection to a name or an address literal. Case, a final dot and the spelling
// of an international name make no difference. The posture never opens a host.
func (p *Plan) CheckNet(host string, port int) Decision {
	d := p.match().checkNet(host, port)
	return p.bounded(d, func(outer *Plan) Decision { return outer.CheckNet(host, port) })
}

func (m *matcher) checkNet(host string, port int) Decision {
	host, ok := endpoint.Host(host)
	if !ok || port < 1 || port > 65535 {
		return Decision{Action: Deny, Rule: "not a host and port"}
	}
	if r, ok := m.hosts.deciding(host, port); ok {
		return r.decision
	}
	if m.policy.Network.Shared {
		return Decision{Action: Allow, Rule: "network.shared = true"}
	}
	wanted := endpoint.Pattern{Host: host, Port: port}
	if _, local := wanted.Loopback(); !local && (port == 80 || port == 443) {
		wanted.Port = endpoint.NoPort
	}
	return Decision{Action: Deny, Rule: noRule, Remedy: m.allowLine(Net, wanted.String())}
}

// NamesAddress reports whether an allow rule names this very address, and no deny covers it.
// A loopback, private or link-local address is reachable only then.
func (p *Plan) NamesAddress(a netip.AddrPort) bool {
	r, ok := p.match().hosts.deciding(a.Addr().Unmap().String(), int(a.Port()))
	return ok && r.decision.Action == Allow && r.Host != "*" && (p.Outer == nil || p.Outer.NamesAddress(a))
}

// DeniesAddress returns the deny rule that names an address, if one does. It is for the addresses
// that an allowed name resolves to.
func (p *Plan) DeniesAddress(a netip.AddrPort) (Decision, bool) {
	if r, ok := p.match().hosts.deciding(a.Addr().Unmap().WithZone("").String(), int(a.Port())); ok && r.decision.Action == Deny && r.Host != "*" {
		return r.decision, true
	}
	if p.Outer != nil {
		return p.Outer.DeniesAddress(a)
	}
	return Decision{}, false
}

func (p *Plan) loopbackPorts() []netip.AddrPort {
	var ports []netip.AddrPort
	for _, rules := range p.match().hosts {
		for _, r := range rules {
			if address, ok := r.Loopback(); ok && r.Port > 0 {
				if port := netip.AddrPortFrom(address, uint16(r.Port)); p.NamesAddress(port) {
					ports = append(ports, port)
				}
			}
		}
	}
	slices.SortFunc(ports, netip.AddrPort.Compare)
	return slices.Compact(ports)
}
