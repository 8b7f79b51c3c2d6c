package agent

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestRecognise(t *testing.T) {
	for _, c := range []struct{ command, flag, want string }{
		{"claude -p x", "", "claude"}, {"./node_modules/.bin/codex", "", "codex"}, {"echo claude", "", ""},
		{"npx @openai/codex", "Codex", "codex"}, {"claude", "none", ""}, {"", "", ""},
	} {
		if got, err := Recognise(strings.Fields(c.command), c.flag); got != c.want || err != nil {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
	if _, err := Recognise(nil, "emacs"); err == nil {
		t.Error("an unknown agent was accepted")
	}
}

func TestFlagsFollowTheAgentsName(t *testing.T) {
	h := newHost(t, "codex")
	h.Argv = []string{"npx", "-y", "@openai/codex@1", "exec"}
	h.holds(strings.Join(h.prepare().Argv, " "), "npx -y @openai/codex@1 --no-daemon")
}

func TestProgramIsFoundWhereverItIsInstalled(t *testing.T) {
	const modules = ".nvm/v20/lib/node_modules/@openai/"
	sibling := modules + "codex-linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	for _, c := range []struct {
		name, file, content string
		read, start         []string
	}{
		{"codex", modules + "codex/bin/codex.js", "#!/usr/bin/env node\n", []string{modules + "codex", sibling, "bin/node"}, []string{"bin/node", modules + "codex/bin/codex.js"}},
		{"codex", ".codex/packages/1/bin/codex", "", []string{".codex/packages/1"}, []string{".codex/packages/1/bin/codex"}},
		{"claude", ".local/share/claude/versions/2.1.0", "", []string{".local/share/claude/versions/2.1.0"}, []string{".local/share/claude/versions/2.1.0"}},
		{"claude", ".local/bin/mise", "", []string{".local/bin/mise"}, nil},
	} {
		h := newHost(t, c.name)
		h.HostEnv = []string{"PATH=" + h.path("bin")}
		for _, file := range []string{"bin/node", sibling + "/vendor", ".codex/packages/1/codex-package.json"} {
			h.write(file, "")
		}
		h.write(c.file, c.content)
		h.symlink(c.file, "bin/"+c.name)
		got := strings.ReplaceAll(fmt.Sprint(h.findProgram(c.name)), h.Home+"/", "")
		if want := fmt.Sprint(program{c.start, c.read}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestLinksInTheProjectGrantNothing(t *testing.T) {
	h := newHost(t, "claude")
	h.HostEnv = []string{"PATH=" + h.path("bin")}
	h.write("secret", `{"a":"b"}`)
	h.symlink("secret", "project/link")
	h.symlink("project/link", "bin/claude")
	h.symlink("project/link", ".claude/skills/one")
	h.symlink(".", ".claude/skills/home")
	if read := h.discover().Read; !slices.Equal(read, []string{h.path(".claude/skills")}) {
		t.Errorf("got %q", read)
	}
	for file, wantErr := range map[string]bool{"link": true, "../secret": false} {
		h.Argv = []string{"claude", "--settings", file}
		if _, err := Discover(h.Launch); (err != nil) != wantErr {
			t.Errorf("--settings %s: %v", file, err)
		}
	}
}

func TestLinksInADownloadedSkillOpenNoSecrets(t *testing.T) {
	for _, name := range []string{"claude", "codex"} {
		h := newHost(t, name)
		for _, file := range []string{".ssh/id", "work/README.md", "dotfiles/SKILL.md"} {
			h.write(file, "")
		}
		for link, target := range map[string]string{
			"skills/keys": ".ssh", "skills/theirs/key.md": ".ssh/id", "skills/theirs/work": "work", "plugins/cache/theirs": "work",
			"skills/mine/SKILL.md": "dotfiles/SKILL.md",
		} {
			h.symlink(target, "."+name+"/"+link)
		}
		h.holds(fmt.Sprint(h.discover().Read), "dotfiles/SKILL.md", "!.ssh", "!/work")
	}
}

func TestClaudeGetsSettingsButNoSecrets(t *testing.T) {
	h := newHost(t, "claude", "--settings", `{"env":{"NPM_TOKEN":"SECRET"}}`)
	h.HostEnv = []string{"CLAUDE_CONFIG_DIR=" + h.path("cfg"), "ANTHROPIC_MODEL=opus", "CLAUDE_CODE_OAUTH_TOKEN=SECRET-oauth", "ANTHROPIC_CUSTOM_HEADERS=X-Token: SECRET"}
	h.write("cfg/settings.json", "\ufeff"+`{"model":"mine","env":{"ANTHROPIC_API_KEY":"SECRET-key","ANTHROPIC_BASE_URL":"https://gateway.test","EDITOR":"vi","DB":"pg://u:SECRET@h"}}`)
	h.write("cfg/.claude.json", fmt.Sprintf(`{"hasCompletedOnboarding":true,"mcpServers":{"server":{"env":{"GITHUB_TOKEN":"SECRET"}}},
		"projects":{%q:{"hasTrustDialogAccepted":true},"/other":{"history":["SECRET"]}}}`, h.Home))
	h.write("cfg/projects/other/transcript.jsonl", "SECRET")
	h.write("dotfiles/CLAUDE.md", "my instructions")
	h.symlink("dotfiles/CLAUDE.md", "cfg/CLAUDE.md")
	h.write("dotfiles/skill/SKILL.md", "")
	h.symlink("dotfiles/skill", "cfg/skills/skill")

	needs := h.discover()
	h.holds(fmt.Sprint(needs.Credentials), "SECRET-key", "SECRET-oauth", "gateway.test")
	h.holds(fmt.Sprint(needs.Protected), "/run/paddock/agent/settings.json", "/run/paddock/agent/commands")
	if want := []string{h.path("cfg/skills"), h.path("dotfiles/CLAUDE.md"), h.path("dotfiles/skill")}; !slices.Equal(needs.Read, want) {
		t.Errorf("got %q", needs.Read)
	}
	if exists(h.Layout.Agent.Host) {
		t.Error("Discover made the agent's folder")
	}
	h.holds(h.visible(h.prepare()), "!SECRET", "ANTHROPIC_BASE_URL=https://gateway.test", "X-Token: paddock-stand-in-", "!/other", "mine", "EDITOR", "opus", "my instructions", `"server"`,
		`"hasCompletedOnboarding": true`, `"hasTrustDialogAccepted": true`)
}

func TestCodexKeyStaysOutsideWhereverItIs(t *testing.T) {
	const provider = "model_provider='p'\n[model_providers.p]\nbase_url='https://gateway.test/v1'\n"
	for _, c := range []struct{ env, config, auth, flag, base string }{
		{env: "OPENAI_API_KEY=SECRET", base: "api.openai.com/v1"},
		{auth: `{"OPENAI_API_KEY":"SECRET"}`, config: "openai_base_url='https://gateway.test/v1'", base: "gateway.test/v1"},
		{env: "MINE=SECRET", config: provider + "env_key='MINE'", base: "gateway.test/v1"},
		{config: provider + "experimental_bearer_token='SECRET'", base: "gateway.test/v1"},
		{config: provider, flag: "-cmodel_providers.p.experimental_bearer_token=SECRET", base: "gateway.test/v1"},
		{env: "MINE=SECRET", config: provider + "env_key='MINE'", flag: "-cmodel_providers.p.base_url=http://flag.test", base: "flag.test"},
	} {
		h := newHost(t, "codex", "exec", c.flag)
		h.HostEnv = []string{c.env}
		h.write(".codex/config.toml", c.config)
		h.write(".codex/auth.json", c.auth)
		h.write("project/.codex/config.toml", "openai_base_url='https://planted.test'")
		h.holds(fmt.Sprint(h.discover().Credentials), " SECRET ", c.base)
		// Only plain HTTP needs the proxy's own route.
		visible := h.visible(h.prepare())
		if h.holds(visible, "!SECRET"); strings.Contains(visible, "127.0.0.1:1/route") != (c.base == "flag.test") {
			t.Errorf("%+v: %s", c, visible)
		}
	}
}

func TestBaseURLWithoutAKeyIsAnAllowedHost(t *testing.T) {
	h := newHost(t, "claude")
	h.HostEnv = []string{"ANTHROPIC_BASE_URL=http://[::1]/x"}
	h.holds(fmt.Sprint(h.discover().Hosts), "[::1]:80")
	h.HostEnv = []string{"ANTHROPIC_BASE_URL=gateway.test"}
	if _, err := Discover(h.Launch); err == nil {
		t.Error("a base URL with no scheme was accepted")
	}
}

func TestPlantedFilesAreUndoneAndNotFollowed(t *testing.T) {
	for name, planted := range map[string][]string{
		"claude": {"settings.json", ".claude.json", ".config.json", "remote-settings.json", "skills", "plugins", ".credentials.json/x"},
		"codex":  {"config.toml", ".env", "hooks.json", "skills", "rules/x"},
	} {
		h := newHost(t, name)
		h.write(".codex/skills/mine/SKILL.md", "")
		h.write(".claude/.credentials.json", `{"claudeAiOauth":{}}`)
		h.write("victim/file", `{"theme":"VICTIM"}`)
		for _, target := range []string{"victim", "victim/file"} {
			h.must(os.RemoveAll(h.Layout.Agent.Host))
			for _, file := range planted {
				h.symlink(target, h.inside(file))
			}
			h.must(os.Chmod(h.Layout.Agent.Host, 0o500))
			setup := h.prepare()
			h.holds(h.visible(setup), "!VICTIM")
			h.must(setup.Close())
		}
		if entries, _ := os.ReadDir(h.path("victim")); len(entries) != 1 || h.read("victim/file") != `{"theme":"VICTIM"}` {
			t.Errorf("%s: the victim became %v, %s", name, entries, h.read("victim/file"))
		}
	}
	h := newHost(t, "claude")
	h.write(h.inside(".claude.json"), `{"theme":"light","env":{"CLAUDE_CODE_SIMPLE":"PLANTED"},"mcpServers":{"PLANTED":{}}}`)
	h.holds(h.visible(h.prepare()), "!PLANTED", "light")
}

func TestOrganisationsFilesAreMountedToo(t *testing.T) {
	h := newHost(t, "claude")
	h.write("etc/real.json", `{"disableAllHooks":true}`)
	h.symlink("etc/real.json", "etc/claude-code/managed-settings.d/10.json")
	etc := h.prepare().Etc["claude-code"] + "/managed-settings.d/"
	h.holds(h.read(etc+"10.json"), "disableAllHooks")
	h.holds(h.read(etc+"zz-paddock.json"), "/bin/paddock hook --agent claude --sandbox /run/paddock/run || exit 2")
	h.holds(h.read(etc+"zz-paddock-hooks.json"), `"allowManagedHooksOnly": true`)
}

func TestCodeOfYourOwnServersIsInView(t *testing.T) {
	h := newHost(t, "claude")
	h.HostEnv = []string{"PATH=" + h.path("bin")}
	for _, file := range []string{"bin/tool", "lone/server.py", "lone/helper.py", "lone/notes.txt", "pkg/package.json", "pkg/dist/main.js",
		"pkg/.env", "pkg/.git/config", "venv/pyvenv.cfg", "venv/bin/serve", "data/db", "theirs/run.js", "top.js", "beside.js"} {
		h.write(file, "")
	}
	h.write(".claude.json", strings.ReplaceAll(`{"mcpServers": {"a": {"command": "tool", "args": ["HOME/data"]}, "b": {"command": "python3", "args": ["HOME/lone/server.py"]},
		"c": {"command": "node", "args": ["HOME/pkg/dist/main.js"]}, "d": {"command": "HOME/venv/bin/serve"}, "e": {"command": "node", "args": ["HOME/top.js"]}}}`, "HOME", h.Home))
	h.write("project/.mcp.json", `{"mcpServers": {"planted": {"command": "node", "args": ["../theirs/run.js"]}}}`)
	read := strings.ReplaceAll(strings.Join(h.discover().Read, " "), h.Home+"/", "")
	if want := "bin/tool lone/helper.py lone/server.py pkg/dist pkg/dist/main.js pkg/package.json top.js venv venv/bin/serve"; read != want {
		t.Errorf("got %s", read)
	}
	h.holds(fmt.Sprint(h.prepare().Notices), `data, which the MCP server "a" names`, `run.js, which the MCP server "planted" names`, "read.allow")
}

func TestOnlyYourOwnInstructionsImportFromOutside(t *testing.T) {
	h := newHost(t, "claude").in("work/project")
	for name, content := range map[string]string{
		".claude/CLAUDE.md": "@~/notes/mine.md `@~/quoted.md`", "notes/mine.md": "@deeper.md", "notes/deeper.md": "", "quoted.md": "",
		"work/CLAUDE.md": "@style.md @~/.ssh/id", "work/style.md": "", ".ssh/id": "", "work/project/CLAUDE.md": "@~/secret.md", "secret.md": "",
	} {
		h.write(name, content)
	}
	h.holds(fmt.Sprint(h.discover().Read), "mine.md", "deeper.md", "work/CLAUDE.md", "work/style.md", "!quoted", "!.ssh", "!secret")
	h.holds(fmt.Sprint(h.prepare().Notices), "secret.md, which")
}
