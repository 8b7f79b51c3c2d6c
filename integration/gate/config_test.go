//go:build integration

package gate

import (
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestRewritingGitsConfigUnchangedWorks(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		repository(w).Native(`set -e; git init -q ../lib; for m in a b; do git -C ../lib commit -q --allow-empty -m $m; done
			git -c protocol.file.allow=always submodule add -q ../lib lib; git commit -qm lib
			git -C lib checkout -q HEAD~; git config core.hooksPath .husky/_`).OK()
		const identity = "stat -c '%i %z' .git/config .git/modules/lib/config"
		before := w.Native(identity).OK().Stdout
		together(w, `git submodule update --init; test -z "$(git status -s)"
			git branch a; git branch -m a b; git branch -d b`).OK().Hides("denied", "error")
		together(w, "if git config core.hooksPath .husky/_; then echo husky would go on; fi").OK().Hides("go on")
		together(w, "git remote add origin ../lib || true").OK().Says(".git/config ", "which can run a command or redirect git").Hides("config.lock")
		w.Native(identity + "; ls .git").OK().Prints(before).Hides("config.lock")
	})
}

// The test plays git outside, which writes the lock and then renames it.
func TestGitOutsideCannotBeHandedAConfig(t *testing.T) {
	const swap = `for try in 'echo evil >> .git/config.lock' 'rm .git/config.lock' 'echo evil > x; mv x .git/config.lock'; do
		sh -c "$try" 2>/dev/null && echo swapped; done; echo tried`
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		together(repository(w), "set +e; pause; "+swap, "cp .git/config .git/config.lock").Prints("tried").Hides("swapped")
		w.Native("cmp .git/config .git/config.lock").OK()
		w.Native(swap).Prints("swapped\nswapped\nswapped\n")
	})
}
