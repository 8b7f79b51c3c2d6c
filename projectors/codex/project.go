package codex

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/internal/rules"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

const (
	readOnly       = "read-only"
	workspaceWrite = "workspace-write"
	fullAccess     = "danger-full-access"

	never     = "never"
	onRequest = "on-request"

	cachedSearch = "cached"
	liveSearch   = "live"
	noSearch     = "disabled"

	summaryFile      = "summary.md"
	requirementsFile = "requirements.toml"

	// maxInstructions keeps one argument under the kernel's limit of 128 KiB.
	maxInstructions = 120 << 10
)

// project restates a plan for one run, within what an organisation allows.
func project(plan *policy.Plan, inv invocation, bounds limits, o spec.Options) (*spec.Projection, error) {
	if inv.disablesHooks {
		return nil, errors.New("codex --disable hooks would switch off the policy's command rules and roles; leave it out")
	}
	p := &spec.Projection{Files: map[string][]byte{summaryFile: []byte(o.Briefing(plan))}}
	sandbox, approval := ownModes(plan.Posture)
	if o.Fenced {
		sandbox = fullAccess
		// Under "never" Codex refuses the commands that a rule says to ask about, and approves every MCP tool.
		// A headless one refuses whatever it would ask.
		asks := plan.Posture == policy.Ask || slices.ContainsFunc(plan.Rules, func(r policy.Rule) bool {
			return r.Class == policy.Run && r.Action == policy.Ask
		})
		if approval = never; asks {
			approval = onRequest
		}
	}
	switch asked := cmp.Or(inv.sandbox, inv.override("sandbox_mode")); {
	case asked == readOnly && !o.Fenced:
		sandbox = readOnly
	case asked == readOnly && plan.Check(policy.Write, plan.Project).Permits():
		return nil, errors.New("the read-only sandbox of Codex cannot start inside paddock's; leave it out, and give paddock --posture deny or a policy with write.allow = []")
	case asked != "" && asked != sandbox:
		p.Notices = append(p.Notices, fmt.Sprintf("the policy takes the place of Codex's sandbox mode %q", asked))
	}
	// Never asking is no looser, since Codex or the hook then refuses what it would have asked about.
	switch asked := cmp.Or(inv.approval, inv.override("approval_policy")); {
	case asked == never, asked == onRequest && plan.Posture != policy.Deny:
		approval = asked
	case asked != "" && asked != approval:
		p.Notices = append(p.Notices, fmt.Sprintf("posture %q takes the place of Codex's approval setting %q", plan.Posture, asked))
	}
	if err := bounds.checkSandbox(sandbox); err != nil {
		return nil, err
	}
	approval, err := bounds.approval(approval)
	if err != nil {
		return nil, err
	}

	summaryPath := path.Join(o.Dir, summaryFile)
	instructions := quote(strings.TrimSpace(o.Instructions + "\n\n" + o.Briefing(plan)))
	if len(instructions) > maxInstructions {
		instructions = quote(o.Instructions + "\n\nYou run in a paddock sandbox. Read its rules in " + summaryPath + " first.")
	}
	overrides := []string{"approval_policy=" + quote(approval), "features.hooks=true", "developer_instructions=" + instructions}
	search, notice := searchMode(plan, inv.webSearch, bounds, o)
	if search != "" {
		overrides = append(overrides, "web_search="+quote(search))
	}
	if notice != "" {
		p.Notices = append(p.Notices, notice)
	}
	if file := bounds.forbids("web_search", "", search); file != "" && !o.Managed && search == noSearch && !plan.NetworkIsOpen() {
		return nil, spec.Clash(file, "switch on web search, which on this host would go past the network rules", "")
	}
	hooks := []hook{toolHook(o.Hook), resumeHook(summaryPath), promptHook(o.Observer()), approvalHook(o.Hook)}
	if o.Managed {
		managed, err := mergeRequirements(bounds, plan, hooks, search)
		if err != nil {
			return nil, err
		}
		p.Managed = map[string][]byte{requirementsFile: managed}
	} else {
		overrides = append(overrides, hookOverrides(hooks...)...)
		if bounds.forbidsHooks() && rules.NeedHook(plan) {
			return nil, spec.Clash(bounds.dir, "allow only managed hooks, and on this host the policy's command rules and roles need another", "")
		} else if bounds.forbidsHooks() {
			p.Notices = append(p.Notices, "your organisation allows Codex only managed hooks, so on this host paddock's does not run")
		}
	}
	p.Args = inv.rewrite(sandbox, overrides)
	return p, nil
}

// searchMode keeps web search within the network rules. With full access Codex makes the cached
// kind live, which opens any page, unless requirements forbid that. The mode "" changes nothing.
func searchMode(plan *policy.Plan, wanted string, bounds limits, o spec.Options) (mode, notice string) {
	const remedy = `; to allow it: network.allow = ["*"], with no deny`
	allows := func(mode string) bool { return bounds.forbids("", "allowed_web_search_modes", mode) == "" }
	switch {
	case wanted == noSearch, !o.Fenced, plan.NetworkIsOpen() && (wanted == liveSearch || !o.Managed):
		return wanted, ""
	case !o.Managed && (allows(liveSearch) || allows("indexed")):
		return noSearch, "left out: Codex's web search, which without namespaces would open any page" + remedy
	case !allows(cachedSearch):
		return noSearch, "left out: Codex's web search, of which your organisation allows only the live kind" + remedy
	case wanted != "" && wanted != cachedSearch:
		return cachedSearch, "left out: Codex's live web search; it searches its cache" + remedy
	}
	return cachedSearch, ""
}

// ownModes is a posture in terms of Codex's own sandbox.
func ownModes(posture policy.Action) (sandbox, approval string) {
	switch posture {
	case policy.Allow:
		return workspaceWrite, never
	case policy.Deny:
		return readOnly, onRequest
	}
	return workspaceWrite, onRequest
}
