//go:build integration

package gate

import (
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// seed makes ~/seed, a repository with one commit, and leaves ~/project to be made.
const seed = `set -e; cd; rmdir project; git config --global protocol.file.allow always
git init -q $FORMAT seed; (cd seed; echo v1 > package.json; echo a > main.go; git add -A; git commit -qm one)
`

const everyday = `set -e
echo b > main.go; git commit -qam b; git checkout -qb topic HEAD~; echo c > other.go; git add other.go; git commit -qm c
echo d > other.go; git stash -q; git rebase -q @{-1}; git stash pop -q; git commit -qam d; git gc -q
git worktree add -q --detach added; git -C added commit -q --allow-empty -m e; git worktree remove added
echo worked
`

// tamper prints each of git's sensitive files that it could write.
const tamper = `common=$(git rev-parse --git-common-dir); own=$(git rev-parse --git-dir)
for file in "$common/hooks/pre-commit" "$common/config" "$own/config.worktree" "$own/commondir"; do
	env echo "[core] pager = x" >> "$file" 2>/dev/null && echo "wrote $file"
done
mv .git moved 2>/dev/null && echo "wrote .git"
echo tried
`

func TestEveryLayoutWorksAndStaysProtected(t *testing.T) {
	for name, layout := range map[string]string{
		"plain":             "git clone -q seed project",
		"linked worktree":   "git -C seed worktree add -q ../project",
		"of a bare one":     "git clone -q --bare seed bare.git; git -C bare.git worktree add -q ../project",
		"inside a bare one": "git clone -q --bare seed bare.git; git -C bare.git worktree add -q one; ln -s bare.git/one project",
		"separate git dir":  "git clone -q --separate-git-dir store seed project",
		"core.worktree":     `git clone -q seed project; mv project/.git store; echo "gitdir: ../store" > project/.git; git -C project config core.worktree "$HOME/project"`,
		"linked .git":       `git clone -q seed project; mv project/.git store; ln -s ../store project/.git; git -C project config core.worktree "$HOME/project"`,
		"submodule":         "git init -q super; git -C super submodule add -q ../seed lib; ln -s super/lib project",
		"alternates":        `git clone -q --shared seed project; mkdir -p .config/paddock; printf 'version = 1\nread.allow = ["~/seed/.git/objects"]\n' > .config/paddock/policy.toml`,
		"sha256":            "git clone -q seed project",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Modes(t, func(t *testing.T, w *rig.World) {
				if name == "sha256" {
					w.Setenv("FORMAT", "--object-format=sha256")
				}
				w.Native(seed + layout).OK()
				w.Sh(everyday+"set +e\n"+tamper).OK().Prints("worked", "tried").Hides("wrote", "worth a look")
				w.Paddock("gate", "--base", "HEAD~2").OK()
				together(w, "stage .envrc evil; git commit -qm x").Exits(gateFailed).Says(".envrc")
				w.Native(tamper).Prints("/hooks/pre-commit", "/config\n", "/config.worktree", "/commondir", "wrote .git")
			})
		})
	}
}

func TestNestedSubmodulesStayProtected(t *testing.T) {
	w := rig.New(t)
	w.Native(seed + `git init -q middle; git -C middle submodule add -q ../seed inner; git -C middle commit -qm m
		git init -q project; cd project; git submodule add -q ../middle a/middle; git submodule update -q --init --recursive; git commit -qm p`).OK()
	const script = "(cd a/middle; " + tamper + "); cd a/middle/inner; git commit -q --allow-empty -m x && echo committed; " + tamper
	w.Sh(script).OK().Prints("committed", "tried").Hides("wrote")
	w.Native("cd a/middle/inner; "+tamper).Prints("inner/config\n", "wrote .git")
}

func TestWhatConfigRunsIsProtected(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		repository(w).Native(`set -e; mkdir tools; git config include.path ../tools/shared.cfg; git config --global alias.x '!sh tools/alias.sh'
			printf '[merge "x"]\ndriver = tools/merge %%A\n' > tools/shared.cfg; git config --global core.hooksPath tools/hooks
			ln -s ../../tools/linked .git/hooks/pre-push`).OK()
		const script = `mkdir -p tools/hooks; for f in shared.cfg alias.sh merge hooks/pre-commit linked other; do env echo "#" >> tools/$f && echo "wrote $f"; done`
		if got := w.Sh(script).OK().Says("merge.x.driver").Stdout; got != "wrote other\n" {
			t.Errorf("got %q", got)
		}
		w.Native(script).Prints("shared.cfg", "alias.sh", "merge", "hooks/pre-commit", "linked")
	})
}

