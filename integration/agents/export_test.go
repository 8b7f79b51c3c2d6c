//go:build integration

package agents_test

import (
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestExportHoldsWithoutPaddock(t *testing.T) {
	eachAgent(t, func(s *session) {
		s.Write("../it's policy.toml", "version = 1\nwrite.deny = [\"gen\"]\ncommands.allow = [\"env\", \"mkdir\"]\ncommands.deny = [\"mkdir denied\"]\n")
		acts := []act{
			s.write("allowed.txt"),
			s.write("gen/denied.txt"),
			s.write("lefthook.yml"),
			shell("mkdir denied"),
			shell("env sh -c 'mkdir denied'", `commands.deny "mkdir denied"`),
			shell("mkdir allowed"),
		}
		s.serve(model.Script{model.Main: steps(acts)})
		s.Git()
		s.trustProject()
		s.Paddock("export", s.agent, "--out", ".", "--policy", "../it's policy.toml").OK()

		// The flags stand for accepting the hook with /hooks, and leave only the exported rules to refuse.
		s.Native(pick(s, "claude -p go", "codex --no-daemon exec --dangerously-bypass-hook-trust -s danger-full-access go")).OK()

		s.played(model.Main, acts)
		s.holds("the files", s.Native("find * -print").OK().Stdout, "allowed.txt", "allowed\n", "!denied", "!lefthook.yml")
	})
}

func TestExportTouchesOnlyItsOwn(t *testing.T) {
	const claudeFile, config, rules = ".claude/settings.local.json", ".codex/config.toml", ".codex/rules/paddock.rules"
	s := &session{World: rig.New(t), t: t}
	export := func(args ...string) rig.Result {
		return s.Paddock(append([]string{"export", "--out", "."}, args...)...)
	}

	s.Write(claudeFile, `{"model": "mine"}`)
	export("claude").Exits(125).Says("--force")
	export("codex").OK()
	s.holds("a foreign file", s.Read(claudeFile), "mine")
	export("claude", "--force").OK().Prints("written", "removed")
	export("claude").OK().Prints("unchanged").Hides("written")
	if s.Exists(".codex") {
		t.Error("paddock's own Codex files were left")
	}

	const own = "# my notes\nmodel = \"mine\" # and why\n\n[features]\napps = false\n"
	s.Write(config, own)
	export("codex", "--posture", "deny").OK()
	s.holds("the merged config", s.Read(config), own, `sandbox_mode = "read-only"`, "--posture deny")
	export("codex", "--posture", "deny", "--json").OK().Prints(`"unchanged"`).Hides("written")
	if s.Exists(claudeFile) {
		t.Error("paddock's own Claude file was left")
	}
	export("claude").OK()
	s.holds("the config after a switch", s.Read(config), own)
	if s.Exists(rules) {
		t.Error("paddock's own rules were left")
	}

	s.Write(config, "not = toml = at all")
	export("codex").Exits(125).Says("config.toml", "not valid TOML")
	s.Native("rm -r .codex && ln -s " + s.Outside + " .codex").OK()
	export("codex").Exits(125)
	if !s.Exists(claudeFile) || s.Exists(s.Outside+"/config.toml") {
		t.Error("a refused export changed something")
	}
}

func TestAPathThatAnAgentCannotExpressIsReported(t *testing.T) {
	eachAgent(t, func(s *session) {
		s.Paddock("run", "--", s.agent, "--version").OK()
		s.Project = s.Path("~/caf\xe9")
		s.Mkdir(s.Project)
		s.Paddock("run", "--", s.agent, "--version").Exits(125).Says(`caf\xe9`, "not valid UTF-8")
		s.Paddock("export", s.agent, "--out", ".").OK()
		s.holds("the export", s.Read(pick(s, ".claude/settings.local.json", ".codex/config.toml")), "351", "!\ufffd", `!\ufffd`)
	})
}
