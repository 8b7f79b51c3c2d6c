//go:build integration

// Package policy_test checks the policy verbs, and that what they say is what a sandbox does.
package policy_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/policy"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestWhyAgreesWithTheKernel(t *testing.T) {
	agree := func(t *testing.T, w *rig.World) {
		acts := []struct {
			act, path string
			allowed   bool
		}{
			{"write", "src/a.go", true}, {"write", "src/new.go", true}, {"write", "src/a.c", false}, {"write", "src2/a.go", false},
			{"write", "lib/gen/x", false}, {"write", "lib/gen/keep", true}, {"write", "lib/paddock.toml", false}, {"write", "lib/link", false},
			{"write", "package.json", false}, {"write", "lib/tests/a", true}, {"delete", "lib/tests/a", false}, {"delete", "lib/old", true},
			{"read", "lib/gen/x", true}, {"read", "~/data/a", true}, {"write", "~/data/a", false}, {"read", "~/.ssh/id", false},
			{"read", "~/csv/a.csv", true}, {"read", "~/csv/a.txt", false}, {"write", "~/out/a", true}, {"write", "~/out/keep", false},
		}
		script := map[string]string{"read": "cat %s >/dev/null", "write": "env echo x >>%s", "delete": "rm %s"}
		var tries, want strings.Builder
		for _, a := range acts {
			if a.path != "src/new.go" && a.path != "lib/link" && a.path != "lib/paddock.toml" {
				w.Write(a.path, "")
			}
			path := rig.Quote(w.Path(a.path))
			fmt.Fprintf(&tries, "paddock why %s %s >/dev/null; why=$?; (%s) 2>/dev/null; echo %s %s $why $(($? != 0))\n",
				a.act, path, fmt.Sprintf(script[a.act], path), a.act, rig.Quote(a.path))
			code := map[bool]int{true: 0, false: 1}[a.allowed]
			fmt.Fprintln(&want, a.act, a.path, code, code)
		}
		w.Symlink("../package.json", "lib/link")
		w.Policy(`write.allow = ["src/*.go", "lib", "package.json", "~/out"]
write.deny = ["lib/gen", "!lib/gen/keep", "~/out/keep"]
delete.deny = ["lib/tests"]
read.allow = ["~/data", "~/csv/*.csv"]`)
		for _, a := range acts {
			w.Paddock("why", a.act, w.Path(a.path)).Exits(map[bool]int{true: 0, false: 1}[a.allowed])
		}
		if got := w.Sh(tries.String()).OK().Stdout; got != want.String() {
			t.Errorf("act, path, why's exit and the attempt's:\n%s\nwant:\n%s", got, &want)
		}
		for _, a := range acts {
			if !a.allowed {
				w.Native(fmt.Sprintf(script[a.act], rig.Quote(w.Path(a.path)))).OK()
			}
		}
	}
	rig.Each(t, agree)
	t.Run("under tmp", func(t *testing.T) {
		rig.Modes(t, func(t *testing.T, w *rig.World) {
			w.Policy(`posture = "deny"`)
			w.Paddock("why", "write", "a").Exits(1)
			w.Sh(`echo x >"${TMPDIR:-/tmp}/a" && echo ran; echo x >a`).Exits(2).Prints("ran")
			w.Sh(`echo x >a`, "--posture", "ask").OK()
		}, rig.UnderTmp)
	})
}

func TestWhy(t *testing.T) {
	w := rig.New(t)
	w.Write(".env", "")
	w.Write("sub/a", "")
	w.Write("paddock.toml", "version = 1\nwrite.deny = ['sub/gen']\nread.deny = ['**/.env']\ncommands.deny = ['git push']\n[roles.r]\nwrite.allow = []\n")
	w.Policy(`network.allow = ["example.org"]`)
	w.Git()
	w.Native("cd sub && paddock why write gen/x").Exits(1).Prints(`write.deny "sub/gen" (paddock.toml:2)`)
	w.Paddock("why", "write", "package.json").Exits(1).Prints("protected (built in)", "paddock propose package.json")
	w.Paddock("why", "write", ".env").Exits(1).Prints("paddock.toml:3", "masks it")
	w.Paddock("why", "write", "a\x1b[2J").OK().Prints(`a\x1b[2J`).Hides("\x1b")
	w.Paddock("why", "write", "a", "--role", "r", "--json").Exits(1).Prints(`"allowed": false`, `"rule": "no rule"`)
	w.Paddock("why", "net", "https://Example.org/x").OK().Prints("policy.toml:2")
	w.Paddock("why", "net", "example.org:22").Exits(1).Prints(`network.allow = ["example.org:22"]`)
	w.Paddock("why", "run", "git", "status").OK().Prints("posture")
	w.Paddock("why", "run", "--", "git", "push", "--force").Exits(1).Prints("paddock.toml:4")
	w.Paddock("why", "run", "ls && env A=b git -C . push").Exits(1).Prints("paddock.toml:4")
	w.Paddock("why", "run", "echo $(touch ran)").OK()
	w.Paddock("why", "fly", "a").Exits(125).Says("read, write, delete, net, run or env")
	w.Paddock("why", "write", "a", "--role", "nobody").Exits(125).Says(`no role "nobody"`)
	if w.Exists("ran") {
		t.Error("why ran a command")
	}
}

