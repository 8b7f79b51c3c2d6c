package versions

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// launchIndex is what a checkout had staged at launch.
type launchIndex struct {
	gitread.Listing
	// shared says that another unjudged run may have staged it.
	shared bool
}

func (r *Repository) indexAtLaunch(s *gitread.Snapshot) launchIndex {
	index, known := r.staged[s.GitDir]
	if known {
		return index
	}
	runs, release := r.unjudged()
	defer release()
	index.shared = slices.ContainsFunc(runs[1:], func(run *start) bool {
		return run.Exact <= r.store.start.Exact && r.store.writesOf(run).MayHaveWritten(s.GitDir+"/index")
	})
	// An index that cannot be read is no evidence, which is the safe side.
	index.Listing, _ = s.Index(r.git, func(name, _ string) bool { return r.store.protected(filepath.Join(r.Root, name)) })
	if r.staged == nil {
		r.staged = map[string]launchIndex{}
	}
	r.staged[s.GitDir] = index
	return index
}

// index lists what the person had staged at launch.
func (r *Repository) index(s *gitread.Snapshot) gitread.Listing {
	if index := r.indexAtLaunch(s); !index.shared {
		return index.Listing
	}
	return gitread.Listing{}
}

// stagedSteps are the changes to a path that were staged at launch, and that no sandbox made.
func (r *Repository) stagedSteps(name string) (steps []step) {
	for _, s := range r.Snapshots {
		listing := r.index(s)
		committed, known := r.history.at(r.heads[s.GitDir], name)
		if listing.Files == nil || !known || len(r.history.doubted) > 0 {
			continue
		}
		staged := []gitread.Version{listing.Files[name]}
		for _, side := range listing.Unmerged {
			if side.Path == name {
				staged = append(slices.DeleteFunc(staged, gitread.Version.Absent), side.To)
			}
		}
		for _, v := range staged {
			if v != committed && !r.history.record.marks(name, v) {
				steps = append(steps, step{from: committed, to: v})
			}
		}
	}
	return steps
}

// has answers Store.Has for one place. path is where the content would land.
func (r *Repository) has(name string, c candidate, path string) (bool, error) {
	for _, t := range r.timelines(name) {
		if t.has(c) {
			return true, nil
		}
	}
	if err := r.open(); err != nil {
		return false, err
	}
	ids := c.ids()
	if c.Convertible != nil {
		ids = append(ids, r.stored(name, c.File).ID, r.stored(name, c.File).UnixID)
	}
	forms := r.withModes(c.Mode, ids)
	// Content that is not stored is in no commit, so it needs no full search. A clone has its own objects.
	stored := c.Absent() || !r.worksIn(strings.TrimSuffix(path, "/"+name)) || slices.ContainsFunc(ids, func(id string) bool {
		kind, _ := r.objects.Read(id)
		return kind == "blob"
	})
	if !stored {
		// `git am` and `git rebase --apply` write a merge before they store it.
		r.history.search(name, nearCommits, func(*lineage) bool { return false })
		return r.mergesInto(name, c, r.store.look(path)), nil
	}
	return r.holdsAny(name, forms) || r.mergesInto(name, c, r.store.look(path)), nil
}

// withModes leaves the mode open if git ignores it.
func (r *Repository) withModes(mode string, ids []string) (forms []gitread.Version) {
	if mode == "" {
		return []gitread.Version{{}}
	}
	modes := []string{mode}
	if r.IgnoresMode && mode != gitread.ModeLink {
		modes = []string{gitread.ModeFile, gitread.ModeExecutable}
	}
	for _, id := range ids {
		for _, mode := range modes {
			if id != "" {
				forms = append(forms, gitread.Version{Mode: mode, ID: id})
			}
		}
	}
	return forms
}

// holdsAny looks for one of the forms in the history and the index, cheapest first.
func (r *Repository) holdsAny(name string, forms []gitread.Version) bool {
	held := func(l *lineage) bool {
		return slices.ContainsFunc(forms, func(v gitread.Version) bool { return l.held[v] })
	}
	arrives := func(s step) bool { return slices.Contains(forms, s.to) }
	if r.history.search(name, nearCommits, held) || slices.ContainsFunc(r.merges[name], arrives) || slices.ContainsFunc(r.stagedSteps(name), arrives) {
		return true
	}
	// What is new may be damaged, or half written. That is no reason to leave the rest unread.
	_ = r.catchUp()
	return r.history.search(name, 0, held)
}

// timelines are those of a path in the work trees where only the person can have chosen its content.
func (r *Repository) timelines(name string) map[*gitread.Snapshot]*timeline {
	all := map[*gitread.Snapshot]*timeline{}
	for _, s := range r.Snapshots {
		path := filepath.Join(s.WorkTree, name)
		if s.WorkTree != "" && filepath.IsLocal(name) && !r.store.exposed(s.Checkout) && (!r.store.writable(path) || r.store.protected(path)) {
			all[s] = r.store.look(path)
		}
	}
	return all
}

// Conversion is what the attributes from before the run make git do to a path's content.
func (r *Repository) Conversion(name string) gitread.Conversion {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	if r.open() != nil {
		return gitread.Conversion{}
	}
	return r.conversion(name)
}

func (r *Repository) conversion(name string) gitread.Conversion {
	if c, known := r.conversions[name]; known || !gitread.Askable(name) {
		return c
	}
	untouched := func(path string) (content []byte, ok bool) {
		content, err := gitrepo.ReadRegular(path, maxMergedBytes)
		stamp, _ := gitread.StampOf(path)
		return content, err == nil && stamp.Changed <= r.store.start.Time
	}
	local, ok := untouched(r.CommonDir + "/info/attributes")
	if _ = os.Remove(r.git.Dir + "/info/attributes"); ok {
		_ = r.git.Write("info/attributes", string(local))
	}
	found, _ := r.git.Conversions([]string{name}, func(file string) []byte {
		content, ok := untouched(filepath.Join(r.Root, file))
		if !ok {
			committed, _ := r.history.at(r.heads[r.GitDir], file)
			_, content = r.objects.Read(committed.ID)
		}
		return content
	})
	r.conversions[name] = found[name]
	return found[name]
}

// stored returns a file in the form that the path's attributes make git store.
func (r *Repository) stored(name string, f gitread.File) gitread.File {
	committed, _ := r.history.at(r.heads[r.GitDir], name)
	return r.git.Stored(f, r.conversion(name), committed)
}
