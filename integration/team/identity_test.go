//go:build integration

package team_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

const briefed = "[roles.dev]\nagent = %q\ninstructions = 'team/dev.md'\nskills = ['PLAN', 'mine']\n"

func writeBrief(w *rig.World) {
	w.Write("AGENTS.md", "the-project-context\n")
	w.Write("team/dev.md", "\ufeffthe-standing-brief\r\n")
	for folder, description := range map[string]string{
		".claude/skills/plan": "the-project-skill", "~/.claude/skills/plan": "a-shadowed-skill", "~/.claude/skills/mine": "the-personal-skill",
		".claude/skills/other": "an-unnamed-skill", ".agents/skills/other": "an-unnamed-skill",
	} {
		w.Write(folder+"/SKILL.md", "---\nname: "+folder[strings.LastIndexByte(folder, '/')+1:]+"\ndescription: "+description+"\n---\nsteps\n")
	}
}

func TestAConversationGoesOnOrIsHandedOff(t *testing.T) {
	for _, agents := range [][2]string{{"claude", "codex"}, {"codex", "claude"}} {
		t.Run(agents[0], func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			writeBrief(w)
			server := hire(t, w, fmt.Sprintf(briefed, agents[0]), model.Script{
				"FIRST": {model.Text("the-first-reply")}, "SECOND": {}, "THIRD": {}, "FOURTH": {}, "FIFTH": {},
			})
			expect := func(marker string, inOrder ...string) string {
				t.Helper()
				w.Paddock("delegate", "dev", marker).OK()
				body := sent(t, server, marker)
				rest := body
				for _, text := range inOrder {
					var found bool
					if _, rest, found = strings.Cut(rest, text); !found {
						t.Fatalf("%s: %q is missing or out of order", marker, text)
					}
				}
				return body
			}
			context := []string{"# paddock sandbox", "the-project-context", "the-standing-brief", "the-project-skill", "the-personal-skill"}
			if body := expect("FIRST", context...); strings.Contains(body, "a-shadowed-skill") || strings.Contains(body, "an-unnamed-skill") {
				t.Error("the role got a skill that it does not name")
			}
			if body := expect("SECOND", "the-first-reply"); strings.Contains(body, "# Hand-off") {
				t.Error("the conversation was not resumed")
			}
			w.Native("rm -r ~/.local/state/paddock/projects/*/roles/*/agents").OK()
			expect("THIRD", append(context, "# Hand-off", "FIRST", "the-first-reply", "SECOND")...)
			w.Policy(fmt.Sprintf(briefed, agents[1]))
			expect("FOURTH", append(context, "# Hand-off", "FIRST", "THIRD")...)
			w.Native("echo '{damaged' | tee ~/.local/state/paddock/projects/*/roles/*/conversation.json").OK()
			expect("FIFTH", context...)
		})
	}
}

func TestABriefIsCheckedAtLaunchAndProtected(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		writeBrief(w)
		w.Policy(fmt.Sprintf(briefed, "claude"))
		w.Sh("echo x > team/notes && cat "+w.Path("~/.claude/skills/mine/SKILL.md"), "--role", "dev").OK().Prints("steps")
		w.Sh("cp team/notes team/dev.md").Exits(1).Says("Permission denied", "team/dev.md")
		w.Write(".agents/skills/Plan/SKILL.md", "another")
		w.Sh("true", "--role", "dev").Exits(125).Says(`"PLAN" is ambiguous`)
		w.Native("rm -r .agents/skills/Plan team/dev.md").OK()
		w.Sh("true", "--role", "dev").Exits(125).Says("team/dev.md", "no such file")
		w.Write("~/key", "hunter2")
		w.Write("paddock.toml", "[roles.spy]\nskills = 'linked'\n")
		w.Symlink(w.Path("~/key"), ".claude/skills/linked/SKILL.md")
		w.Sh("true", "--role", "spy").Exits(125).Says("is hidden from it").Hides("hunter2")
		w.Native("rm -r .claude/skills/linked").OK()
		w.Sh("true", "--role", "spy").Exits(125).Says(`there is no skill "linked"`)
	})
}

func TestRolesShareNothingButTheProject(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Policy("[roles.dev]\n[roles.qa]\n")
		w.Sh("echo nobody > ~/.profile").OK()
		theirs := strings.TrimSpace(w.Sh("test ! -e ~/.profile && echo qa > ~/.profile && echo ~/.profile", "--role", "qa").OK().Stdout)
		w.Sh("cat ~/.profile "+theirs, "--role", "dev").Exits(1).Says("No such file").Hides("qa\n", "nobody")
		w.Sh("cat ~/.profile", "--role", "qa").OK().Prints("qa")
		w.Sh("cat ~/.profile").OK().Prints("nobody")
	})
}

func TestAStoredConversationResumesUnderARole(t *testing.T) {
	for _, agent := range []string{"claude", "codex"} {
		t.Run(agent, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			server := hire(t, w, crew, model.Script{"EARLIER": {model.Text("the-earlier-reply")}, "LATER": {}})
			id := decode[sandbox.TurnResult](t, w.Paddock("turn", agent, "EARLIER").OK().Stdout).ConversationID
			w.Paddock("turn", agent, "--role", "dev", "--resume", id, "LATER").OK()
			if !strings.Contains(sent(t, server, "LATER"), "the-earlier-reply") {
				t.Error("the conversation did not come along")
			}
		})
	}
}

func TestTheOrchestratorReadsProposalsForInstructions(t *testing.T) {
	w := rig.New(t)
	w.Policy("orchestrator = 'lead'\n[roles.lead]\n[roles.dev]\n")
	id := strings.TrimSpace(w.Sh("echo secret-script | paddock propose .envrc >&2; echo use-tabs | paddock propose AGENTS.md", "--role", "dev").OK().Stdout)
	w.Sh("paddock proposals list && paddock proposals show "+id, "--role", "lead").OK().Prints("AGENTS.md", "+use-tabs").Hides(".envrc")
	w.Sh("paddock proposals apply "+id, "--role", "lead").Exits(125).Says("does not work inside")
	w.Sh("paddock proposals list", "--role", "dev").Exits(125).Says("only the orchestrator")
}
