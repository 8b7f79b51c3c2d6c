package claude

import (
	"path"
	"slices"

	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// savedFiles are where /model, /theme, /config, "don't ask again" and `claude mcp add` leave their marks.
func (c *session) savedFiles() []spec.Saved {
	preferences := []string{"model", "modelSettings", "effortLevel", "alwaysThinkingEnabled", "fastMode", "advisorModel", "outputStyle", "language",
		"theme", "editorMode", "verbose", "viewMode", "tui", "syntaxHighlightingDisabled", "preferredNotifChannel", "autoCompactEnabled",
		"spinnerTipsEnabled", "prefersReducedMotion", "showTurnDuration", "terminalProgressBarEnabled", "promptSuggestionEnabled"}
	files := []spec.Saved{
		{Name: settingsFile, Format: spec.JSON(), Lasting: preferences},
		{Name: stateFile, Format: spec.JSON(), Lasting: preferences, Proposed: []string{"mcpServers", "projects * mcpServers"}, Host: c.hostStateFile()},
	}
	for _, dir := range slices.Compact([]string{c.launch.Project, c.launch.Dir}) {
		files = append(files, spec.Saved{
			Name: path.Join(dir, ".claude/settings.local.json"), Format: spec.JSON(), Lasting: preferences,
			Approvals: []string{"permissions allow", "enabledMcpjsonServers", "disabledMcpjsonServers", "enableAllProjectMcpServers"},
		})
	}
	return files
}
