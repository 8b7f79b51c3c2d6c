package model

import "fmt"

// Key is the dummy API key that Env hands out.
const Key = "sk-dummy-key-for-the-scripted-model"

// Env returns the variables that point "claude" or "codex" at the server.
// Codex also needs CodexConfig.
func (s *Server) Env(agent string) []string {
	if agent == "codex" {
		return []string{"SCRIPTED_API_KEY=" + Key}
	}
	return []string{
		"ANTHROPIC_BASE_URL=" + s.URL,
		"ANTHROPIC_API_KEY=" + Key,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
	}
}

// CodexConfig returns a ~/.codex/config.toml that points Codex at the server
// and at nothing else. More tables may be appended to it.
func (s *Server) CodexConfig() string {
	return fmt.Sprintf(`model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
notice.model_migrations."gpt-5.5" = "gpt-6-sol"

[model_providers.scripted]
name = "scripted"
base_url = "%s/v1"
env_key = "SCRIPTED_API_KEY"
`, s.URL)
}
