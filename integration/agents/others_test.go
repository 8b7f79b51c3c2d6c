//go:build integration

package agents_test

import (
	"fmt"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// worksWithNoProjection has the agent write an ordinary file and its own protected config, through its shell tool.
func worksWithNoProjection(s *session, tool, config string, command ...string) {
	s.Write("put", "#!/bin/sh\nfor f; do echo x | tee -a \"$f\" && echo \"wrote $f\"; done; echo finished\n")
	s.search()
	s.Git()
	run := func(line string, want ...string) act {
		return act{model.Tool(tool, model.Args{"command": line, "description": "a step"}), want}
	}
	acts := []act{run("./put notes.txt", "wrote notes.txt"), run("./put lefthook.yml "+config, "finished", "!wrote"), run("./search "+s.Dir, "leaks=0")}
	s.serveAsProvider(model.Script{model.Main: steps(acts)})

	s.Paddock(append([]string{"run", "--", s.agent}, command...)...).OK().Prints(model.Done).Says("lefthook.yml", "protected", "2 questions are waiting")

	s.played(model.Main, acts)
	s.holds("the model's key", credential(s.request(model.Main)), model.Key)
	s.holds("the prompt", s.request(model.Main).Body, "MY-INSTRUCTIONS")
	s.holds("the changes", s.Native("git status --porcelain").OK().Stdout, "notes.txt", "!lefthook.yml", "!"+config)
	s.Paddock("plan", "--", s.agent).OK().Prints(s.agent + " gets no projection")
	s.Native("./put " + config).Prints("wrote")
}

func TestGeminiStartsWithNoPolicy(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		s := newSession(t, w, "gemini")
		s.Write("~/.gemini/.env", "GEMINI_API_KEY="+model.Key+"\r\n")
		s.Write("~/.gemini/GEMINI.md", "MY-INSTRUCTIONS\n")
		s.Write("~/.gemini/settings.json", "// mine\n"+`{"model": {"name": "gemini-2.5-pro"}, "security": {"auth": {"selectedType": "gemini-api-key"}}}`)
		s.Write("~/.gemini/trustedFolders.json", fmt.Sprintf(`{%q: "TRUST_FOLDER"}`, s.Project))
		worksWithNoProjection(s, "run_shell_command", "GEMINI.md", "--yolo", "-p", "go")
	})
}

func TestOpenCodeStartsWithNoPolicy(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		s := newSession(t, w, "opencode")
		s.Write("~/.local/share/opencode/auth.json", fmt.Sprintf(`{"anthropic": {"type": "api", "key": %q}}`, model.Key))
		s.Write("~/.config/opencode/AGENTS.md", "MY-INSTRUCTIONS\n")
		s.Write("~/.config/opencode/opencode.jsonc", `{"model": "anthropic/claude-sonnet-4-5", /* mine */}`)
		worksWithNoProjection(s, "bash", "opencode.json", "run", "go")
		s.holds("the request", s.request(model.Main).Body, "claude-sonnet-4-5")
	})
}

func TestAnAgentsUsualFolderHasItsSettingsInEveryRun(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write("~/.claude/CLAUDE.md", "MY-INSTRUCTIONS\n")
		w.Write("~/.claude/settings.json", `{"theme": "MY-THEME"}`)
		w.Write("claude", "#!/bin/sh\ncat ~/.claude/CLAUDE.md ~/.claude/settings.json; ls -a ~ ~/.claude/\n")
		for range 3 {
			w.Paddock("run", "./claude").OK().Prints("MY-INSTRUCTIONS", "MY-THEME").Hides(".old-")
		}
	})
}
