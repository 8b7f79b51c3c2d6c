package codex

import (
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/internal/rules"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

func tool(name string) spec.Tool {
	switch name {
	case "Bash":
		return spec.Tool{Kind: spec.RunsShell, Field: "command"}
	case "apply_patch":
		return spec.Tool{Kind: spec.AppliesPatch, Field: "command"}
	case "view_image":
		return spec.Tool{Kind: spec.ReadsFile, Field: "path"}
	case "spawn_agent":
		return spec.Tool{Kind: spec.SpawnsAgent, Field: "agent_type", Optional: true}
	}
	return spec.Tool{}
}

// promptsItself reports whether a managed prefix rule prompts for a command. A hook cannot make
// Codex prompt, and those rules match only a command with no shell syntax at all.
func promptsItself(plan *policy.Plan, command string) bool {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 _-./:=@,+"
	if !plan.Host.Namespaces || strings.Trim(command, plain) != "" {
		return false
	}
	words := strings.Fields(command)
	return slices.ContainsFunc(rules.Commands(plan), func(rule rules.Command) bool {
		return rule.Action == policy.Ask && len(rule.Words) <= len(words) && slices.Equal(rule.Words, words[:len(rule.Words)])
	})
}
