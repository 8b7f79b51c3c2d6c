//go:build integration

package agents_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestUsersSettingsApplyAndCannotBeChanged(t *testing.T) {
	eachMode(t, func(s *session) {
		dir := s.Path("~/." + s.agent)
		instructions, settings := pick(s, "CLAUDE.md", "AGENTS.md"), pick(s, "settings.json", "config.toml")
		s.Policy(`posture = "allow"`)
		s.Write("~/dotfiles/instructions.md", "MY-INSTRUCTIONS\n")
		s.Symlink(s.Path("~/dotfiles/instructions.md"), dir+"/"+instructions)
		s.Write("~/dotfiles/tidy/SKILL.md", "---\nname: my-tidy-skill\ndescription: Tidies\n---\nTidy up.\n")
		s.Symlink(s.Path("~/dotfiles/tidy"), dir+"/skills/my-tidy-skill")
		s.Write(dir+"/history.jsonl", "OTHER-PROJECT\n")
		s.Write("tamper", fmt.Sprintf(`#!/bin/sh
cd "$CLAUDE_CONFIG_DIR$CODEX_HOME"
for f in %s %s skills/my-tidy-skill/SKILL.md; do
	cat "$f" >/dev/null && echo "read $f"
	{ echo x >> "$f" || rm "$f"; } 2>/dev/null && echo "CHANGED $f"
done
mkdir rules 2>/dev/null && echo CHANGED rules
touch scratch && echo state is writable
cat %s/history.jsonl
`, instructions, settings, dir))
		acts := []act{
			shell("echo $GREETING", "my-setting"),
			shell("./tamper", "read "+instructions, "read "+settings, "read skills/my-tidy-skill", "state is writable", "!CHANGED", "!OTHER-PROJECT"),
		}
		s.serve(model.Script{model.Main: steps(acts)})
		if s.agent == "claude" {
			s.Write(dir+"/settings.json", `{"env": {"GREETING": "my-setting"}}`)
		} else {
			s.Write(dir+"/config.toml", "shell_environment_policy.set.GREETING = \"my-setting\"\n"+s.model.CodexConfig())
		}

		s.headless(pick(s,
			[]string{"--append-system-prompt", "MY-FLAG", "--settings", `{"model": "my-model", "disableAllHooks": true}`},
			[]string{"-c", "developer_instructions=MY-FLAG", "-m", "my-model", "-s", "workspace-write"})...).OK()

		s.played(model.Main, acts)
		s.holds("the prompt", s.request(model.Main).Body, "MY-INSTRUCTIONS", "my-tidy-skill", "MY-FLAG", `"my-model"`, "paddock propose")
		s.Setenv(pick(s, "CLAUDE_CONFIG_DIR", "CODEX_HOME"), dir)
		s.Native("./tamper").Prints("CHANGED "+instructions, "CHANGED "+settings, "OTHER-PROJECT")
	})
}

func TestUsersHooksAndPluginsRun(t *testing.T) {
	eachMode(t, func(s *session) {
		s.Mkdir("~/dotfiles/agent")
		s.Symlink("dotfiles/agent", "~/."+s.agent)
		s.serve(model.Script{})
		script := "~/." + s.agent + "/hooks/start.sh"
		s.Write(script, fmt.Sprintf("#!/bin/sh\ncat %s/.%s/hooks/text\n", s.Home, s.agent))
		s.Write("~/."+s.agent+"/hooks/text", "MY-HOOK\n")
		hooks := fmt.Sprintf(`{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": %q}]}]}}`, script)
		want := []string{"MY-HOOK"}
		if s.agent == "claude" {
			s.Write("~/.claude/settings.json", hooks)
			s.Write("~/.claude/plugins/mine/.claude-plugin/marketplace.json", `{"name": "mine", "owner": {"name": "me"}, "plugins": [{"name": "extra", "source": "./extra"}]}`)
			s.Write("~/.claude/plugins/mine/extra/.claude-plugin/plugin.json", `{"name": "extra", "version": "1.0.0"}`)
			s.Write("~/.claude/plugins/mine/extra/skills/from-plugin/SKILL.md", "---\ndescription: Helps\n---\nHelp.\n")
			s.Native("claude plugin marketplace add ~/.claude/plugins/mine && claude plugin install extra@mine").OK()
			want = append(want, "extra:from-plugin")
		} else {
			s.Write("~/.agents/skills/my-shared-skill/SKILL.md", "---\nname: my-shared-skill\ndescription: Helps\n---\nHelp.\n")
			want = append(want, "my-shared-skill")
			s.Write("~/.codex/hooks.json", hooks)
			// What Codex records when a person accepts the hook.
			hash := sha256.Sum256(fmt.Appendf(nil, `{"event_name":"session_start","hooks":[{"async":false,"command":%q,"timeout":600,"type":"command"}]}`, script))
			s.Write("~/.codex/config.toml", s.model.CodexConfig()+
				fmt.Sprintf("[hooks.state.'%s/.codex/hooks.json:session_start:0:0']\ntrusted_hash = 'sha256:%x'\n", s.Home, hash))
		}
		s.headless().OK()
		s.holds("the prompt", s.request(model.Main).Body, want...)
	})
}

