package agent

import (
	"net"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/egress"
)

// IsChatter reports whether the agent's own program was refused a host that it calls for news or analytics.
func (n Needs) IsChatter(refusal egress.Refusal) bool {
	host, _, err := net.SplitHostPort(refusal.Target)
	if err != nil {
		host = refusal.Target
	}
	at := slices.IndexFunc(n.Chatter, func(domain string) bool {
		return host == domain || strings.HasSuffix(host, "."+domain) || strings.HasSuffix(domain, ".") && strings.HasPrefix(host, domain)
	})
	if at < 0 {
		return false
	}
	if _, wanted := n.wanted.Load(n.Chatter[at]); wanted {
		return false
	}
	return n.isAgent(refusal.Program())
}

// isAgent goes by a process's name, which it can choose.
func (n Needs) isAgent(program string) bool {
	return programName(program) == n.agent.Name || program != "" && program == n.process
}

// HearToolCall takes the target of a call. The agent fetches a page itself, and the person wants to hear if that fails.
func (n Needs) HearToolCall(target string) {
	for _, domain := range n.Chatter {
		if strings.Contains(strings.ToLower(target), domain) {
			n.wanted.Store(domain, true)
		}
	}
}
