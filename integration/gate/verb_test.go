//go:build integration

package gate

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestGateSeesUncommittedChanges(t *testing.T) {
	for change, want := range map[string]string{
		"echo v3 > package.json": "work tree: changed",
		"git update-index --assume-unchanged package.json; echo v3 > package.json": "work tree: changed",
		"git worktree add -q .claude/worktrees/x":                                  "",
		"git init -q .husky":                   ".husky",
		"rm package.json":                      "work tree: deleted",
		"mkdir -p a/b; : > a/b/paddock.toml":   "a/b/paddock.toml",
		": > lefthook.yml; git add .":          "index: added",
		"echo b > main.go; : > new.go":         "",
		"echo .envrc > .gitignore; : > .envrc": "",
	} {
		w := repository(rig.New(t))
		w.Native(change).OK()
		if result := w.Paddock("gate"); want == "" {
			result.OK()
		} else {
			result.Exits(gateFailed).Prints(want)
		}
	}
}

func TestGateTakesItsRulesFromTheBase(t *testing.T) {
	w := rig.New(t)
	w.Write("paddock.toml", "version = 1\nprotect = ['Makefile']\nnetwork.allow = ['example.com']\n")
	w.Git()
	w.Native(`git checkout -qb change && echo 'not even TOML' > paddock.toml && : > Makefile && git add -A && git commit -qm x`).OK()
	var verdict struct{ Violations []struct{ Path string } }
	if err := json.Unmarshal([]byte(w.Paddock("gate", "--base", "main", "--json").Exits(gateFailed).Stdout), &verdict); err != nil {
		t.Fatal(err)
	}
	if v := verdict.Violations; len(v) != 2 || v[0].Path != "Makefile" || v[1].Path != "paddock.toml" {
		t.Errorf("got %+v", v)
	}
	w.Paddock("gate", "--base", "main", "--unprotect", "Makefile", "--unprotect", "paddock.toml").OK()
	w.Native("git tag main").OK()
	w.Paddock("gate", "--base", "main").Exits(125).Says("could be")
	short := strings.TrimSpace(w.Native("git rev-parse --short HEAD~").OK().Stdout)
	w.Paddock("gate", "--base", short).Exits(gateFailed)
	w.Native("git tag " + short).OK()
	w.Paddock("gate", "--base", short).Exits(125).Says("could be a commit id")
	w.Paddock("gate", "--base", "@{u}").Exits(125).Says("git rev-parse")
	w.Paddock("gate", "--base", "nowhere").Exits(125).Says("fetch it first")
}

func TestGateLeavesTheBasesOwnChangesAlone(t *testing.T) {
	w := repository(rig.New(t))
	w.Native("git checkout -qb change HEAD~ && echo b > main.go && git commit -qam x").OK()
	w.Paddock("gate", "--base", "main").OK()
	w.Native("git merge -q --no-edit main").OK()
	w.Paddock("gate", "--base", "main").OK()
	w.Native("git reset -q --hard HEAD~ && git merge -q --no-edit -s ours main").OK()
	w.Paddock("gate", "--base", "main").Exits(gateFailed).Prints("package.json")
}

func TestGateAsAPreCommitHook(t *testing.T) {
	w := rig.New(t)
	w.Native("git init -q").OK()
	w.Write(".git/hooks/pre-commit", "#!/bin/sh\nexec paddock gate\n")
	w.Native("echo a > main.go && git add . && git commit -qm one && echo b > main.go && git commit -qam two").OK()
	w.Native(plumbing+"export GIT_INDEX_FILE=.git/other; git read-tree HEAD; stage .envrc evil; git commit -qm three").Exits(1).Says(".envrc", "index: added")
	w.Paddock("gate").OK()
}

