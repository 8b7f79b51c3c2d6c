package claude

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

const (
	bypass = "bypassPermissions"

	settingsFile = "settings.json"
	summaryFile  = "summary.md"
	// managedFile sorts after an organisation's own files, which still apply.
	managedFile = "managed-settings.d/zz-paddock.json"
)

// project restates a plan for one run. settings is the JSON that the user's
// own --settings gave, or nil.
func project(plan *policy.Plan, inv invocation, settings []byte, o spec.Options) (*spec.Projection, error) {
	if inv.has("--bare") && !inv.subcommand {
		return nil, errors.New("claude --bare skips hooks, and with them the policy's command rules and roles; leave it out")
	}
	if inv.has("--safe-mode") && !inv.subcommand && !o.Managed {
		return nil, errors.New("on this host claude --safe-mode skips the hook that applies the policy's command rules and roles; leave it out")
	}
	rules, notices := permissionRules(plan, false)
	mode, notice := chooseMode(plan.Posture, inv.Mode)
	if notice != "" {
		notices = append(notices, notice)
	}
	allowsCommands := inv.has("--allowedTools", "--allowed-tools", "--permission-prompt-tool") ||
		slices.ContainsFunc(plan.Rules, func(r policy.Rule) bool { return r.Class == policy.Run && r.Action == policy.Allow })
	if inv.Headless && inv.Mode == "" && plan.Posture == policy.Ask && !allowsCommands {
		notices = append(notices, "a headless Claude cannot ask, so it will refuse most commands; list them in commands.allow, or use --posture allow")
	}

	own := ownSettings(rules, o.Hook)
	// The prompt is a checkpoint, and the others tell the log what Claude itself refused.
	for _, event := range []string{"UserPromptSubmit", "PostToolUse", "PostToolUseFailure", "PostToolBatch"} {
		tree.At[tree.Map](own, "hooks")[event] = []any{tree.Map{"hooks": []any{tree.Map{"type": "command", "command": o.Observer()}}}}
	}
	own["skipDangerousModePermissionPrompt"] = true
	// A repository's settings could otherwise turn hooks off, or wrap them, through these.
	own["env"] = tree.Map{"CLAUDE_CODE_SIMPLE": "0", "CLAUDE_CODE_SHELL_PREFIX": ""}
	if !o.Managed {
		own["env"].(tree.Map)["CLAUDE_CODE_SAFE_MODE"] = "0"
	}
	if o.Fenced {
		own["sandbox"] = tree.Map{"enabled": false}
	}
	// Settings from an organisation's server displace the managed files, so the
	// flag carries everything too. Claude runs a hook that is named twice once.
	flagged := tree.Map{}
	if len(bytes.TrimSpace(settings)) > 0 {
		if err := json.Unmarshal(settings, &flagged); err != nil || flagged == nil {
			return nil, errors.New("the value of --settings is not a JSON object")
		}
	}
	tree.Merge(flagged, own)

	p := &spec.Projection{Notices: notices, Files: map[string][]byte{
		settingsFile: tree.FormatJSON(flagged),
		summaryFile:  []byte(strings.TrimSpace(o.Instructions + "\n\n" + o.Briefing(plan))),
	}}
	if o.Managed {
		if plan.Posture == policy.Deny {
			own["allowManagedHooksOnly"], own["allowManagedPermissionRulesOnly"] = true, true
		}
		p.Managed = map[string][]byte{managedFile: tree.FormatJSON(own)}
	}
	if inv.subcommand {
		for _, arg := range inv.args {
			p.Args = append(p.Args, arg.Words...)
		}
		return p, nil
	}
	p.Args = inv.rewrite(mode, path.Join(o.Dir, settingsFile), path.Join(o.Dir, summaryFile), plan.Posture == policy.Allow)
	return p, nil
}

func postureMode(posture policy.Action) string {
	switch posture {
	case policy.Allow:
		return bypass
	case policy.Deny:
		return "dontAsk"
	}
	return "acceptEdits"
}

// chooseMode keeps the user's mode unless it is looser than the posture.
func chooseMode(posture policy.Action, asked string) (mode, notice string) {
	mode = postureMode(posture)
	strictestFirst := []string{"plan", "dontAsk", "default", "manual", "acceptEdits", "auto", bypass}
	rank := slices.Index(strictestFirst, asked)
	switch {
	case asked == "":
		return mode, ""
	case posture == policy.Allow || rank >= 0 && rank <= slices.Index(strictestFirst, mode):
		return asked, ""
	}
	return mode, fmt.Sprintf("posture %q does not allow Claude's mode %q, so it runs in %s; for no prompts, give paddock --posture allow", posture, asked, mode)
}

func ownSettings(rules permissions, hook string) tree.Map {
	lists := tree.Map{}
	for action, list := range rules {
		entries := make([]any, len(list))
		for i, rule := range list {
			entries[i] = rule
		}
		lists[string(action)] = entries
	}
	handler := tree.Map{"type": "command", "command": hook}
	return tree.Map{
		"disableAllHooks": false,
		"permissions":     lists,
		"hooks":           tree.Map{"PreToolUse": []any{tree.Map{"matcher": "*", "hooks": []any{handler}}}},
	}
}
