// Package claude holds what paddock knows of Claude Code.
package claude

import (
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// Agent is Claude Code.
var Agent = &spec.Agent{
	Name: "claude", Aliases: []string{"claude.exe", "claude-code"}, Release: release, Tested: "2.1.358",
	Folder: ".claude", FolderVariable: "CLAUDE_CONFIG_DIR", Etc: "claude-code",
	Files: policy.AgentFiles{
		Config:       []string{".claude", ".mcp.json"},
		Instructions: []string{"CLAUDE.md", "CLAUDE.local.md"},
		Checkouts:    []string{".claude/worktrees"},
		Settings:     []string{"~/.claude/settings.json", "/etc/claude-code/managed-settings.json", "/etc/claude-code/managed-settings.d/paddock.json"},
	},
	ServerFiles:   []string{".mcp.json", ".claude/settings.json", ".claude/settings.local.json"},
	Skills:        spec.Skills{Project: []string{".claude/skills"}, Home: []string{".claude/skills"}},
	Domains:       []string{"anthropic.com", "claude.com", "claude.ai"},
	KeyVariables:  []string{apiKey, "ANTHROPIC_AUTH_TOKEN"},
	Login:         login,
	Conversations: conversations,
	AddedFolders:  func(args []string) []string { return parse(args).values("--add-dir") },
	Open:          open,
	Hook:          &spec.Hook{Tool: tool, Prompts: true, ReportsOutcome: true, KeepsNotes: keepsNotes},
	Turn:          &spec.Turn{Args: turnArgs, Read: readTurn},
	Export:        []spec.ExportFile{{Name: ".claude/settings.local.json", Ours: exported, Content: export}},
}

// release knows the native installer's layout, where each version is one file named by its number.
func release(program string, _ spec.Host) string {
	if strings.Contains(program, "/claude/versions/") {
		return program
	}
	return ""
}
