package policy

import (
	"maps"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy/internal/endpoint"
)

// Request is an HTTP request, or a whole connection if it has no method.
type Request struct {
	Method string
	Host   string
	Port   int
	Path   string // as it is sent, without the query
	// Keyed says that it carries a kept key for this host. The host then needs no allow entry,
	// unless request rules say what is allowed there.
	Keyed bool
}

// String spells the request as the entry of network.allow that covers it and little else.
func (r Request) String() string {
	place := endpoint.Pattern{Host: r.Host, Port: r.Port}
	if _, local := place.Loopback(); !local && (r.Port == 80 || r.Port == 443) {
		place.Port = endpoint.NoPort
	}
	if r.Method == "" {
		return place.String()
	}
	return strings.ToUpper(r.Method) + " " + place.String() + endpoint.EscapePath(r.Path)
}

// CheckRequest decides a request by the rules for its host and by those with a method and a path.
// To be allowed it must match however a server reads its path. To be denied one reading is enough.
func (p *Plan) CheckRequest(r Request) Decision {
	d := p.match().checkRequest(r)
	return p.bounded(d, func(outer *Plan) Decision { return outer.CheckRequest(r) })
}

func (m *matcher) checkRequest(r Request) Decision {
	var ok bool
	if r.Host, ok = endpoint.Host(r.Host); !ok || r.Port < 1 || r.Port > 65535 {
		return Decision{Action: Deny, Rule: "not a host and port"}
	}
	entries := m.hosts.requestRules(r.Host, r.Port)
	if len(entries) == 0 {
		r.Method = ""
	}
	counts, unclear := requestFilter(someRequest), false
	if r.Method != "" {
		method, path := strings.ToUpper(r.Method), endpoint.ReadPath(r.Path)
		unclear = path == nil
		counts = func(rule hostRule) bool {
			if rule.loosens() {
				return rule.Requests.Surely(method, path)
			}
			return rule.Requests.Possibly(method, path)
		}
	}
	if rule, ok := m.hosts.deciding(r.Host, r.Port, counts); ok {
		return rule.decision
	}
	switch {
	case m.policy.Network.Shared:
		return Decision{Action: Allow, Rule: "network.shared = true"}
	case r.Keyed && !slices.ContainsFunc(entries, func(rule hostRule) bool { return rule.list.action == Allow }):
		return Decision{Action: Allow, Rule: "the host of a kept key (built in)"}
	case unclear:
		return Decision{Action: Deny, Rule: "servers differ on where this path leads, so no rule can allow it (built in)"}
	case r.Method != "":
		r.Method = endpoint.Method(r.Method)
	}
	return Decision{Action: Deny, Rule: noRule, Remedy: m.allowLine(Net, r.String())}
}

// requestRules lists the entries with a method that are about a host and port.
func (rules hostRules) requestRules(host string, port int) (found []hostRule) {
	for _, key := range patternsOf(host) {
		for _, r := range rules[key] {
			if r.Requests != nil && r.covers(host, port) {
				found = append(found, r)
			}
		}
	}
	return found
}

// JudgesRequests reports whether the answer for a host and port depends on the request, so that
// the proxy has to look inside its connections.
func (p *Plan) JudgesRequests(host string, port int) bool {
	rules := p.match().hosts
	if host, ok := endpoint.Host(host); ok && len(rules.requestRules(host, port)) > 0 {
		if r, ok := rules.deciding(host, port, everyRequest); !ok || r.decision.Action != Allow {
			return true
		}
	}
	return p.Outer != nil && p.Outer.JudgesRequests(host, port)
}

// RequestHosts lists the hosts of the request rules: names, addresses, "*.suffix" or "*".
func (p *Plan) RequestHosts() []string {
	hosts := map[string]bool{}
	for plan := p; plan != nil; plan = plan.Outer {
		for _, rules := range plan.match().hosts {
			for _, r := range rules {
				if r.Requests != nil {
					hosts[r.Host] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(hosts))
}
