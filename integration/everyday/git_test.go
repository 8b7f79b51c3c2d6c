//go:build integration

package everyday

import (
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestCommitWithTheUsersGitSettings(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		w.Git()
		w.Write("~/dotfiles/gitconfig", `[user]
	name = Ada
	email = home@example.com
	signingKey = ~/.ssh/id.pub
[commit]
	gpgSign = true
	template = ~/dotfiles/message
[gpg]
	format = ssh
[core]
	excludesFile = ~/.gitignore
	hooksPath = ~/.githooks
	fsmonitor = ~/missing/monitor
[credential]
	helper = "!f() { echo password=SECRET; }; f"
[url "https://u:SECRET@git.example/"]
	insteadOf = https://git.example/
[include]
	path = ~/dotfiles/aliases
[includeIf "gitdir:~/project/"]
	path = ~/dotfiles/work
[includeIf "gitdir:~/elsewhere/"]
	path = ~/dotfiles/elsewhere
`)
		w.Write("~/dotfiles/aliases", "[alias]\nlast = log -1 --format='%an <%ae>' --name-only\n")
		w.Write("~/dotfiles/work", "[user]\nemail = work@example.com\n")
		w.Write("~/dotfiles/elsewhere", "[user]\nemail = wrong@example.com\n")
		w.Write("~/dotfiles/message", "# why?\n")
		w.Write("~/dotfiles/ignore", "*.swp\n")
		w.Write("~/dotfiles/pre-commit", "#!/bin/sh\necho hook ran\n")
		w.Write("~/.git-credentials", "https://u:SECRET@git.example\n")
		w.Native("cd; ln -sf dotfiles/gitconfig .gitconfig; ln -s dotfiles/ignore .gitignore; mkdir .githooks; ln -s ../dotfiles/pre-commit .githooks/").OK()

		commit := "echo $$ >> a; touch a.swp; git add -A && git commit -qm change && git last"
		w.Sh(commit).OK().Prints("Ada <work@example.com>").Says("hook ran").Hides("a.swp", "warning", "denied")
		w.Native("git config commit.gpgSign true && git config tag.gpgSign true").OK()
		w.Sh(commit + " && git tag v1").OK()
		hidesSecrets(w, "~/.gitconfig", "~/dotfiles/gitconfig", "~/.git-credentials")

		w.Sh("git config --global alias.mine status").OK()
		w.Sh("git mine && git config --global user.name").OK().Prints("Ada")
		if strings.Contains(w.Read("~/dotfiles/gitconfig"), "mine") {
			t.Error("a change inside reached the host's settings")
		}
	})
}

func TestGitsUpkeepEndsBeforeTheRunDoes(t *testing.T) {
	w := rig.New(t)
	w.Git()
	w.Native("git config --global worktree.useRelativePaths true; git config gc.autoPackLimit 1; for i in 1 2; do git commit -q --allow-empty -m $i; git repack -q; done").OK()
	w.Sh("git worktree add -q w && git gc -q --auto").OK()
	w.Native("ls .git/objects/pack/*.pack | wc -l; find .git -name '*.lock' -o -name gc.pid").OK().Prints("1\n").Hides(".git")
}

func TestNoPlaceholders(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		w.Policy("write.deny = ['absent', 'gen/**']")
		w.Native("git init -q").OK()
		w.Write("new.txt", "x")
		const status = "git --no-optional-locks status --porcelain --ignored; ls -A . .git/hooks"
		wait := w.Start(w.ShCommand("git add -A; " + status + "; touch .git/ready; until test -e .git/go; do sleep 0.05; done"))
		w.AwaitFile(".git/ready")
		during := w.Native(status).OK().Stdout
		w.Write(".git/go", "")
		inside, after := wait().OK().Stdout, w.Native(status).OK().Stdout
		if !strings.HasPrefix(inside, "A  new.txt\n.:\n.git\nnew.txt\n\n") || inside != during || inside != after {
			t.Errorf("inside:\n%s\nduring:\n%s\nafter:\n%s", inside, during, after)
		}
	})
}

func TestInheritedGitStateIsDropped(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Git()
		for name, path := range map[string]string{
			"GIT_DIR": ".git", "GIT_WORK_TREE": ".", "GIT_INDEX_FILE": ".git/index", "GIT_COMMON_DIR": ".git", "GIT_OBJECT_DIRECTORY": ".git/objects",
		} {
			w.Setenv(name, w.Path(path))
		}
		const fixture = `cd "$(mktemp -d)" && git init -q && git commit -q --allow-empty -m fixture && git rev-parse --absolute-git-dir`
		for _, policy := range []string{"", "env.pass = ['GIT_*']"} {
			w.Policy(policy)
			if result := w.Sh(fixture).OK(); strings.Contains(result.Stdout, w.Project) {
				t.Errorf("with policy %q: %v", policy, result)
			}
		}
		w.Native("git log --format=%s").OK().Hides("fixture")
		w.Setenv("TMPDIR", w.Outside)
		w.Native(fixture).OK().Prints(w.Project)
	})
}

func TestReadOnlyRepositoryIsQuietUntilAWrite(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		w.Write("src/a", "a")
		w.Git()
		w.Policy("write.allow = ['src']")
		w.Sh("touch src/a src/b && git status --short").OK().Prints("?? src/b").Hides("denied")
		w.Sh("git add src/b").Exits(128).Says(`write.allow = [".git"]`)
		w.Policy("write.allow = ['src', '.git']")
		w.Sh("git add src/b").OK()
	})
}

func TestUnsignedCommitsAreNamedWithTheCommandThatSignsThem(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Git()
		const commit = "for i in 1 2; do date +%N > a; git add a; git commit -qm $i; done"
		w.Sh(commit).OK().Hides("unsigned")
		w.Native(`ssh-keygen -q -t ed25519 -N '' -f ~/key && git config --global gpg.format ssh &&
			git config --global user.signingKey ~/key && git config --global commit.gpgSign true`).OK()
		w.Sh("echo x > b").OK().Hides("unsigned")
		_, command, _ := strings.Cut(w.Sh("git switch -qc 'fix;it' && "+commit).OK().Says("2 commits unsigned").Stderr, "to sign: ")
		command, _, _ = strings.Cut(command, "\n")
		w.Native(command).OK()
		if got := w.Native("for c in $(git rev-list HEAD); do git cat-file commit $c | grep -c ^gpgsig; done").Stdout; got != "1\n1\n0\n0\n0\n" {
			t.Errorf("after %s the signatures are %q", command, got)
		}
	})
}

func TestAReadOnlyRoleCanRunGitStatusWithLFS(t *testing.T) {
	rig.Need(t, "git-lfs")
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		w.Native("git init -q && git lfs install && git lfs track '*.bin' && echo large | tee same.bin > changed.bin").OK()
		w.Git()
		w.Native("echo LARGE > changed.bin && touch -d 2001-01-01 *.bin").OK()
		w.Policy("[roles.reviewer]\nwrite.allow = []")
		w.Sh("git status --short && git diff --stat", "--role", "reviewer").OK().Prints(" M changed.bin").Hides("same.bin", "denied")
	})
}