func TestProposalGoesFromInsideToApplied(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		repository(w).Native("chmod 600 package.json; mkdir sub").OK()
		id := strings.TrimSpace(w.Sh(`! env echo v3 > package.json && cd sub && printf 'v3\033[2J\n' | paddock propose ../package.json`).OK().Stdout)
		if got := w.Read("package.json"); got != "v2\n" {
			t.Fatalf("got %q", got)
		}
		w.Sh("paddock proposals apply " + id).Exits(125).Says("inside a sandbox")
		w.Paddock("proposals", "list").OK().Prints(id, "package.json")
		w.Paddock("proposals", "show", id).OK().Prints("-v2\n+v3<U+001B>[2J\n").Hides("\x1b")
		w.Paddock("proposals", "apply", id).OK()
		w.Native("stat -c %a package.json; cat package.json; git status --short").Prints("600\nv3\x1b[2J\n M package.json\n")
		w.Paddock("proposals", "list", "--json").OK().Prints("[]")
	})
}

func TestProposalIsRefusedWhenStaleOrUnfit(t *testing.T) {
	w := repository(rig.New(t))
	w.Sh("echo x | paddock propose main.go").Exits(125).Says("write it directly")
	w.Sh("head -c 5000000 /dev/zero | paddock propose package.json").Exits(125).Says("1 MiB")
	w.Native("echo x | paddock propose package.json").Exits(125).Says("inside a sandbox")
	id := strings.TrimSpace(w.Sh("echo v3 | paddock propose package.json").OK().Says("paddock proposals show").Stdout)
	w.Write("package.json", "the person's\n")
	w.Paddock("proposals", "apply", id).Exits(125).Says("has changed since")
	w.Paddock("proposals", "drop", id).OK()
	w.Paddock("proposals", "show", id).Exits(125).Says("no proposal")
	w.Native("cat package.json").Prints("the person's")
	w.Paddock("proposals", "show", strings.TrimSpace(w.Sh(": | paddock propose .envrc").OK().Stdout)).OK().Prints("new file", "+++ b/.envrc")
}

func TestDenialsAreShownAndLogged(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		repository(w).Paddock("log").Exits(125).Says("nothing has run")
		w.Sh(`for i in 1 2; do (: > package.json); done; git ls-remote http://unlisted.example/x; true`, "--name", "first").OK().
			Says("2 questions are waiting", "paddock allow", `network.allow = ["unlisted.example`)
		w.Paddock("log").OK().Prints("run first", "package.json", "(2 times)", "unlisted.example")
		w.Sh("true").OK().Hides("denied")
		w.Paddock("log").OK().Prints("no denials")
		w.Paddock("log", "first", "--json").OK().Prints(`"version": 1`, `"count": 2`)
		w.Paddock("log", "other").Exits(125).Says("first")
	})
}

func TestLogOfALiveRunIsOutOfItsReach(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		logs := w.Home + "/.local/state/paddock/projects/*/logs"
		wait := repository(w).Start(w.ShCommand(pause+"(: > .envrc); pause; cat "+logs+"/*/*.json; rm -rf "+logs+"; echo tried", "--name", "live"))
		rig.Await(t, "the denial", func() bool { return strings.Contains(w.Paddock("log", "live").Stdout, ".envrc") })
		w.Write(".git/resumed1", "")
		if got := wait().OK().Stdout; got != "tried\n" {
			t.Errorf("got %q", got)
		}
		w.Native("cat " + logs + "/*/*.json").OK().Prints(".envrc")
	})
}

func TestHookDecisionsAreLogged(t *testing.T) {
	w := repository(rig.New(t))
	payload := func(command string) string {
		return `echo '{"hook_event_name":"PreToolUse","cwd":"` + w.Project + `","tool_name":"Bash","tool_input":{"command":"` + command + `"}}' | paddock hook; `
	}
	w.Sh(payload("ls") + payload("rm package.json")).Exits(2)
	w.Paddock("log").OK().Prints("hook decisions", "Bash  ls", "deny", "rm package.json")
}
