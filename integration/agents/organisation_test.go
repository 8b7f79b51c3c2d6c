//go:build integration

package agents_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// managed runs the agent under paddock on a machine whose /etc has these files for it. The mount is private to that one command.
func (s *session) managed(files map[string]string) rig.Result {
	s.t.Helper()
	for name, content := range files {
		s.Write(s.Dir+"/etc/"+pick(s, "claude-code/", "codex/")+name, content)
	}
	// An overlay hides what is mounted below it, such as the rig's list of users.
	const script = `dir=$1 uid=$2; shift 2; cp /etc/passwd /etc/group "$dir"
mount -t overlay -o "lowerdir=$dir:/etc" none /etc && exec setpriv --reuid "$uid" --regid "$uid" --clear-groups "$@"`
	cmd := s.Program(rig.Need(s.t, "unshare"), append([]string{"--mount", "sh", "-c", script, "sh", s.Dir + "/etc", fmt.Sprint(s.UID)},
		s.Argv("run", "--", s.agent, pick(s, "-p", "exec"), "go")...)...)
	cmd.SysProcAttr.Credential = nil
	return s.Run(cmd)
}

func TestAnOrganisationsGatewayAndKeyApplyAndTheKeyStaysOutside(t *testing.T) {
	eachMode(t, func(s *session) {
		s.Policy(`posture = "allow"`)
		acts := []act{s.search()}
		s.serveAsProvider(model.Script{model.Main: steps(acts)})
		result := s.managed(pick(s,
			map[string]string{"managed-settings.json": fmt.Sprintf(`{"env": {"ANTHROPIC_BASE_URL": "https://gateway.example", "ANTHROPIC_API_KEY": %q}}`, model.Key)},
			map[string]string{"config.toml": fmt.Sprintf("model_provider = 'ours'\n[model_providers.ours]\nname = 'ours'\nbase_url = 'https://gateway.example/v1'\nexperimental_bearer_token = %q\n", model.Key)}))
		if !s.Namespaces() {
			result.Exits(125).Says("your organisation's settings", "cannot be hidden")
			return
		}
		result.OK()
		s.played(model.Main, acts)
		s.holds("the key", credential(s.request(model.Main)), model.Key)
		if line := "POST gateway.example/v1/" + pick(s, "messages", "responses"); !s.visited(line) {
			s.t.Errorf("there was no %s", line)
		}
	})
}

func TestAClashWithAnOrganisationsSettingsRefusesTheLaunch(t *testing.T) {
	eachAgent(t, func(s *session) {
		s.serveAsProvider(model.Script{})
		s.useKey()
		s.managed(pick(s, map[string]string{"managed-settings.json": `{"sandbox": {"enabled": true}}`},
			map[string]string{"requirements.toml": `allowed_sandbox_modes = ["read-only", "workspace-write"]`})).
			Exits(125).Says("your organisation's settings", "own sandbox")
		if n := len(s.provider.Visits()); n > 0 {
			s.t.Errorf("the agent made %d requests", n)
		}
	})
}

func TestClaudeFetchesAndObeysItsOrganisationsSettings(t *testing.T) {
	s := newSession(t, rig.New(t), "claude")
	s.Policy("posture = \"allow\"\ncommands.deny = [\"ours\"]")
	acts := []act{shell("touch forbidden", "denied"), shell("env sh -c ours", `commands.deny "ours"`), shell("echo works", "works")}
	s.serveAsProvider(model.Script{model.Main: steps(acts)})
	s.provider.Pages["api.anthropic.com/api/claude_code/settings"] = `{"uuid": "u", "checksum": "sha256:0",
		"settings": {"forceRemoteSettingsRefresh": true, "permissions": {"deny": ["Bash(touch *)"]}}}`
	s.subscribe(time.Hour)
	// As after any start on the host. Claude then waits for the fresh ones.
	s.Write("~/.claude/remote-settings.json", `{"forceRemoteSettingsRefresh": true}`)
	s.headless().OK()
	s.played(model.Main, acts)
	// The hook passed this call, and Claude then refused it.
	s.holds("the log", strings.Join(strings.Fields(s.Paddock("log").OK().Stdout), " "), "deny Bash touch forbidden")
}
