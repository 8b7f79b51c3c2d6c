package versions

import (
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
)

// The versions of one path form a graph, whose steps are the person's changes. A sandbox may commit a
// version that steps lead to from the one it replaces. Any other version drops a change of somebody's.

// anything is the start of a step that the person made during the run, whatever the path held before.
var anything = gitread.Version{Mode: "any"}

// Owns reports whether a version of a path, as git stores it, is the person's or was approved.
func (r *Repository) Owns(name string, v gitread.Version) (bool, error) {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	if err := r.open(); err != nil {
		return false, err
	}
	if slices.Contains(r.accepted[name], v) {
		return true, nil
	}
	for _, t := range r.timelines(name) {
		if slices.ContainsFunc(t.seen, func(s Sighting) bool { return s.Origin != Unjudged && slices.Contains(r.forms(name, s.File), v) }) {
			return true, nil
		}
	}
	return r.holdsAny(name, []gitread.Version{v}), nil
}

// Follows reports whether the person's changes lead from one version of a path to another, in
// sequence or by a clean merge. parent is the commit that holds the older version, or "".
// The changes in its own history do not count, as later ones have replaced them.
func (r *Repository) Follows(name string, from, to gitread.Version, parent string) (bool, error) {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	if err := r.open(); err != nil {
		return false, err
	}
	local := r.workTreeSteps(name)
	if leads(local, from, to) {
		return true, nil
	}
	spent, err := r.ancestors(parent)
	if err != nil {
		return false, err
	}
	usable := func(l *lineage) []step {
		return slices.DeleteFunc(slices.Concat(local, r.merges[name], l.steps), func(s step) bool { return spent[s.commit] })
	}
	found := func(l *lineage) bool { return leads(usable(l), from, to) }
	if r.history.search(name, nearCommits, found) {
		return true, nil
	}
	local = append(local, r.stagedSteps(name)...)
	_ = r.catchUp()
	return r.history.search(name, 0, found) || r.merge(name, from, to, r.content(to), usable(r.history.lineage(name))), nil
}

func (r *Repository) ancestors(commit string) (map[string]bool, error) {
	if commit == "" {
		return nil, nil
	}
	if r.ancestryOf != commit {
		out, err := r.git.Run(nil, "rev-list", commit)
		if err != nil {
			return nil, err
		}
		r.ancestry, r.ancestryOf = map[string]bool{}, commit
		for id := range strings.FieldsSeq(out) {
			r.ancestry[id] = true
		}
	}
	return r.ancestry, nil
}

// Accept lets later commits build on a change that has passed the gate.
func (r *Repository) Accept(c gitread.Change) {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	r.accepted[c.Path] = append(r.accepted[c.Path], c.To)
}

// Carried reports whether the file at a path is what the person had not committed at launch, merged
// with what a commit holds. A rebase or a pull with a stash leaves that.
func (r *Repository) Carried(name string, committed gitread.Version, now gitread.File) bool {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	return r.open() == nil && r.merge(name, committed, now.Version, r.content(now.Version), r.workTreeSteps(name))
}

// forms are the versions as which git could store a file of the person's.
func (r *Repository) forms(name string, f gitread.File) []gitread.Version {
	if f.Absent() {
		return []gitread.Version{{}}
	}
	converted := r.stored(name, f)
	return r.withModes(f.Mode, []string{f.ID, f.UnixID, converted.ID, converted.UnixID})
}

// workTreeSteps are the changes that the work trees show: uncommitted at launch, saved or approved since.
func (r *Repository) workTreeSteps(name string) (steps []step) {
	for snapshot, t := range r.timelines(name) {
		committed, _ := r.history.at(r.heads[snapshot.GitDir], name)
		previous := []gitread.Version{committed}
		for _, s := range t.seen {
			forms, starts := r.forms(name, s.File), previous
			switch s.Origin {
			case Saved:
				// An editor may remove a file for a moment while it saves.
				if !s.File.Absent() {
					starts = append(starts, anything)
				}
			case Restored, Unjudged:
				starts = nil
			case AtLaunch:
				if s.File.Absent() && r.index(snapshot).Sparse[name] || !gitread.Exists(snapshot.WorkTree+"/.git") && snapshot.WorkTree != r.Root {
					starts = nil
				} else if !slices.Contains(forms, committed) {
					// The person has resolved a conflict. A file that is still as in HEAD may only have been left so by git.
					starts = append(starts, r.beingMerged(snapshot, name)...)
				}
			}
			for _, to := range forms {
				for _, from := range starts {
					steps = append(steps, step{from: from, to: to})
				}
			}
			// Git removes a file before it writes it.
			if !s.File.Absent() || s.Origin != Restored {
				previous = forms
			}
		}
	}
	return steps
}

// beingMerged lists a path's versions in the commits whose merge was under way at launch.
func (r *Repository) beingMerged(s *gitread.Snapshot, name string) (theirs []gitread.Version) {
	refs, _ := s.Refs(r.git)
	for ref, commit := range refs {
		if !strings.HasPrefix(ref, "MERGE_HEAD@") {
			continue
		}
		if v, known := r.history.at(commit, name); known {
			theirs = append(theirs, v)
		}
	}
	return theirs
}

// distances counts the steps from a version to each that they lead to.
func distances(steps []step, from gitread.Version) map[gitread.Version]int {
	next := map[gitread.Version][]gitread.Version{}
	for _, s := range steps {
		next[s.from] = append(next[s.from], s.to)
	}
	reached := map[gitread.Version]int{from: 0, anything: 0}
	for queue := []gitread.Version{from, anything}; len(queue) > 0; queue = queue[1:] {
		for _, v := range next[queue[0]] {
			if _, known := reached[v]; !known {
				reached[v], queue = reached[queue[0]]+1, append(queue, v)
			}
		}
	}
	return reached
}

func leads(steps []step, from, to gitread.Version) bool {
	_, reached := distances(steps, from)[to]
	return reached
}