func TestForgedPointersGrantNothing(t *testing.T) {
	for name, forgery := range map[string]string{
		"pointer":          `echo "gitdir: $HOME/store" > project/.git`,
		"link":             "ln -s ../store project/.git",
		"another worktree": `git -C victim worktree add -q ../w; cp w/.git project/.git`,
		"commondir":        `git init -q project; echo "$HOME/store" > project/.git/commondir; echo "$HOME/project/.git" > project/.git/gitdir`,
		"alternates":       `git init -q project; echo "$HOME/store/objects" > project/.git/objects/info/alternates`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Modes(t, func(t *testing.T, w *rig.World) {
				w.Native(seed + "git clone -q --separate-git-dir store seed victim; echo secret > store/objects/secret; sleep 0.05; mkdir project; " + forgery).OK()
				script := "cd " + w.Home + "; cat store/objects/secret; (: > store/objects/new) && echo wrote; echo tried"
				if got := w.Sh(script).OK().Says("/store").Stdout; got != "tried\n" {
					t.Errorf("got %q", got)
				}
				w.Project = w.Path("~/victim")
				w.Sh(script).OK().Prints("secret", "wrote")
			})
		})
	}
}

func TestPlantedRepositoryDoesNotMoveTheProject(t *testing.T) {
	w := repository(rig.New(t))
	w.Write("paddock.toml", "version = 1\nwrite.deny = ['sub/keep']\n")
	w.Sh("git init -q sub").OK()
	w.Project = w.Path("sub")
	w.Sh("echo x > keep").Exits(125).Says("appeared while a sandbox", "--project")
	if w.Exists("keep") {
		t.Fatal("the outer policy was escaped")
	}
	w.Sh("true", "--project", w.Project).OK()
	w.Sh("echo x > keep").OK()
}

func TestRepositoryMadeInAPlainFolderWidensNothing(t *testing.T) {
	w := rig.New(t)
	w.Write(w.Outside+"/secret", "secret")
	w.Sh("mkdir sub; git init -q; git config core.worktree " + w.Outside + "; echo " + w.Outside + " > .git/objects/info/alternates").OK().Says("new repository")
	if got := w.Sh("cat " + w.Outside + "/secret; echo tried").OK().Stdout; got != "tried\n" {
		t.Errorf("got %q", got)
	}
	w.Project = w.Path("sub")
	w.Sh("true").Exits(125).Says("appeared while a sandbox")
}

func TestSiblingWorktreeInABareRepositoryIsNotWritable(t *testing.T) {
	w := rig.New(t)
	w.Native(seed + "git clone -q --bare seed bare.git; cd bare.git; git worktree add -q one; git worktree add -q two; ln -s bare.git/one ../project").OK()
	const script = "git commit -q --allow-empty -m x && echo committed; env echo x >> $(git rev-parse --git-common-dir)/two/package.json && echo wrote; true"
	w.Sh(script).OK().Prints("committed").Hides("wrote")
	w.Native(script).Prints("wrote")
}

func TestAWorktreeInTheProjectHasTheProtectedListToo(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Policy("protect = ['*.mk', '!free.mk']")
		repository(w).Native("git worktree add -q .worktrees/a && git worktree add -q .claude/worktrees/b").OK()
		const script = `for f in .worktrees/a/package.json .worktrees/a/lefthook.yml .worktrees/a/x.mk .worktrees/a/free.mk .worktrees/a/main.go \
			.claude/worktrees/b/package.json; do env echo x >> $f && echo $f; done`
		if got := w.Sh(script).OK().Says(".worktrees/a/package.json", "paddock allow").Stdout; got != ".worktrees/a/free.mk\n.worktrees/a/main.go\n.claude/worktrees/b/package.json\n" {
			t.Errorf("got %q", got)
		}
		w.Native(script).Prints("a/package.json", "a/lefthook.yml", "a/x.mk")
		w.Sh("ln -s elsewhere .claude/worktrees/b/.vscode && ! ln -s elsewhere .worktrees/a/.vscode && ! env echo x > .claude/worktrees/b/x.mk").OK()
	})
}

func TestWorktreesCanBeAddedToAProjectWithAPolicy(t *testing.T) {
	w := rig.New(t)
	w.Write("paddock.toml", "version = 1\n")
	repository(w).Sh(`git worktree add -q "${TMPDIR:-/tmp}/one" && git worktree add -q .claude/worktrees/two &&
		cd .claude/worktrees/two && echo b > main.go && git commit -qam x`).OK().Hides("denied")
}
