package gitrepo

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
)

// Wired returns the paths in a work tree from which git's config makes it take hooks, scripts or more
// config. dotGit is where the work tree's `.git` is now, and pointer its content if that is yet to be written.
func Wired(top, dotGit string, pointer []byte, home string, hostEnv []string) ([]policy.Protected, error) {
	in, gitDir := newInspection(top, home, hostEnv), dotGit
	in.shared = in.sharedSettings()
	if len(pointer) == 0 {
		pointer, _ = ReadRegular(dotGit, maxPointerBytes) // a folder is none
	}
	if target, ok := parsePointer(pointer, "gitdir: "); ok {
		gitDir = under(top, target)
	}
	c := in.checkoutAt(in.links.real(gitDir))
	if store := filepath.Dir(c.GitDir); filepath.Base(store) == "worktrees" && c.CommonDir == c.GitDir {
		c.CommonDir = filepath.Dir(store) // git writes commondir after the pointer
	}
	// A sandbox could close the folder for a while.
	if _, err := ReadRegular(c.CommonDir+"/config", maxConfigBytes); errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	c.WorkTree = top
	in.protectGitDir(c)
	return slices.DeleteFunc(in.repo.Protected, func(p policy.Protected) bool {
		return !abspath.Within(top, p.Path) || abspath.WithinAny([]string{top + "/.git", c.GitDir, c.CommonDir}, p.Path)
	}), in.err
}
