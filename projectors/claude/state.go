package claude

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/secrets"
	"github.com/paddock-sandbox/paddock/internal/tree"
)

const (
	stateFile  = ".claude.json"
	keyAnswers = "customApiKeyResponses"
)

// keyLabel is how Claude remembers a key.
func keyLabel(key string) string { return key[max(0, len(key)-20):] }

// state rebuilds .claude.json, which Claude has to be able to write. The
// host's holds other projects' history, and the last sandbox's may hold
// variables or servers that it planted, so only harmless values come from either.
func (c *session) state() []byte {
	old, _ := tree.ParseJSON(c.launch.ReadState(stateFile))
	next := harmless(old)
	maps.Copy(next, harmless(c.hostState))
	next["mcpServers"] = orEmpty(tree.At[tree.Map](c.hostState, "mcpServers"))

	projects := tree.Map{}
	for _, path := range []string{c.launch.Project, c.launch.Dir} {
		host := tree.At[tree.Map](c.hostState, "projects", path)
		project := harmless(tree.At[tree.Map](old, "projects", path))
		trusted := tree.At[bool](project, "hasTrustDialogAccepted") || c.trustedOnHost(path)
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

	approved := []any{keyLabel(c.launch.StandIn(apiKey, ""))}
	next[keyAnswers] = tree.Map{"approved": approved, "rejected": []any{}}
	secrets.Scrub(next)
	return tree.FormatJSON(next)
}

func (c *session) trustedOnHost(path string) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if tree.At[bool](c.hostState, "projects", path, "hasTrustDialogAccepted") {
			return true
		}
	}
	return false
}

// harmless keeps switches, counters, and the named preferences.
func harmless(state tree.Map) tree.Map {
	named := []string{"theme", "editorMode", "preferredNotifChannel", "lastOnboardingVersion", "lastReleaseNotesSeen",
		"firstStartTime", "userID", "oauthAccount", "tipsHistory", "seenNotifications"}
	kept := tree.Map{}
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

func orEmpty(t tree.Map) tree.Map {
	if t == nil {
		return tree.Map{}
	}
	return t
}
