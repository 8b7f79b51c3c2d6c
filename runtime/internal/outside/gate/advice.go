package gate

import (
	"path/filepath"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// advice is for a suspect that the person may have caused, in a way that the sandbox could have imitated.
// It starts with a separator, or is "".
func (a *audit) advice(s suspect) string {
	if s.kind == pulled {
		return "; it seems to come from a remote, but a fetch during a run looks the same as a forgery"
	}
	if s.kind == moved {
		return "; if it was you who moved this ref, as `git reset` does, keep it; if not, move it back"
	}
	for _, dir := range a.writableWorkTrees() {
		if copied := filepath.Join(dir, s.path); !s.to.absent() && readFile(copied, a.shared.SHA256).holds(s.to) {
			return "; it comes from " + a.found.short(copied) + ", which a sandbox could write too; if the change is yours, keep it, " +
				"and next time stage it before the run, or work in a worktree that you add between runs and not under .claude/worktrees"
		}
	}
	if doubt := a.conversions[s.path].doubt(); doubt != "" {
		return "; " + doubt + "; if the change is yours, keep it, and next time stage it before the run or pass " +
			unprotectFlag(a.found.short(filepath.Join(a.root, s.path)))
	}
	return ""
}

func unprotectFlag(path string) string { return "`--unprotect " + shellWord(path) + "`" }

// writableWorkTrees are the other worktrees in the project, also those that the run added.
func (a *audit) writableWorkTrees() []string {
	var dirs []string
	for _, c := range a.checkouts {
		dir := c.WorkTree
		if c.before == nil {
			dir = gitrepo.ProvenWorkTree(c.GitDir)
		}
		if dir != "" && dir != a.root && a.rules.writable(dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
