//go:build integration

// Package roles checks the hook as a process, and through real subagents of both CLIs.
package roles

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const roles = `
[roles.implementer]
[roles.reviewer]
write.allow = ["reviews"]
`

// decision is one entry of the hook's log.
type decision struct{ Role, Subagent, Tool, Target, Action, Rule string }

func hookLog(w *rig.World) []decision {
	w.TB.Helper()
	var log struct{ Hooks []decision }
	if err := json.Unmarshal([]byte(w.Paddock("log", "--json").OK().Stdout), &log); err != nil {
		w.TB.Fatal(err)
	}
	return log.Hooks
}

func wantLogged(t *testing.T, log []decision, role, target, action string) {
	t.Helper()
	if !slices.ContainsFunc(log, func(d decision) bool {
		return d.Role == role && strings.Contains(d.Target, target) && d.Action == action
	}) {
		t.Errorf("no %s of %q for role %q in the hook's log: %+v", action, target, role, log)
	}
}

func eachAgent(t *testing.T, test func(t *testing.T, w *rig.World, agent string)) {
	for _, agent := range []string{"claude", "codex"} {
		t.Run(agent, func(t *testing.T) { rig.Modes(t, func(t *testing.T, w *rig.World) { test(t, w, agent) }) })
	}
}

// play runs one headless turn of a real CLI that knows the subagent types.
func play(t *testing.T, w *rig.World, agent string, script model.Script) *model.Server {
	t.Helper()
	server := model.Start(script)
	t.Cleanup(server.Close)
	config := server.CodexConfig()
	for _, name := range []string{"reviewer", "implementer"} {
		w.Write("~/.claude/agents/"+name+".md", "---\nname: "+name+"\ndescription: A "+name+"\n---\nDo the task.\n")
		config += "[agents." + name + "]\ndescription = 'A " + name + "'\n"
	}
	w.Write("~/.codex/config.toml", config)
	w.Env = append(w.Env, server.Env(agent)...)
	w.Setenv("PATH", rig.Tools()+"/agents/node_modules/.bin:"+w.Getenv("PATH"))
	w.Paddock("turn", agent, "go").OK().Prints(model.Done)
	return server
}

// delegate starts a subagent and waits for it.
func delegate(agent, kind, marker string) []model.Step {
	if agent == "claude" {
		return []model.Step{model.Tool("Agent", model.Args{"subagent_type": kind, "description": "work", "prompt": marker, "run_in_background": false})}
	}
	return []model.Step{
		model.Tool("multi_agent_v1.spawn_agent", model.Args{"agent_type": kind, "message": marker}),
		model.Then(func(earlier []model.Result) model.Step {
			var spawned struct {
				ID string `json:"agent_id"`
			}
			_ = json.Unmarshal([]byte(earlier[len(earlier)-1].Output), &spawned) // without an id, the wait fails
			return model.Tool("multi_agent_v1.wait_agent", model.Args{"targets": []string{spawned.ID}, "timeout_ms": 120000})
		}),
	}
}

func TestSubagentsGetTheirRoles(t *testing.T) {
	eachAgent(t, func(t *testing.T, w *rig.World, agent string) {
		w.Project = w.Path("~/my project")
		w.Write("src/a b.txt", "a > b\n")
		w.Mkdir("reviews")
		w.Git()
		w.Policy("posture = 'allow'\n" + roles)
		steps := func(name string) []model.Step {
			return []model.Step{
				model.Shell("sed -i 's/$/ sed/' 'src/a b.txt'"),
				model.Shell("python3 <<'END'\nopen('src/a b.txt', 'a').write('python\\n')\nEND"),
				model.Write(w.Path("src/"+name+".txt"), "edit\n"),
				model.Shell("grep 'a > b' 'src/a b.txt' 2>/dev/null"),
				model.Write(w.Path("reviews/"+name+".txt"), "note\n"),
			}
		}
		server := play(t, w, agent, model.Script{
			model.Main:       slices.Concat(delegate(agent, "reviewer", "TASK_REVIEW"), delegate(agent, "implementer", "TASK_IMPLEMENT"), []model.Step{model.Shell("touch src/main.txt")}),
			"TASK_REVIEW":    steps("reviewer"),
			"TASK_IMPLEMENT": steps("implementer"),
		})

		reviewer := server.Results("TASK_REVIEW")
		if len(reviewer) != 5 {
			t.Fatalf("the reviewer reported %+v; the main thread %+v", reviewer, server.Results(model.Main))
		}
		for _, refused := range reviewer[:3] {
			if !strings.Contains(refused.Output, `role "reviewer" may not`) || !strings.Contains(refused.Output, `write.allow "reviews"`) {
				t.Errorf("step %d: %s", refused.Step, refused.Output)
			}
		}
		if !strings.Contains(reviewer[3].Output, "a > b") || w.Exists("src/reviewer.txt") || !w.Exists("reviews/reviewer.txt") {
			t.Errorf("the reviewer reported %+v", reviewer)
		}
		if got := w.Read("src/a b.txt"); got != "a > b sed\npython\n" || !w.Exists("src/implementer.txt") || !w.Exists("src/main.txt") {
			t.Errorf("the file holds %q; the implementer reported %+v", got, server.Results("TASK_IMPLEMENT"))
		}
		log := hookLog(w)
		for _, target := range []string{"sed -i", "python3", ".txt"} {
			wantLogged(t, log, "reviewer", target, "deny")
			wantLogged(t, log, "implementer", target, "allow")
		}
		wantLogged(t, log, "reviewer", "grep", "allow")
		wantLogged(t, log, "", "touch src/main.txt", "allow")
	})
}

func TestCommandRulesThroughWrappersWithNobodyToAsk(t *testing.T) {
	eachAgent(t, func(t *testing.T, w *rig.World, agent string) {
		w.Mkdir("src")
		w.Git()
		w.Policy("posture = 'allow'\ncommands.deny = ['git tag']\ncommands.ask = ['git branch']")
		play(t, w, agent, model.Script{model.Main: {
			model.Shell("env sh -c 'git -C src tag denied' > /dev/null"),
			model.Shell("git branch asked-plainly"),
			model.Shell("echo asked | xargs git -C src branch"),
			model.Shell("env sh -c 'git -C src update-ref refs/heads/allowed HEAD' > /dev/null"),
		}})
		w.Native("git for-each-ref").OK().Prints("allowed").Hides("denied", "asked")
		log := hookLog(w)
		wantLogged(t, log, "", "tag denied", "deny")
		wantLogged(t, log, "", "echo asked", "deny")
	})
}
