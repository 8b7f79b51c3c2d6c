//go:build integration

package content_test

import (
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// twoBranches has main and next differ in protected files, folders, modes and links.
const twoBranches = `git init -q
printf '{\n"name": "p",\n\n\n\n\n"version": "1.0.0"\n}\n' > package.json; echo rules > AGENTS.md; echo 'version = 1' > paddock.toml
mkdir .husky; echo true > .husky/pre-commit; : > .husky/.keep; echo a > a; git add -A; git commit -qm first
git switch -qc next; sed -i s/1.0.0/2.0.0/ package.json; git commit -qam two; sed -i s/2.0.0/3.0.0/ package.json; git commit -qam three
mkdir -p .github/workflows .claude/skills/x; echo 'on: push' > .github/workflows/ci.yml; echo skill > .claude/skills/x/SKILL.md
git rm -qr .husky; chmod +x AGENTS.md; ln -s AGENTS.md CLAUDE.md; git add -A; git commit -qm more
git switch -q main; echo b > b; git add b; git commit -qm b
`

func TestGitWritesThePersonsVersions(t *testing.T) {
	for name, script := range map[string]string{
		"switch": `git switch next; git diff-files --quiet; clean; test -x AGENTS.md -a -L CLAUDE.md -a ! -e .husky; grep -q 3.0.0 package.json
			git switch main; clean; test ! -e .github -a ! -e .claude; git switch next; echo x >> a; git commit -qam x; git diff --quiet HEAD~ -- package.json`,
		"merge":       `git merge -q --no-edit next; clean; grep -q 3.0.0 package.json`,
		"rebase":      `git switch -q next; git rebase -q main; clean; test -e b`,
		"cherry-pick": `git cherry-pick main..next; clean; test -e .github/workflows/ci.yml`,
		"reset":       `git switch -qc mine; git reset -q --hard next; clean; git reset -q --hard main; clean`,
		"bisect":      `git bisect start next main~; git bisect run grep -q 1.0.0 package.json | grep -q two; git bisect reset; clean`,
		"worktree":    `git worktree add -q wt next; (cd wt; clean; test -e paddock.toml); git worktree move wt wt2; git worktree remove wt2; test ! -e wt2`,
		"clone":       `git clone -q . copy; (cd copy; git switch -q next; clean); mv copy other; rm -rf other`,
	} {
		t.Run(name, func(t *testing.T) {
			rig.Modes(t, func(_ *testing.T, w *rig.World) {
				person(w, twoBranches)
				run(w, script).Hides("denied", "error")
			})
		})
	}
}

func TestGitStashesThePersonsEdits(t *testing.T) {
	rig.Each(t, func(_ *testing.T, w *rig.World) {
		person(w, twoBranches+`echo mine >> AGENTS.md; echo 'export A=1' > .envrc`)
		run(w, `git stash -u; clean; test ! -e .envrc; git stash pop`).Hides("denied")
		holds(w, "AGENTS.md", "rules\nmine\n")
		holds(w, ".envrc", "export A=1\n")
	})
}

func TestGitConvertsLineEnds(t *testing.T) {
	w := rig.New(t)
	person(w, twoBranches+"git config core.autocrlf true")
	run(w, `git switch -q next; clean`)
	holds(w, ".github/workflows/ci.yml", "on: push\r\n")
}

func TestGitStopsAtAConflictAsAnywhere(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		person(w, twoBranches+`sed -i s/1.0.0/9.0.0/ package.json; git commit -qam nine`)
		run(w, `if git merge next; then exit 1; fi; git status --short; git merge --abort; clean`).Prints("UU package.json").Says("both sides have changed it")
		wait := w.Start(w.ShCommand(prelude + `git merge next || refused "sed -i s/9.0.0/9.3.0/ package.json"; touch .git/proposed
			until grep -q 9.3.0 package.json; do sleep 0.05; done; git commit -qam merged; clean`))
		w.AwaitFile(".git/proposed")
		apply(w, "package.json")
		wait().OK()
	})
}

func TestGitCannotWriteTheSandboxsVersions(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		person(w, twoBranches)
		const plant = `tree=$(printf '100644 blob %s\tAGENTS.md\n' $(echo planted | git hash-object -w --stdin) | git mktree); `
		run(w, plant+`if git restore --source $tree AGENTS.md; then exit 1; fi; clean`).Says("AGENTS.md", "paddock allow")
		holds(w, "AGENTS.md", "rules\n")
		apply(w, "AGENTS.md")
		holds(w, "AGENTS.md", "planted\n")
	})
}

func TestOnlyGitsCheckoutsRemoveOrRollBack(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		person(w, twoBranches+"echo mine > .envrc")
		run(w, `for act in "rm AGENTS.md" "mv AGENTS.md x" "git mv AGENTS.md x" "git rm AGENTS.md" "git clean -fdx" "rm -r .husky" \
				"git show next:package.json > package.json" "chmod +x AGENTS.md" "chmod 666 AGENTS.md" "mkdir .npmrc"; do refused "$act"; done
			git reset -q`)
		holds(w, ".envrc", "mine\n")
		person(w, "rm .envrc; clean")
	})
}

func TestAProgramThatCallsItselfGitFailsTheGate(t *testing.T) {
	w := rig.New(t)
	person(w, twoBranches)
	w.Sh(`bash -c 'exec -a git-checkout perl -e "unlink q(AGENTS.md) or die"'`).Exits(123).Says("AGENTS.md")
}

func TestGitConfigIsJudgedByKey(t *testing.T) {
	rig.Each(t, func(_ *testing.T, w *rig.World) {
		person(w, `git init -q --bare .up; git init -q; echo .up > .git/info/exclude; git commit -q --allow-empty -m first
			git remote add origin "$PWD/.up"; git push -q origin main main:next; git config core.editor mine`)
		run(w, `git push -qu origin main; git switch -qc x --track origin/next; git branch -m y; git config user.name x; git switch -q main; git branch -D y
			git config pull.rebase true; git init -q`).Hides("denied", "error")
		person(w, "git config branch.main.remote; git config user.name; git config core.filemode").Prints("origin\nx\ntrue\n")
		before := w.Read(".git/config")
		run(w, `for act in "config --unset core.editor" "config core.fsmonitor x" "config include.path x" "config alias.st status" "config core.worktree /" \
				"config branch.main.remote https://example.com/x" "remote add other https://example.com/x" "remote set-url origin x" "config core.pager x"; do
				if git $act 2> /dev/null; then echo "worked: $act"; exit 1; fi
			done
			printf '[user]\nname = x [core] pager = y\n[core] pager = z\n' | cat .git/config - > draft; refused "cp draft .git/config"
			git config core.pager x || true`).Says(`"core.pager"`)
		holds(w, ".git/config", before)
		apply(w, ".git/config")
		person(w, "git config core.pager; test ! -e .git/config.lock").Prints("x")
	})
}