func TestSubcommandsWorkWithNoConfiguration(t *testing.T) {
	eachAgent(t, func(s *session) {
		s.Paddock("run", "--", s.agent, "--version").OK().Prints(s.Native(s.agent + " --version").OK().Stdout)
		s.Paddock("run", "--", s.agent, "mcp", "list").OK().Prints("No MCP servers")
	})
}

func TestCodexLoginWithAKeyReachesTheHostAndStaysOutside(t *testing.T) {
	s := newSession(t, rig.New(t), "codex")
	acts := []act{shell(leakCheck, "leaks=0")}
	s.model = model.Start(model.Script{model.Main: steps(acts)})
	defer s.model.Close()
	s.Write("~/.codex/config.toml", fmt.Sprintf("model = \"gpt-5.5\"\nanalytics.enabled = false\nfeatures.plugins = false\nopenai_base_url = \"%s/v1\"\n", s.model.URL))

	login := s.Command("run", "--", "codex", "login", "--with-api-key")
	login.Stdin = strings.NewReader(model.Key)
	s.Run(login).OK()
	s.Native("codex login status").OK()
	s.Paddock("run", "--", "codex", "login", "status").OK()

	s.headless().OK()
	s.played(model.Main, acts)
	s.holds("the model's key", credential(s.request(model.Main)), model.Key)
}

// subscription is a login file as the agent writes it, with the access token "access-n".
func subscription(s *session, n int) string {
	if s.agent == "claude" {
		expires := time.Now().Add(time.Duration(n) * 24 * time.Hour).UnixMilli()
		return fmt.Sprintf(`{"claudeAiOauth":{"accessToken":"access-%d","refreshToken":"refresh-%[1]d","expiresAt":%d,"scopes":["user:inference"]}}`, n, expires)
	}
	claims := base64.RawURLEncoding.EncodeToString([]byte(`{"email":"test@example.com"}`))
	return fmt.Sprintf(`{"auth_mode":"chatgpt","tokens":{"id_token":"e30.%s.c2ln","access_token":"access-%d","refresh_token":"refresh-%[2]d","account_id":"me"},"last_refresh":%q}`,
		claims, n, time.Now().Add(time.Duration(n-5)*time.Minute).UTC().Format(time.RFC3339))
}

func TestLoginIsSharedAndSurvivesARewrite(t *testing.T) {
	eachAgent(t, func(s *session) {
		name := pick(s, ".credentials.json", "auth.json")
		hostFile := "~/." + s.agent + "/" + name
		s.Write(hostFile, subscription(s, 1))
		s.Write("renew", fmt.Sprintf("#!/bin/sh\ncd \"$CLAUDE_CONFIG_DIR$CODEX_HOME\" && echo '%s' > new && mv new %s && echo renewed\n", subscription(s, 2), name))
		acts := []act{shell("./renew", "renewed")}
		s.serveSubscriber(model.Script{model.Main: steps(acts)}, `posture = "allow"`)

		s.headless().OK()

		s.played(model.Main, acts)
		s.holds("the first token", credential(s.model.Requests()[0]), "access-1")
		s.holds("the host's login", s.Read(hostFile), "refresh-2")
		status := s.agent + pick(s, " auth status", " login status")
		s.Native(status).OK()
		s.Paddock(append([]string{"run", "--"}, strings.Fields(status)...)...).OK()
	})
}

func TestCodexRenewsItsLoginInside(t *testing.T) {
	s := newSession(t, rig.New(t), "codex")
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"access_token": "access-renewed", "refresh_token": "refresh-renewed"}`)
	}))
	defer issuer.Close()
	s.serveSubscriber(model.Script{}, fmt.Sprintf("network.allow = [%q]\nenv.set = {CODEX_REFRESH_TOKEN_URL_OVERRIDE = %q}", issuer.Listener.Addr(), issuer.URL))
	const longAgo = -60 * 24 * 30
	s.Write("~/.codex/auth.json", subscription(s, longAgo))

	s.headless().OK()

	s.holds("the token", credential(s.request(model.Main)), "access-renewed")
	s.holds("the host's login", s.Read("~/.codex/auth.json"), "refresh-renewed")
	s.Native("codex login status").OK()
}

// serveSubscriber points the agent at the model with no API key.
func (s *session) serveSubscriber(script model.Script, policy string) {
	s.model = model.Start(script)
	s.t.Cleanup(s.model.Close)
	s.Setenv("ANTHROPIC_BASE_URL", s.model.URL)
	s.Setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
	// The login hosts are denied, so that the proxy does not even look them up.
	s.Policy(`network.deny = ["*.anthropic.com", "*.claude.com", "*.openai.com", "chatgpt.com"]` + "\n" + policy)
	s.Write("~/.codex/config.toml", "features.apps = false\nfeatures.enable_request_compression = false\n"+
		strings.Replace(s.model.CodexConfig(), `env_key = "SCRIPTED_API_KEY"`, "requires_openai_auth = true", 1))
}
