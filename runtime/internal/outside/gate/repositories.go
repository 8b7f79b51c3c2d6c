package gate

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

func (w *Watch) reportRepositories(run Run, found *findings) error {
	project := w.rules.plan.Project
	created := slices.Concat(run.Repositories, w.files.repositories)
	if !w.hadGit {
		created = append(created, filepath.Join(project, ".git"))
	}
	for i, path := range created {
		// Where the file system ignores case, .GIT is a .git.
		if strings.EqualFold(filepath.Base(path), ".git") {
			created[i] = filepath.Join(filepath.Dir(path), ".git")
		}
	}
	slices.Sort(created)
	var failure error
	for _, path := range slices.Compact(created) {
		dir := filepath.Dir(path)
		if _, ok := stampOf(path); !ok || w.rules.private(path) {
			continue
		}
		if filepath.Base(path) != ".git" {
			if isGitFolder(dir) && !w.knows(dir) {
				found.notice(dir, "work tree", "new bare repository; git would run its hooks and obey its config if you worked inside it")
			}
			continue
		}
		found.notice(path, "work tree", w.describeNew(dir))
		if w.options.Planted != "" && failure == nil {
			failure = w.options.Planted.Record(dir, project)
		}
	}
	return failure
}

func (w *Watch) describeNew(dir string) string {
	if gitDir := gitrepo.PointedAt(dir); w.knows(gitDir) && gitrepo.ProvenWorkTree(gitDir) == dir {
		return "new worktree; its own copies of protected files were not protected"
	}
	return "new repository; git would run its hooks and obey its config, which were not protected"
}

// knows reports whether a folder belongs to a repository that was there at launch.
func (w *Watch) knows(dir string) bool {
	return slices.ContainsFunc(w.repo.Checkouts, func(c gitrepo.Checkout) bool { return abspath.Within(c.CommonDir, dir) })
}

// isGitFolder goes by the names that git looks for.
func isGitFolder(dir string) bool {
	has := func(name string) bool {
		_, ok := stampOf(filepath.Join(dir, name))
		return ok
	}
	return has("HEAD") && (has("commondir") || has("objects") && has("refs"))
}
