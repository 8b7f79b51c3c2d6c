package codex

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

const (
	readOnly       = "read-only"
	workspaceWrite = "workspace-write"
	fullAccess     = "danger-full-access"

	never     = "never"
	onRequest = "on-request"

	summaryFile      = "summary.md"
	requirementsFile = "requirements.toml"

	// maxInstructions keeps one argument under the kernel's limit of 128 KiB.
	maxInstructions = 120 << 10
)

// project restates a plan for one run. requirements is the content of an
// organisation's requirements.toml, or nil; the projection's own includes it.
func project(plan *policy.Plan, inv invocation, requirements []byte, o spec.Options) (*spec.Projection, error) {
	if inv.disablesHooks {
		return nil, errors.New("codex --disable hooks would switch off the policy's command rules and roles; leave it out")
	}
	p := &spec.Projection{Files: map[string][]byte{summaryFile: []byte(o.Briefing(plan))}}
	sandbox, approval := ownModes(plan.Posture)
	if o.Fenced {
		sandbox = fullAccess
		// Under "never" Codex refuses the commands that a rule says to ask about.
		asks := plan.Posture == policy.Ask || slices.ContainsFunc(plan.Rules, func(r policy.Rule) bool {
			return r.Class == policy.Run && r.Action == policy.Ask
		})
		if approval = never; asks && !inv.Headless {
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
	// Never asking is no looser, since Codex then refuses what it would have asked about.
	switch asked := cmp.Or(inv.approval, inv.override("approval_policy")); {
	case asked == never, asked == onRequest && plan.Posture != policy.Deny:
		approval = asked
	case asked != "" && asked != approval:
		p.Notices = append(p.Notices, fmt.Sprintf("posture %q takes the place of Codex's approval setting %q", plan.Posture, asked))
	}

	summaryPath := path.Join(o.Dir, summaryFile)
	instructions := quote(strings.TrimSpace(o.Instructions + "\n\n" + o.Briefing(plan)))
	if len(instructions) > maxInstructions {
		instructions = quote(o.Instructions + "\n\nYou run in a paddock sandbox. Read its rules in " + summaryPath + " first.")
	}
	overrides := []string{"approval_policy=" + quote(approval), "features.hooks=true", "developer_instructions=" + instructions}
	hooks := []hook{toolHook(o.Hook), resumeHook(summaryPath), promptHook(o.Observer()), approvalHook(o.Hook)}
	if o.Managed {
		managed, err := mergeRequirements(requirements, plan, hooks)
		if err != nil {
			return nil, err
		}
		p.Managed = map[string][]byte{requirementsFile: managed}
	} else {
		overrides = append(overrides, hookOverrides(hooks...)...)
		if forbidsHooks(requirements) {
			p.Notices = append(p.Notices, "your organisation allows Codex only managed hooks, so on this host command rules and subagent roles are not applied")
		}
	}
	p.Args = inv.rewrite(sandbox, overrides)
	return p, nil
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
