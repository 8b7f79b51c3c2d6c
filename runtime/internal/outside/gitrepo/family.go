package gitrepo

import (
	"path/filepath"
	"strings"
)

// MainWorkTree names the repository that a work tree belongs to: by its main work tree or, if it is
// bare, by its git folder. Any folder that is not a linked work tree stands for itself. A project can
// write its own `.git` file, so that counts only if the repository names the work tree in return.
func MainWorkTree(root string) string {
	gitDir := PointedAt(root)
	if gitDir == "" || filepath.Base(filepath.Dir(gitDir)) != "worktrees" || ProvenWorkTree(gitDir) != root {
		return root
	}
	common := filepath.Dir(filepath.Dir(gitDir))
	// Both pointers of a made-up git folder inside the project would be the project's own word.
	if strings.HasPrefix(common+"/", root+"/") || !exists(common+"/HEAD") || !isFolder(common+"/objects") {
		return root
	}
	return strings.TrimSuffix(common, "/.git")
}
