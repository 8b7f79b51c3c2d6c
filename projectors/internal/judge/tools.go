package judge

import (
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/internal/toolcall"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// tool judges the calls whose effects cannot be read from their input.
func (j *Judge) tool(call toolcall.Call) Finding {
	switch call.Kind {
	case spec.UnknownTool, spec.CallsServer, spec.CallsProvider:
		return j.byName(call, call.Tool)
	case spec.ReadsServer:
		if call.Target != "" {
			return j.byName(call, "mcp__"+call.Target+"__"+call.Tool)
		}
	case spec.SearchesWeb:
		return j.search(call)
	}
	return pass()
}

// byName applies the command rules to a tool, and where none names it, the role and the posture.
func (j *Judge) byName(call toolcall.Call, name string) Finding {
	d, ruled := j.plan.CheckTool(name)
	found := Finding{d, "use the tool " + shorten(name)}
	switch {
	case d.Rule != NoRule && (ruled || d.Action != policy.Allow):
	case ruled && d.Action != policy.Deny:
		return pass() // the role allows it, and the run leaves it to the agent's prompt
	case j.limited():
		found.Action, found.Rule = policy.Deny, "no rule allows it, and what it does cannot be held to the role's limits"
	case call.Kind == spec.CallsProvider && j.Fenced && !j.plan.NetworkIsOpen():
		found.Action, found.Rule = policy.Deny, "no rule allows it, and it runs on the provider's side, beyond the network rules"
	case d.Action == policy.Deny && call.Kind != spec.UnknownTool:
		found.Rule = `no rule, and the posture is "deny"`
	case d.Action == policy.Ask && call.Kind == spec.CallsServer && call.Unprompted && j.Fenced:
		found.Rule = `no rule, and the posture is "ask"`
	case d.Action != policy.Allow:
		return pass() // prompting is the agent's own business
	}
	return found
}

// limited reports whether the caller has a role that takes something away, be it the kernel that enforces that.
func (j *Judge) limited() bool {
	return j.plan.Role != "" && (j.narrow || !j.holdsAnything(j.plan.Project) ||
		slices.ContainsFunc(j.plan.Rules, func(r policy.Rule) bool { return r.Role != "" && r.Action == policy.Deny && !r.NamesMCPTool() }))
}

// search lets the provider search only domains that the sandbox could reach itself.
func (j *Judge) search(call toolcall.Call) Finding {
	if !j.Fenced || j.plan.NetworkIsOpen() {
		return pass()
	}
	if len(call.Domains) == 0 {
		return Finding{policy.Decision{Action: policy.Deny, Rule: "the search runs on the provider's side, beyond the network rules",
			Remedy: `limit it to domains in network.allow; to search anywhere: network.allow = ["*"]`}, "search the whole web"}
	}
	for _, domain := range call.Domains {
		host, _, _ := strings.Cut(strings.ToLower(domain), "/")
		d := j.plan.CheckNet(host, 443)
		for plan := j.plan; plan != nil; plan = plan.Outer {
			// A domain includes its subdomains and all their pages.
			for _, r := range plan.Rules {
				if r.Class == policy.Net && r.Action == policy.Deny && strings.Contains(r.Pattern, host) {
					d = policy.Decision{Action: policy.Deny, Rule: r.String()}
				}
			}
		}
		if !d.Permits() {
			return Finding{d, "search " + shorten(domain)}
		}
	}
	return pass()
}

// pages judges the URLs of a fetch. One from inside is left to the proxy unless a rule or the role refuses it.
func (j *Judge) pages(call toolcall.Call) Finding {
	for _, page := range call.Pages {
		d := j.plan.CheckNet(page.Host, page.Port)
		beyondProxy := call.Kind == spec.ReadsWebCache && j.Fenced
		if !d.Permits() && (beyondProxy || d.Rule != NoRule || j.Run.CheckNet(page.Host, page.Port).Permits()) {
			return Finding{d, "reach " + shorten(page.Host) + ":" + strconv.Itoa(page.Port)}
		}
	}
	return pass()
}
