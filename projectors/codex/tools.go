package codex

import (
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/internal/rules"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

func tool(name string) spec.Tool {
	if policy.ServerOf(name, "codex_apps") {
		return spec.Tool{Kind: spec.CallsProvider}
	}
	// The hook is given a tool's namespace and name run together, and the namespace depends on the model.
	for _, namespace := range []string{"collaboration", "multi_agent_v1", "clock", "message_user"} {
		name = strings.TrimPrefix(name, namespace)
	}
	switch name {
	case "Bash":
		return spec.Tool{Kind: spec.RunsShell, Field: "command"}
	case "apply_patch":
		return spec.Tool{Kind: spec.AppliesPatch, Field: "command"}
	case "view_image":
		return spec.Tool{Kind: spec.ReadsFile, Field: "path"}
	case "spawn_agent":
		return spec.Tool{Kind: spec.SpawnsAgent, Field: "agent_type", Optional: true}
	case "followup_task", "send_input", "resume_agent":
		return spec.Tool{Kind: spec.SpawnsAgent}
	case "webrun":
		return spec.Tool{Kind: spec.ReadsWebCache}
	case "list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource":
		return spec.Tool{Kind: spec.ReadsServer, Field: "server", Optional: true}
	case "update_plan", "request_user_input", "request_user_input_async", "send_message_to_user_async", "list_agent_models", "list_agents",
		"wait_agent", "send_message", "wait", "sleep", "curr_time", "get_goal", "create_goal", "update_goal", "tool_search":
		return spec.Tool{Kind: spec.Harmless}
	}
	return spec.Tool{}
}

// promptsItself reports whether the projection makes Codex prompt for a call, which a hook cannot do.
// Its managed prefix rules match only a command with no shell syntax at all.
func promptsItself(plan *policy.Plan, tool, command string) bool {
	if tool != "Bash" {
		return slices.ContainsFunc(plan.Agent.Servers, func(server string) bool { return policy.ServerOf(tool, server) })
	}
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 _-./:=@,+"
	if !plan.Host.Namespaces || strings.Trim(command, plain) != "" {
		return false
	}
	words := strings.Fields(command)
	return slices.ContainsFunc(rules.Commands(plan), func(rule rules.Command) bool {
		return rule.Action == policy.Ask && len(rule.Words) <= len(words) && slices.Equal(rule.Words, words[:len(rule.Words)])
	})
}
