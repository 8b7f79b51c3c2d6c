//go:build integration

package undo

import (
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func TestWhatLandsOnProtectedPathsIsUndone(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		w.Native(`set -e; git init -q; echo '{"name": "a"}' > package.json; echo old > AGENTS.md; git add -A; git commit -qm one
			git switch -qc next; echo '{"name": "a", "scripts": {"test": "x"}}' > package.json; git rm -q AGENTS.md
			mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml; git add -A; git commit -qm two; git switch -q main`).OK()
		before := snapshot(w)
		w.Sh("git switch -q next && git config user.name agent && git branch -m renamed").OK().Says("3 files changed")
		w.Paddock("diff").OK().Prints(`+{"name": "a", "scripts"`, "-old", "+on: push", "HEAD: main -> renamed")
		w.Paddock("undo").OK()
		before.isBack(w)
		w.Sh("git status --porcelain").OK().Hides("package.json", "gate")
	})
}

func TestAnAppliedProposalIsPartOfItsRun(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write("AGENTS.md", "old\n")
		before := snapshot(atWork(w))
		apply := func() {
			w.Paddock("proposals", "apply", decode[[]sandbox.Proposal](t, w.Paddock("proposals", "--json").OK().Stdout)[0].ID).OK()
		}
		s := openShell(w, "box")
		s.do("echo new > $TMPDIR/new; ! cp $TMPDIR/new AGENTS.md")
		apply()
		s.do("grep -q new AGENTS.md && echo 'on: push' | paddock propose .github/workflows/ci.yml")
		s.end().OK()
		w.Sh("true").OK()
		apply()
		w.Paddock("diff", "--run", "box").OK().Prints("-old\n+new\n", "+on: push")
		w.Paddock("undo", "--run", "box").OK()
		before.isBack(w)
	})
}

// Neither run may write a hook. One moves a folder aside, and the other fills it for undo to carry back.
func TestUndoCarriesNothingPlantedToAProtectedPath(t *testing.T) {
	w := atWork(rig.New(t))
	w.Write("docs/readme", "text\n")
	w.Sh("mv docs aside", "--name", "mover", "--allow-write", ".").OK()
	w.Policy(`write.deny = ["docs/run.sh"]`)
	w.Sh("echo planted > aside/run.sh; touch -d 2001-01-01 aside/run.sh").OK()
	w.Paddock("undo", "--run", "mover").Exits(1).Prints("docs/run.sh: is protected")
	if holds(w, "docs/readme", "text\n"); w.Exists("docs/run.sh") {
		t.Fatal("undo wrote what no sandbox may")
	}
}

// A branch of the person's has a tighter policy than the one before it. The run switches to it, and is undone.
func TestUndoMakesNoLaterRunLooser(t *testing.T) {
	w := atWork(rig.New(t))
	w.Native(`set -e; git switch -qc tight; printf 'version = 1\nwrite.deny = ["src"]\n' > paddock.toml; git add paddock.toml; git commit -qm tight; git switch -q main`).OK()
	w.Sh("git switch -q tight", "--name", "switch").OK()
	w.Sh("echo x > src/new").Exits(2).Says("write.deny")
	w.Paddock("undo", "--run", "switch").OK()
	w.Sh("echo x > src/new").Exits(125).Says("paddock trust")
	w.Paddock("trust").OK()
	w.Sh("echo x > src/new").OK()
}
