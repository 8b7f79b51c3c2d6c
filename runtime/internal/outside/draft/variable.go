package draft

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
)

// CheckVariable says whether the command gets the person's variable of this name, and why. It never shows a value.
func (d *Draft) CheckVariable(name string) policy.Decision {
	outside, exported := d.Site.Env.Lookup(name)
	inside, isSet := d.Environment().Lookup(name)
	allow := func(rule string) policy.Decision {
		if !exported && !isSet {
			rule += "; but it is not exported in this shell"
		}
		return policy.Decision{Action: policy.Allow, Rule: rule}
	}
	const kept = "a kept key: the sandbox gets a stand-in, which works at "
	for _, key := range d.Plan.Keys {
		if key.Env == name {
			return allow(kept + key.Host)
		}
	}
	for _, credential := range d.Needs.Credentials {
		if address, err := url.Parse(credential.URL); err == nil && outside != "" && credential.Secret == outside {
			return allow(kept + address.Host)
		}
	}
	if _, ok := d.Plan.Env.Set[name]; ok {
		return allow("env.set gives it a value of its own")
	}
	switch upper := strings.ToUpper(name); {
	case locatesRepository(name):
		return policy.Decision{Action: policy.Deny, Rule: "it would turn git on another repository, so it is never passed (built in)"}
	case !d.Plan.Network.Shared && (upper == "HTTP_PROXY" || upper == "HTTPS_PROXY" || upper == "ALL_PROXY" || upper == "NO_PROXY"):
		return policy.Decision{Action: policy.Allow, Rule: "inside it leads to paddock's proxy, which uses yours (built in)"}
	case isSet && (!exported || inside != outside):
		return allow("paddock gives it a value of its own (built in)")
	case d.Plan.Env.Passes(name):
		return allow(passedBy(d.Plan, name))
	case harmless(name):
		return allow("it describes the user, the locale or the terminal (built in)")
	case isSet:
		return allow("a toolchain or the agent needs it (built in)")
	}
	refused := policy.UnpassedVariable(name)
	if !exported {
		refused.Rule += "; nor is it exported in this shell"
	}
	return refused
}

func passedBy(plan *policy.Plan, name string) (rule string) {
	for _, pattern := range plan.Env.Pass {
		if (policy.Env{Pass: []string{pattern}}).Passes(name) {
			rule = "env.pass " + strconv.Quote(pattern)
			for _, permit := range plan.Permits {
				if permit.Operation == policy.OpEnv && permit.Target == pattern {
					rule += " (" + permit.Source + ")"
				}
			}
			break
		}
	}
	return rule
}
