// Package claude projects a plan onto Claude Code.
package claude

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors"
)

const (
	bypass = "bypassPermissions"

	settingsFile = "settings.json"
	summaryFile  = "summary.md"
	// managedFile sorts after an organisation's own files, which still apply.
	managedFile = "managed-settings.d/zz-paddock.json"
)

// Project restates a plan for one run. settings is the JSON that the user's
// own --settings gave, or nil. A nil plan has no projection.
func Project(plan *policy.Plan, inv Invocation, settings []byte, o projectors.Options) (*projectors.Projection, error) {
	if plan == nil {
		return nil, nil
	}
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
	own["skipDangerousModePermissionPrompt"] = true
	// A repository's settings could otherwise turn hooks off, or wrap them, through these.
	own["env"] = object{"CLAUDE_CODE_SIMPLE": "0", "CLAUDE_CODE_SHELL_PREFIX": ""}
	if !o.Managed {
		own["env"].(object)["CLAUDE_CODE_SAFE_MODE"] = "0"
	}
	if o.Fenced {
		own["sandbox"] = object{"enabled": false}
	}
	// Settings from an organisation's server displace the managed files, so the
	// flag carries everything too. Claude runs a hook that is named twice once.
	flagged := object{}
	if len(bytes.TrimSpace(settings)) > 0 {
		if err := json.Unmarshal(settings, &flagged); err != nil || flagged == nil {
			return nil, errors.New("the value of --settings is not a JSON object")
		}
	}
	merge(flagged, own)

	p := &projectors.Projection{Notices: notices, Files: map[string][]byte{
		settingsFile: encode(flagged),
		summaryFile:  []byte(strings.TrimSpace(o.Instructions + "\n\n" + plan.Summary())),
	}}
	if o.Managed {
		if plan.Posture == policy.Deny {
			own["allowManagedHooksOnly"], own["allowManagedPermissionRulesOnly"] = true, true
		}
		p.Managed = map[string][]byte{managedFile: encode(own)}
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

// object is part of a settings file, which may hold keys that only Claude knows.
type object = map[string]any

func ownSettings(rules permissions, hook string) object {
	lists := object{}
	for action, list := range rules {
		entries := make([]any, len(list))
		for i, rule := range list {
			entries[i] = rule
		}
		lists[string(action)] = entries
	}
	handler := object{"type": "command", "command": hook}
	return object{
		"disableAllHooks": false,
		"permissions":     lists,
		"hooks":           object{"PreToolUse": []any{object{"matcher": "*", "hooks": []any{handler}}}},
	}
}

// merge combines settings as Claude does: lists add up, and top's other values win.
func merge(base, top object) {
	for key, value := range top {
		switch value := value.(type) {
		case object:
			table, ok := base[key].(object)
			if !ok {
				table = object{}
				base[key] = table
			}
			merge(table, value)
		case []any:
			list, _ := base[key].([]any)
			base[key] = append(list, value...)
		default:
			base[key] = value
		}
	}
}

func encode(settings object) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	// Maps, lists, strings and numbers always encode.
	_ = encoder.Encode(settings)
	return out.Bytes()
}
