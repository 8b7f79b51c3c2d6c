package projectors

import "github.com/paddock-sandbox/paddock/policy"

// Files returns what a policy must know of every agent.
func Files() policy.AgentFiles {
	return policy.AgentFiles{
		Config:       []string{".claude", ".mcp.json", ".codex", ".opencode"},
		Instructions: []string{"CLAUDE.md", "GEMINI.md"},
		Checkouts:    []string{".claude/worktrees"},
		Settings: []string{
			"~/.claude/settings.json", "~/.codex/config.toml", "~/.codex/hooks.json", "~/.codex/rules/default.rules",
			"/etc/claude-code/managed-settings.json", "/etc/claude-code/managed-settings.d/paddock.json",
			"/etc/codex/requirements.toml", "/etc/codex/config.toml",
		},
	}
}
