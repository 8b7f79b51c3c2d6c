package versions

import (
	"maps"
	"slices"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
)

// Vouch makes the commits that tips lead to the person's, for this run and all others. The tips must
// come from a server, by a way that no sandbox can touch. Those that the repository lacks are passed over.
func (r *Repository) Vouch(tips []string) error {
	if len(tips) == 0 {
		return nil
	}
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	if err := r.open(); err != nil {
		return err
	}
	branches, tags, _, err := r.tipsOf(r.Snapshots)
	if err == nil {
		err = r.rereadRecord()
	}
	if err == nil {
		err = r.git.CopyShallow()
	}
	if err != nil {
		return err
	}
	added, _, err := r.git.Commits(tips, append(branches, tags...))
	if err != nil {
		return err
	}
	sum, unproven := r.history.record, map[string]bool{}
	for _, id := range slices.AppendSeq(added, maps.Keys(sum.commits)) {
		unproven[id] = !sum.isFetched[id]
	}
	// Git believes a forged object, so the way from the tips is walked again, with each commit checked against its id.
	var proven []string
	for stack := r.commitsOf(tips); len(stack) > 0; {
		id := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; !unproven[id] {
			continue
		}
		if c := r.history.commit(id); c != nil {
			unproven[id], proven, stack = false, append(proven, id), append(stack, c.Parents...)
		}
	}
	return r.Record(Entry{Fetched: proven})
}

// commitsOf follows tags to their commits, and leaves out what cannot be read.
func (r *Repository) commitsOf(ids []string) (commits []string) {
	present, _ := r.git.LookUp(ids)
	for id := range present {
		if c := r.history.commit(id); c != nil {
			commits = append(commits, c.ID)
		}
	}
	return commits
}

// MadeByUnjudgedRun reports whether a run that has no verdict yet may have made the repository, and so chosen its remotes.
func (r *Repository) MadeByUnjudgedRun() bool {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	made, born := false, gitread.Birth(r.CommonDir)
	for _, run := range r.store.otherRuns() {
		known := slices.ContainsFunc(run.Snapshots, func(s *gitread.Snapshot) bool { return s.CommonDir == r.CommonDir })
		if !known && (born == 0 || born >= run.Time) && gitread.Writable(run.Plan, r.CommonDir) {
			made = made || r.store.writesOf(run).Put(r.CommonDir+"/config")
		}
		run.close()
	}
	return made
}

// Fetched reports whether a launcher has vouched for a commit.
func (r *Repository) Fetched(commit string) bool {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	return r.open() == nil && r.history.record.isFetched[commit]
}
