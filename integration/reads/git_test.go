//go:build integration

package reads_test

import (
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestGitLeavesUntrackedDeniedFilesAlone(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write("a", "one\n")
		w.Write(".gitignore", "*.log\n!.env")
		w.Git()
		for _, path := range []string{".env", "odd [x]/.env", "keys/a", "x.log"} {
			w.Write(path, secret)
		}
		w.Native("ln .env hard").OK()
		w.Policy(`read.deny = ["**/.env", "keys"]`)
		w.Sh(`set -e; echo two >> a; echo new > 'odd [x]/b'; printf '\n*.o\n' >> .gitignore; git diff; git stash -u; git stash pop; git add -A; git commit -m x; git clean -fd`, "--strict").
			OK().Prints("+two").Hides(secret, "history", "Permission denied")
		if got := w.Native("git ls-files; git show HEAD:.gitignore; git status -s").Stdout; got != ".gitignore\na\nodd [x]/b\n*.log\n!.env\n*.o\n?? .env\n?? hard\n?? keys/\n?? \"odd [x]/.env\"\n" {
			t.Fatalf("outside, git has:\n%s", got)
		}
	})
}

func TestGitLeavesTrackedDeniedFilesAlone(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		for _, path := range []string{"a", ".env", "api/.env", "marked/.env"} {
			w.Write(path, "committed\n")
		}
		w.Git()
		w.Policy(denyEnv)
		w.Sh("set -e; echo two >> a; git stash; git stash pop; git switch -c next; git commit -am two").OK()
		for _, version := range []string{"2", "4"} {
			w.Native("git update-index --index-version " + version + " --assume-unchanged marked/.env; echo hunter2 >> api/.env").OK()
			w.Sh("set -e; echo three >> a; git diff; git status -s; cd api; git add -A; git commit -m three; git diff HEAD").OK().Prints("+three").Hides(secret, "Permission denied")
			if got := w.Native("git ls-files -v; git status -s; git fsck").OK().Stdout; !strings.HasPrefix(got, "H .env\nH a\nH api/.env\nh marked/.env\n M api/.env\n") {
				t.Fatalf("outside, git has:\n%s", got)
			}
		}
		w.Sh("echo four >> a; git stash; true").OK()
		if !strings.Contains(w.Read("api/.env"), secret) {
			t.Fatal("a stash dropped the person's edit")
		}
	})
}

func TestADeniedFileInHistoryIsNamed(t *testing.T) {
	w := rig.New(t)
	w.Write("a", "")
	w.Git()
	w.Policy(denyEnv)
	clean := func() { w.Sh("true", "--strict").OK().Hides("history") }
	named := func() {
		t.Helper()
		w.Sh("true").OK().Says("git's history holds api/.env")
		w.Sh("touch ran", "--strict").Exits(125).Says("--strict", "api/.env")
		w.Paddock("why", "read", "api/.env").Exits(1).Prints("read.deny", "git's history holds")
	}
	clean()
	w.Write("api/.env", secret)
	w.Native("git add -A").OK()
	named()
	w.Native("git commit -m oops && git rm -r api && git commit -m gone").OK()
	named()
	w.Native("git reset --hard HEAD~2").OK()
	named()
	w.Native("git reflog expire --expire=now --all && git gc --prune=now").OK()
	clean()
}

func TestCredentialsInGitConfigAreHidden(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Git()
		w.Native(`set -e; git remote add origin https://x-access-token:hunter2@git.example.com/acme/app.git
			git config http.https://git.example.com/.extraheader 'AUTHORIZATION: basic hunter2'
			git config url.https://hunter2hunter2@git.example.com/.insteadOf acme:
			git config include.path ../ci.inc; git config -f ci.inc http.extraheader 'Private: hunter2'
			git init -q vendor/lib; git -C vendor/lib remote add origin https://me:hunter2@git.example.com/lib`).OK()
		w.Native("git config -l").Prints(secret)
		const look = `git remote -v; git config -l; grep -rs hunter . $PADDOCK_SANDBOX; cat 0<> .git/config`
		meanwhile(w, look, "git remote add later https://me:hunter2@git.example.com/later", look).
			Prints("origin\thttps://git.example.com/acme/app.git", "later\thttps://git.example.com/later").Hides(secret)
		refused(w, "ln .git/config out", "mv .git/config out", "mv vendor/lib/.git out", "git config --remove-section url.https://git.example.com/",
			"git remote set-url origin https://other.example.com/x")

		before := w.Read(".git/config")
		w.Sh("git config user.name Inside && git commit -q --allow-empty -m x").OK()
		if got := w.Read(".git/config"); got != before+"[user]\n\tname = Inside\n" {
			t.Fatalf("a change inside made\n%s\nof\n%s", got, before)
		}
	})
}

func TestAFolderAllowedDuringTheRunShowsNoCredential(t *testing.T) {
	w := rig.New(t)
	w.Write("~/lib/notes", "visible\n")
	w.Native("cd ~/lib; git init -q; git remote add origin https://me:hunter2@x.test/a; cat .git/config").OK().Prints("hunter2")
	wait := w.Start(w.ShCommand("touch up; until test -e ../lib/notes; do sleep 0.05; done; until test -e go; do sleep 0.05; done; cat ../lib/notes ../lib/.git/config"))
	w.AwaitFile("up")
	w.Paddock("allow", "read", "../lib").OK()
	w.Write("go", "")
	wait().Prints("visible").Says("config: Permission denied").Hides("hunter2")
}

func TestCredentialsInTheProjectsAgentSettingsAreHidden(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		w.Write(".mcp.json", `{"mcpServers": {}}`)
		w.Git()
		w.Write(".mcp.json", `{"mcpServers": {"mine": {"command": "x", "args": ["--api-key", "hunter2"]}}}`)
		w.Write(".claude/settings.local.json", `{"env": {"ANTHROPIC_API_KEY": "hunter2", "PLAIN": "visible"}}`)
		w.Sh("cat .mcp.json .claude/*.json; echo x > file; git add -A; git commit -qm work; git show").OK().Prints("mine", "visible", "+x").Hides("hunter2")
		w.Native("git status --short; git add .mcp.json").OK().Prints(" M .mcp.json")
		w.Sh("true").OK().Says("git holds .mcp.json")
	})
}

func TestARefusedFetchNamesTheKeyThatWorks(t *testing.T) {
	w := rig.New(t)
	w.Git()
	w.Native("git remote add origin https://git.example.test/a.git").OK()
	w.Sh("git fetch").Exits(128).Says("git.example.test", "git.fetch = true")
}
