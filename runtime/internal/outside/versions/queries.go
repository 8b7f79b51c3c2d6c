package versions

import (
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// What else the gate asks of a repository. Where git cannot be run, each gives the answer that lets less pass.

// Checks reports whether a file in a work tree is a version as git would check it out.
func (r *Repository) Checks(name string, f gitread.File, v gitread.Version) bool {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	return f.Holds(v) || r.open() == nil && slices.Contains(r.forms(name, f), v)
}

// At returns what a commit holds at a path. known is false if that cannot be read.
func (r *Repository) At(commit, name string) (v gitread.Version, known bool) {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	if r.open() != nil {
		return gitread.Version{}, false
	}
	return r.history.at(commit, name)
}

// Read returns the content of a small version, or nil.
func (r *Repository) Read(v gitread.Version) []byte {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	if r.openGit() != nil {
		return nil
	}
	return r.content(v)
}

// Earlier returns the verdict on a commit that a sandbox made, or "", and whether it was given during this run.
func (r *Repository) Earlier(commit string) (verdict Verdict, meanwhile bool, err error) {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	if err := r.open(); err != nil {
		return "", false, err
	}
	earlier := r.history.record.commits[commit]
	return earlier.verdict, earlier.time >= r.store.start.Exact, nil
}

// Refresh forgets what has been read of the record and the history.
func (r *Repository) Refresh() {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	r.history, r.headsNow = nil, nil
}

// Foreign reports whether a sandbox may have made a version before this run began.
func (r *Repository) Foreign(name string, v gitread.Version) bool {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	if r.open() != nil || len(r.history.doubted) > 0 {
		return true
	}
	marked := r.history.record.foreign[Mark(name, v)]
	return marked != 0 && marked < r.store.start.Exact
}

// HasForeign reports whether Foreign is true of any version.
func (r *Repository) HasForeign() bool {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	return r.open() != nil || len(r.history.doubted)+len(r.history.record.foreign) > 0
}

// WasStaged reports whether an index already held the result of a change at launch.
func (r *Repository) WasStaged(s *gitread.Snapshot, c gitread.Change) bool {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	listing := r.indexAtLaunch(s)
	return listing.Files != nil && listing.Files[c.Path] == c.To || slices.Contains(listing.Unmerged, gitread.Change{Path: c.Path, To: c.To})
}

// Parents returns the parents that a commit names, whether or not they can be read.
func (r *Repository) Parents(commit string) []string {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	if r.open() != nil || r.history.commit(commit) == nil {
		return nil
	}
	return r.history.commit(commit).Parents
}

// Head returns the commit that a checkout is on now, or "".
func (r *Repository) Head(c gitrepo.Checkout) string {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	if head, known := r.headsNow[c.GitDir]; known || r.openGit() != nil {
		return head
	}
	own, _ := r.git.ReadRefs(c.GitDir)
	shared := own
	if c.GitDir != c.CommonDir {
		shared, _ = r.git.ReadRefs(c.CommonDir)
	}
	if r.headsNow == nil {
		r.headsNow = map[string]string{}
	}
	r.headsNow[c.GitDir] = own.Resolve("HEAD", shared)
	return r.headsNow[c.GitDir]
}

// Tips lists what the refs name now.
func (r *Repository) Tips() []string {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	if r.openGit() != nil {
		return nil
	}
	tips, _ := r.currentTips()
	return tips
}

// HadFolder reports whether the commit that was checked out at launch has a folder at a path.
func (r *Repository) HadFolder(name string) bool {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	if r.open() != nil {
		return true
	}
	head := r.history.commit(r.heads[r.GitDir])
	return head != nil && r.objects.HasFolder(head.Tree, name)
}

// Tracked returns the absolute paths of the protected files in the first checkout's index.
func (r *Repository) Tracked() (paths []string) {
	git, err := r.Git()
	if err != nil || r.WorkTree == "" {
		return nil
	}
	listing, _ := git.ListIndex(r.GitDir+"/index", func(name, _ string) bool {
		return filepath.IsLocal(name) && r.store.protected(filepath.Join(r.WorkTree, name))
	})
	for name := range listing.Files {
		paths = append(paths, filepath.Join(r.WorkTree, name))
	}
	return paths
}