func TestPlan(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Policy("write.deny = [\"gen\\u001b\"]\nenv.set.TOKEN = 'hush'")
		w.Paddock("plan").OK().Prints(w.Project, "protected config", "broker", `write.deny "gen\x1b"`, "lefthook.y*ml", "TOKEN").Hides("\x1b", "hush")
		w.Paddock("plan", "--summary").OK().Prints("enforced by the kernel", "advisory")
		var plan policy.Plan
		if err := json.Unmarshal([]byte(w.Sh("paddock plan --json", "--posture", "deny").OK().Stdout), &plan); err != nil {
			t.Fatal(err)
		}
		if plan.Posture != policy.Deny || plan.Host.Namespaces != w.Namespaces() || plan.Check(policy.Write, w.Path("a")).Permits() {
			t.Errorf("inside, the plan is %+v", plan)
		}
		w.Policy("network.shared = true")
		w.Paddock("plan", "--strict").Exits(125).Prints("unavailable").Says("network.shared")
	})
}

func TestUntrustedPolicyRunsNothing(t *testing.T) {
	w := rig.New(t)
	w.Write("~/data/a", "content")
	read := "touch ran; cat " + rig.Quote(w.Path("~/data/a"))
	w.Write("paddock.toml", "version = 1\nread.allow = ['~/data']\n")
	w.Sh(read).Exits(125).Says(`read.allow "~/data" (paddock.toml:2)`, "paddock trust")
	w.Paddock("trust", "--check").Exits(1).Prints("~/data")
	w.Sh(read).Exits(125)
	if w.Exists("ran") {
		t.Fatal("the command ran")
	}
	w.Sh(read, "--policy", "paddock.toml").OK().Prints("content")
	w.Paddock("trust", "--json").OK().Prints(`"trusted": true`)
	w.Sh(read).OK().Prints("content")

	w.Write("paddock.toml", "version = 1\nread.allow = ['~/data', '~/.ssh']\n")
	w.Sh(read).Exits(125)
	w.Paddock("trust").OK()
	w.Paddock("trust", "--revoke").OK()
	w.Sh(read).Exits(125)
}

func TestSandboxCannotWidenTheNextRun(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Mkdir("~/.local/state/paddock/trust")
		w.Policy("[roles.reviewer]\nwrite.allow = ['reviews']")
		w.Sh("paddock trust").Exits(125).Says("inside a sandbox")
		for _, path := range []string{"paddock.toml", "~/.config/paddock/policy.toml", "~/.local/state/paddock/trust/x"} {
			w.Sh("echo ran; env echo >>" + rig.Quote(w.Path(path)) + " || exit 2").Exits(2).Prints("ran")
		}
		w.Sh("ln -s . reviews || { mkdir reviews && ln -s . reviews/here && echo refused; }", "--role", "reviewer").OK().Prints("refused")

		w.Sh("rm -r reviews && ln -s . other && { ln -s . reviews || echo refused; }").OK().Prints("refused")

		w.Symlink(w.Outside, "reviews")
		w.Sh("true", "--role", "reviewer").Exits(125).Says("reviews is a link to " + w.Outside)
	})
}

func TestClaudesCheckoutsWork(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		for _, name := range []string{"paddock.toml", "package.json", "CLAUDE.md", ".github/workflows/ci.yml"} {
			w.Write(name, "")
		}
		w.Git()
		w.Sh(`git worktree add -q .claude/worktrees/w && cd .claude/worktrees/w && test -f paddock.toml &&
			echo x >a && git add a && git commit -qm a && cd ../../.. && git worktree remove .claude/worktrees/w && echo worked
			! env echo {} >.claude/settings.json && ! mv .git moved && ! mv .github moved`).OK().Prints("worked")
		w.Native("echo {} >.claude/settings.json && mv .git moved && mv .github moved").OK()
	})
}

func TestClosedReadsAndNamesWithOddCharacters(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Project = w.Path("~/a [b]* {c,d} é'\"\\")
		w.Write("src/a", "shown")
		w.Write("other", "hidden")
		w.Sh("cat other").OK().Prints("hidden")
		w.Policy("read.allow = ['src']")
		w.Sh("cat src/a && echo x >src/b && ! cat other && ! echo x >new && ! env echo x >src/paddock.toml").OK().Prints("shown").Hides("hidden\n")
	})
}

func TestBadPolicyRunsNothing(t *testing.T) {
	w := rig.New(t)
	w.Write("paddock.toml", "\ufeffversion = 1\r\nwrite.dney = 'gen'\r\n")
	w.Sh("echo ran").Exits(125).Says("paddock.toml:2", "did you mean write.deny?").Hides("ran\n")
	w.Write("paddock.toml", "\ufeffversion = 1\r\nwrite.Deny = './gen/'\r\n")
	w.Sh("touch other && echo ran; mkdir gen").Exits(1).Prints("ran")
}

func TestInit(t *testing.T) {
	w := rig.New(t)
	w.Write("package.json", "{}")
	w.Write(".npmrc", "registry=https://project.example/\n")
	w.Write("~/.npmrc", "registry=https://me:hush@packages.example/\n")
	w.Paddock("init").OK().Prints("packages.example")
	text := w.Read("paddock.toml")
	if strings.Contains(text, "hush") || strings.Contains(text, "project.example") {
		t.Errorf("init wrote:\n%s", text)
	}
	w.Sh("paddock why net packages.example").OK()

	w.Write("paddock.toml", "mine")
	w.Paddock("init").Exits(125).Says("already there")
	w.Paddock("init", "--print").OK().Prints(text)
	if w.Read("paddock.toml") != "mine" {
		t.Error("init replaced the file")
	}
}
