//go:build integration

package agents_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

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
	{ env echo x >> "$f" || rm "$f"; } 2>/dev/null && echo "CHANGED $f"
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
