//go:build integration

package content_test

import (
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// wire makes the repository in the working folder take hooks, a script and config from its own files.
const wire = `mkdir hooks.d tools; echo true > hooks.d/pre-commit; echo x > f; git add -A; git commit -qm one
git switch -qc next; echo false > hooks.d/pre-commit; git commit -qam two; git switch -q main
git config core.hooksPath hooks.d; git config filter.x.clean tools/clean; git config include.path ../more.cfg
`

const plantWired = `for f in hooks.d/pre-commit hooks.d/post-checkout tools/clean; do `

func TestWhatANestedRepositorysConfigNamesIsProtected(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		w.Git()
		w.Policy(`write.allow = ["` + w.Outside + `"]`)
		tops := "for top in old " + w.Outside + "/other; do ("
		person(w, tops+`git init -q $top; cd $top; `+wire+`); done`)
		run(w, tops+`cd $top; `+plantWired+`refused "env echo '#' >> $f"; done
				refused "env echo '#' > more.cfg"; rmdir tools; refused "ln -s $TMPDIR tools"; mkdir tools; echo x > tools/free; git switch -q next; grep false hooks.d/pre-commit); done
			mkdir -p new/hooks.d; echo x > new/hooks.d/post-checkout; refused "mv old/.git new"`).Says("core.hooksPath")
		person(w, `cd old; test ! -e more.cfg -a ! -e tools/clean -a -e .git; `+plantWired+`env echo '#' >> $f; done`)
	})
}

func TestANewWorktreeHasItsHooksProtected(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		person(w, "git init -q; "+wire)
		run(w, `git worktree add -q one next; git worktree move one wt; cd wt; mkdir tools; `+plantWired+`refused "env echo '#' >> $f"; done; cd ..
			mkdir -p early/hooks.d; echo x > early/hooks.d/post-checkout; refused "cp wt/.git early"
			rm -r early/hooks.d; cp wt/.git early; rm -r early; git worktree remove wt`)
		w.Paddock("log").OK().Prints("early/.git", "core.hooksPath", "filter.x.clean")
	})
}

func TestANewRepositoryCannotAdoptPlantedHooks(t *testing.T) {
	w := rig.New(t)
	w.Git()
	const plant = `mkdir -p $0/hooks.d; echo x > $0/hooks.d/post-checkout; git init -q $0`
	run(w, `sh -c '`+plant+`' free`)
	person(w, "git config --global core.hooksPath hooks.d")
	run(w, `refused "sh -c '"'`+plant+`'"' sub"; git init -q other; refused "mkdir other/hooks.d"`).Says("sub/.git", "core.hooksPath")
}
