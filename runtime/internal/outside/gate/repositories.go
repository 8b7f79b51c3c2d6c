package gate

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/gitpath"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/versions"
)

// newEntries lists what the run made or moved that may make its folder a repository.
func (j *judgement) newEntries() []string {
	entries := j.appeared
	if project := j.rules.plan.Project; !j.versions.HadGit() && j.writes == nil {
		entries = append(entries, project+"/.git")
	}
	if j.writes != nil {
		for path, put := range j.writes.Paths {
			if put && gitpath.MayMakeRepository(path) {
				entries = append(entries, path)
			}
		}
		for _, tree := range abspath.Outermost(slices.Collect(maps.Keys(j.writes.Trees))) {
			_ = filepath.WalkDir(tree, func(path string, _ fs.DirEntry, _ error) error {
				if gitpath.MayMakeRepository(path) {
					entries = append(entries, path)
				}
				return nil
			})
		}
	}
	for i, path := range entries {
		// Where the file system ignores case, .GIT is a .git.
		if strings.EqualFold(filepath.Base(path), ".git") {
			entries[i] = filepath.Join(filepath.Dir(path), ".git")
		}
	}
	slices.Sort(entries)
	return slices.DeleteFunc(slices.Compact(entries), func(path string) bool { return !gitread.Exists(path) || gitread.Private(j.rules.plan, path) })
}

// reportRepositories names the new repositories, and keeps them from deciding anything for a later run.
func (j *judgement) reportRepositories() {
	for _, path := range j.newEntries() {
		dir := filepath.Dir(path)
		if filepath.Base(path) != ".git" {
			if isGitFolder(dir) && !j.knows(dir) && filepath.Base(dir) != ".git" {
				j.found.notice(dir, "work tree", "new bare repository; its history is the run's")
				j.disown(gitrepo.CheckoutAt(dir))
			}
			continue
		}
		c, ok := gitrepo.CheckoutIn(dir)
		if ok && j.knows(c.GitDir) && j.versions.HadGit() && dir == j.rules.plan.Project {
			continue
		}
		j.found.notice(path, "work tree", j.describeNew(dir))
		if ok && !j.knows(c.CommonDir) {
			j.disown(c)
		}
		if j.planted == "" {
			continue
		}
		if err := j.planted.Record(dir, j.rules.plan.Project); err != nil {
			j.found.violation(string(j.planted), "paddock's state", "cannot record a new repository: "+err.Error())
		}
	}
}

func (j *judgement) describeNew(dir string) string {
	if gitDir := gitrepo.PointedAt(dir); j.knows(gitDir) && gitrepo.ProvenWorkTree(gitDir) == dir {
		return "new worktree; what is protected only at the project's root was not protected in it"
	}
	return "new repository; its files and history are the run's, also those with protected names"
}

// knows reports whether a folder belongs to a repository that was there at launch.
func (j *judgement) knows(dir string) bool {
	return slices.ContainsFunc(j.versions.Repositories(), func(r *versions.Repository) bool { return abspath.Within(r.CommonDir, dir) })
}

// isGitFolder goes by the names that git looks for.
func isGitFolder(dir string) bool {
	has := func(name string) bool { return gitread.Exists(filepath.Join(dir, name)) }
	return has("HEAD") && (has("commondir") || has("objects") && has("refs"))
}

// disown records that a git folder which the run made holds nothing of the person's so far.
func (j *judgement) disown(c gitrepo.Checkout) {
	if gitread.Birth(c.CommonDir) == 0 || gitread.Birth(c.CommonDir) >= j.versions.Started() {
		j.record(j.versions.Found(c), versions.Entry{Unlisted: true, Unread: j.versions.Found(c).Tips()})
	}
}

// recordNested notes the commits that the run stored in repositories which no audit covers.
func (j *judgement) recordNested() {
	if j.writes == nil {
		return
	}
	dirs := map[string]bool{}
	for path, put := range j.writes.Paths {
		if at := strings.LastIndex(path+"/", "/objects/"); put && at > 0 {
			dirs[path[:at]] = true
		}
	}
	for dir := range dirs {
		audited := slices.ContainsFunc(j.versions.Repositories(), func(r *versions.Repository) bool { return r.CommonDir == dir })
		if audited || !gitread.Exists(dir+"/objects") || !gitread.Exists(dir+"/config") {
			continue
		}
		if gitread.Birth(dir) >= j.versions.Started() {
			j.disown(gitrepo.CheckoutAt(dir))
			continue
		}
		r := j.versions.Found(gitrepo.CheckoutAt(dir))
		authorship := r.Authorship(j.writes)
		commits, err := authorship.Commits()
		j.record(r, versions.Entry{Doubted: commits, Unlisted: err != nil || authorship.Blind()})
	}
}

func (j *judgement) record(r *versions.Repository, e versions.Entry) {
	if j.recorded[r] {
		return
	}
	j.recorded[r] = true
	if err := r.Record(e); err != nil {
		j.found.violation(r.CommonDir, "paddock's state", "cannot record what the run committed: "+err.Error())
	}
}
