package agent

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
)

const (
	claudeStateFile = ".claude.json"
	keyAnswers      = "customApiKeyResponses"
	// maxApproved leaves room for the stand-ins of concurrent sandboxes.
	maxApproved = 64
)

// keyLabel is how Claude remembers a key.
func keyLabel(key string) string { return key[max(0, len(key)-20):] }

// writeState rebuilds .claude.json, which Claude has to be able to write. The
// host's holds other projects' history, and the last sandbox's may hold
// variables or servers that it planted, so only harmless values come from either.
func (c *claudeDriver) writeState(dir folder, standIn string) error {
	old, _ := parseJSON(dir.read(claudeStateFile, maxFile))
	next := harmless(old)
	maps.Copy(next, harmless(c.hostState))
	next["mcpServers"] = orEmpty(at[tree](c.hostState, "mcpServers"))

	projects := tree{}
	for _, path := range []string{c.launch.Project, c.launch.Dir} {
		host := at[tree](c.hostState, "projects", path)
		project := harmless(at[tree](old, "projects", path))
		trusted := at[bool](project, "hasTrustDialogAccepted") || c.trustedOnHost(path)
		maps.Copy(project, harmless(host))
		for _, key := range []string{"mcpServers", "enabledMcpjsonServers", "disabledMcpjsonServers", "disabledMcpServers"} {
			if value, ok := host[key]; ok {
				project[key] = value
			}
		}
		project["hasTrustDialogAccepted"] = trusted
		projects[path] = project
	}
	next["projects"] = projects

	approved := at[[]any](old, keyAnswers, "approved")
	approved = append([]any{}, approved[max(0, len(approved)-maxApproved):]...)
	if standIn != "" {
		approved = append(approved, keyLabel(standIn))
	}
	next[keyAnswers] = tree{"approved": approved, "rejected": []any{}}
	scrub(next)
	return dir.write(claudeStateFile, formatJSON(next))
}

func (c *claudeDriver) trustedOnHost(path string) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if at[bool](c.hostState, "projects", path, "hasTrustDialogAccepted") {
			return true
		}
	}
	return false
}

// harmless keeps switches, counters, and the named preferences.
func harmless(state tree) tree {
	named := []string{"theme", "editorMode", "preferredNotifChannel", "lastOnboardingVersion", "lastReleaseNotesSeen",
		"firstStartTime", "userID", "oauthAccount", "tipsHistory", "seenNotifications"}
	kept := tree{}
	for key, value := range state {
		switch value.(type) {
		case bool, json.Number:
			kept[key] = value
		default:
			if slices.Contains(named, key) {
				kept[key] = value
			}
		}
	}
	return kept
}

func orEmpty(t tree) tree {
	if t == nil {
		return tree{}
	}
	return t
}
