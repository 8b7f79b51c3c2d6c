package gate

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/gitpath"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/versions"
)

// inspectWorkTrees checks that each protected file is as at launch, as in the commit checked out, or as approved.
func (j *judgement) inspectWorkTrees() {
	paths := map[string]bool{}
	add := func(path string) { paths[path] = true }
	for _, path := range j.versions.Paths() {
		add(path)
	}
	if j.writes != nil {
		j.besideWrites(add)
	} else if j.gitChanged || j.rules.needWalk() {
		j.walk(add)
	}
	j.rules.each(func(path string) {
		if gitread.ChangedSince(path, j.versions.Started()) {
			add(path)
		}
	}, func(string) {}, nil)
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if j.rules.writable(path) && (j.rules.protected(path) || j.rules.anchors(path)) {
			j.inspectFile(path)
		}
	}
}

// besideWrites finds the protected files next to those that the run wrote. An editor saves by renaming such a neighbour.
func (j *judgement) besideWrites(add func(string)) {
	dirs := maps.Clone(j.writes.Holders)
	for _, name := range j.writes.Files {
		dirs[filepath.Dir(name)] = true
	}
	for dir := range dirs {
		if j.rules.plan.InDependencies(dir) {
			continue
		}
		entries, _, _ := gitrepo.List(dir, maxFolderEntries)
		for _, entry := range entries {
			if path := dir + "/" + entry.Name(); !entry.IsDir() && j.rules.protected(path) && gitread.ChangedSince(path, j.versions.Started()) {
				add(path)
			}
		}
	}
}

// walk is the only way to find what changed further down, where no broker has kept a journal.
func (j *judgement) walk(add func(string)) {
	started := j.versions.Started()
	_ = filepath.WalkDir(j.rules.plan.Project, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case !entry.IsDir() && entry.Name() != ".git" && j.rules.protected(path) && gitread.ChangedSince(path, started):
			add(path)
		case gitpath.MayMakeRepository(path) && gitread.Birth(path) > started:
			j.appeared = append(j.appeared, path)
		}
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return nil
	})
}

func (j *judgement) inspectFile(path string) {
	seen := j.versions.Sightings(path)
	now := seen[len(seen)-1]
	fail := func(why string) {
		change := gitread.Change{To: now.File.Version}
		if len(seen) > 1 {
			change.From = seen[0].File.Version
		} else if gitread.Birth(path) <= j.versions.Started() {
			change.From.Mode = gitread.ModeFile
		}
		j.found.violation(path, "work tree", change.Verb()+"; "+j.rules.reason(path)+"; "+why)
	}
	if source, wrote := j.writes.Source(path); wrote && !j.rules.protected(source) && now.Origin != versions.Approved && now.Origin != versions.Restored {
		fail("it was saved from " + j.found.short(source) + ", which the run had changed")
		return
	}
	theirs := func(s versions.Sighting) bool {
		return s.Origin != versions.Restored && s.Origin != versions.Unjudged && (s.File.Holds(now.File.Version) || now.File.Holds(s.File.Version))
	}
	switch {
	case slices.ContainsFunc(seen, theirs):
	case now.Origin == versions.Restored:
		if !j.checkedOut(path, now.File) {
			fail("neither as at launch nor as in the commit that is checked out")
		}
	case !j.rules.plan.Host.Broker && (len(seen) > 1 || !now.File.Absent()) && (j.rules.protected(path) || now.File.Mode == gitread.ModeLink):
		fail("without the write broker the gate cannot tell who did it")
	}
}

// checkedOut reports whether a file is as HEAD has it, in the nearest work tree or in one around that.
func (j *judgement) checkedOut(path string, now gitread.File) bool {
	if strings.Contains(path, "/.git/") || filepath.Base(path) == ".git" {
		// No commit holds these.
		return now.Absent()
	}
	for top := filepath.Dir(path); top != "/"; top = filepath.Dir(top) {
		r, c := j.repositoryAt(top)
		if r == nil {
			continue
		}
		if now.Absent() && top != j.rules.plan.Project && !gitread.Exists(top+"/.git") {
			// The whole work tree has been removed.
			return true
		}
		name := path[len(top)+1:]
		if committed, known := r.At(r.Head(c), name); known && (r.Checks(name, now, committed) || r.Carried(name, committed, now)) && !j.hidesTracked(top) {
			return true
		}
		if len(r.Snapshots) > 0 && c.WorkTree == r.Root {
			return false
		}
	}
	return now.Absent()
}

// repositoryAt returns the repository that has a work tree at top, or nil.
func (j *judgement) repositoryAt(top string) (*versions.Repository, gitrepo.Checkout) {
	for _, r := range j.versions.Repositories() {
		for _, s := range r.Snapshots {
			if s.WorkTree == top {
				return r, s.Checkout
			}
		}
	}
	c, ok := gitrepo.CheckoutIn(top)
	if !ok {
		return nil, c
	}
	return j.versions.Found(c), c
}

// hidesTracked reports whether a repository that the run made has taken the place of one of the project's own folders.
func (j *judgement) hidesTracked(top string) bool {
	all := j.versions.Repositories()
	if len(all) == 0 || gitread.Birth(top+"/.git") <= j.versions.Started() {
		return false
	}
	name, inside := strings.CutPrefix(top, all[0].Root+"/")
	return inside && all[0].HadFolder(name)
}
