package policy

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy/internal/endpoint"
)

type hostRule struct {
	endpoint.Rule
	list      listID
	exception bool
	decision  Decision
}

// loosens reports whether the entry is an allow, or an exception to a deny.
func (r hostRule) loosens() bool { return r.exception == (r.list.action == Deny) }

func (r hostRule) covers(host string, port int) bool {
	if r.decision.Action == Allow {
		return r.Opens(port) && (r.Host != "*" || endpoint.Public(host))
	}
	return r.Closes(port)
}

// cancels reports whether an exception cancels an entry whose host is no more specific than its own.
func (r hostRule) cancels(entry hostRule) bool {
	narrower := r.Host == entry.Host && r.Requests.Cover(entry.Requests) && !entry.Requests.Cover(r.Requests)
	return r.list == entry.list && !narrower
}

// requestFilter says which request rules count in a question.
type requestFilter func(hostRule) bool

// someRequest asks whether any request may pass, and everyRequest whether all may.
func someRequest(r hostRule) bool  { return r.loosens() }
func everyRequest(r hostRule) bool { return !r.loosens() }

// hostRules is keyed by host pattern: "*", "*.suffix", a name or an address.
type hostRules map[string][]hostRule

func newHostRules(p *Policy, agentHosts []string) hostRules {
	rules := hostRules{}
	add := func(text string, r hostRule) {
		var err error
		if r.Rule, err = endpoint.ParseRule(text); err == nil {
			key := endpoint.Key(r.Host)
			rules[key] = append(rules[key], r)
			if r.Host == "localhost" {
				rules["::1"] = append(rules["::1"], r)
			}
		}
	}
	for _, r := range p.Rules {
		if r.Class == Net {
			for _, entry := range p.entriesOf(r) {
				add(entry, hostRule{list: r.list(), decision: r.decision()})
			}
		}
	}
	for _, r := range p.Exceptions {
		if r.Class == Net {
			for _, entry := range p.entriesOf(r) {
				add(entry, hostRule{list: r.list(), exception: true})
			}
		}
	}
	for _, host := range agentHosts {
		if !strings.Contains(host, "*") {
			add(host, hostRule{decision: Decision{Action: Allow, Rule: "the agent's own host (built in)"}})
		}
	}
	return rules
}

// patternsOf lists the keys whose entries are about a host, the most specific first.
func patternsOf(host string) []string {
	keys := []string{endpoint.Key(host)}
	if _, isAddress := endpoint.Address(host); !isAddress {
		for _, suffix, ok := strings.Cut(host, "."); ok; _, suffix, ok = strings.Cut(suffix, ".") {
			keys = append(keys, "*."+suffix)
		}
	}
	return append(keys, "*")
}

// matching returns the rules in force for a host and port, the most specific first. An exception
// cancels the entries of its list that are no more specific than it is.
func (rules hostRules) matching(host string, port int, counts requestFilter) []hostRule {
	applies := func(r hostRule) bool { return r.covers(host, port) && (r.Requests == nil || counts(r)) }
	var found, exceptions []hostRule
	for _, key := range patternsOf(host) {
		for _, r := range rules[key] {
			if r.exception && applies(r) {
				exceptions = append(exceptions, r)
			}
		}
		for _, r := range rules[key] {
			if !r.exception && applies(r) && !slices.ContainsFunc(exceptions, func(e hostRule) bool { return e.cancels(r) }) {
				found = append(found, r)
			}
		}
	}
	return found
}

// deciding returns the deny that covers a host and port, else the most specific allow.
func (rules hostRules) deciding(host string, port int, counts requestFilter) (hostRule, bool) {
	found := rules.matching(host, port, counts)
	if len(found) == 0 {
		return hostRule{}, false
	}
	return found[max(0, slices.IndexFunc(found, func(r hostRule) bool { return r.decision.Action == Deny }))], true
}

// CheckNet decides a connection to a name or an address literal. Case, a final dot and the spelling
// of an international name make no difference. The posture never opens a host.
// Where JudgesRequests is true, each request on the connection must pass CheckRequest as well.
func (p *Plan) CheckNet(host string, port int) Decision {
	return p.CheckRequest(Request{Host: host, Port: port})
}

// CheckLookup decides whether a name resolves inside, which it does if any of its ports is open.
func (p *Plan) CheckLookup(name string) Decision {
	const unusualPort = 1
	ports := []int{443, 80, unusualPort}
	host, _ := endpoint.Host(name)
	for plan := p; plan != nil; plan = plan.Outer {
		for _, key := range patternsOf(host) {
			for _, r := range plan.match().hosts[key] {
				ports = append(ports, r.Port)
			}
		}
	}
	for _, port := range ports {
		if d := p.CheckNet(name, port); d.Permits() {
			return d
		}
	}
	return p.CheckNet(name, ports[0])
}

// OpensAddress reports whether an allow rule names this very address, if only for some requests,
// and no deny covers it. A loopback, private or link-local address is reachable only then.
func (p *Plan) OpensAddress(a netip.AddrPort) bool {
	r, ok := p.match().hosts.deciding(a.Addr().Unmap().String(), int(a.Port()), someRequest)
	return ok && r.decision.Action == Allow && r.Host != "*" && (p.Outer == nil || p.Outer.OpensAddress(a))
}

// behindName is for an address that a name leads to. Requests are then judged by the name, so
// the address's own request rules hold only if they can refuse the whole connection.
func behindName(r hostRule) bool { return !r.loosens() && r.Host != "*" }

// NamesAddress is OpensAddress for an address that an allowed name resolves to.
func (p *Plan) NamesAddress(a netip.AddrPort) bool {
	r, ok := p.match().hosts.deciding(a.Addr().Unmap().String(), int(a.Port()), behindName)
	return ok && r.decision.Action == Allow && r.Host != "*" && (p.Outer == nil || p.Outer.NamesAddress(a))
}

// DeniesAddress returns the deny rule that names an address, if one does. It is for the addresses
// that an allowed name resolves to.
func (p *Plan) DeniesAddress(a netip.AddrPort) (Decision, bool) {
	r, ok := p.match().hosts.deciding(a.Addr().Unmap().WithZone("").String(), int(a.Port()), behindName)
	if ok && r.decision.Action == Deny && r.Host != "*" {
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
				if port := netip.AddrPortFrom(address, uint16(r.Port)); p.OpensAddress(port) {
					ports = append(ports, port)
				}
			}
		}
	}
	slices.SortFunc(ports, netip.AddrPort.Compare)
	return slices.Compact(ports)
}
