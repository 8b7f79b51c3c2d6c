package claude

import (
	"strings"

	"github.com/paddock-sandbox/paddock/projectors/spec"
)

func tool(name string) spec.Tool {
	switch name {
	case "Bash":
		return spec.Tool{Kind: spec.RunsShell, Field: "command"}
	case "Monitor":
		return spec.Tool{Kind: spec.RunsShell, Field: "command", Optional: true}
	case "PowerShell":
		return spec.Tool{Kind: spec.RunsPowerShell, Field: "command"}
	case "Edit", "MultiEdit", "Write":
		return spec.Tool{Kind: spec.WritesFile, Field: "file_path"}
	case "NotebookEdit":
		return spec.Tool{Kind: spec.WritesFile, Field: "notebook_path"}
	case "Read":
		return spec.Tool{Kind: spec.ReadsFile, Field: "file_path"}
	case "Glob":
		return spec.Tool{Kind: spec.ReadsFile, Field: "path", Optional: true}
	case "Grep":
		return spec.Tool{Kind: spec.SearchesFiles, Field: "path", Optional: true}
	case "WebFetch":
		return spec.Tool{Kind: spec.FetchesURL, Field: "url"}
	case "Agent", "Task":
		return spec.Tool{Kind: spec.SpawnsAgent, Field: "subagent_type", Optional: true}
	case "WebSearch":
		return spec.Tool{Kind: spec.SearchesWeb, Field: "allowed_domains"}
	case "ListMcpResourcesTool", "ReadMcpResourceTool", "ReadMcpResourceDirTool":
		return spec.Tool{Kind: spec.ReadsServer, Field: "server", Optional: true}
	case "RemoteTrigger", "Artifact":
		return spec.Tool{Kind: spec.CallsProvider}
	case "AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput",
		"TaskStop", "ToolSearch", "Skill", "LSP", "ListAgents", "ReportFindings", "StructuredOutput", "SubagentHandback", "SendUserMessage",
		"ScheduleWakeup", "ReadNotifications", "RefreshMcpTools", "WaitForMcpServers", "CronList":
		return spec.Tool{Kind: spec.Harmless}
	}
	if strings.HasPrefix(name, "mcp__claude_ai_") {
		return spec.Tool{Kind: spec.CallsProvider}
	}
	return spec.Tool{}
}

// keepsNotes accepts Claude's plans and each project's memory.
func keepsNotes(path string) bool {
	notes, ok := strings.CutPrefix(path, ".claude/")
	parts := strings.Split(notes, "/")
	return ok && (parts[0] == "plans" || len(parts) > 2 && parts[0] == "projects" && parts[2] == "memory")
}
