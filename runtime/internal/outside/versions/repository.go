package versions

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// nearCommits are read before the index is, which can be large. They cover nearly every switch of branch.
const nearCommits = 200

// Repository is the checkouts that share objects and refs. Its Checkout is the first of them.
type Repository struct {
	gitrepo.Checkout
	// Snapshots are the checkouts at launch. There are none if the repository was found during the run.
	Snapshots []*gitread.Snapshot

	store   *Store
	git     *gitread.Git
	objects *gitread.Objects
	history *history
	// heads are the commits that were checked out at launch, and staged the indexes, by git folder.
	heads  map[string]string
	staged map[string]launchIndex
	// headsNow is heads after the run.
	headsNow map[string]string
	// merges are the steps to the clean merges that have been found, and accepted what has passed the gate, by path.
	merges      map[string][]step
	accepted    map[string][]gitread.Version
	conversions map[string]gitread.Conversion
	// ancestry is the history of the commit ancestryOf.
	ancestry   map[string]bool
	ancestryOf string
}

// Git returns a git that reads the repository's objects. The Store closes it.
func (r *Repository) Git() (*gitread.Git, error) {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	err := r.openGit()
	return r.git, err
}

func (r *Repository) openGit() error {
	if r.store.closed {
		return errClosed
	}
	if r.git != nil {
		return nil
	}
	program, err := gitread.Find(r.store.options.Env, r.store.writable)
	if err != nil {
		return err
	}
	if r.git, err = gitread.Open(program, r.store.scratch(), r.Checkout); err != nil {
		return err
	}
	r.accepted = map[string][]gitread.Version{}
	r.objects, r.merges, r.conversions = r.git.Objects(), map[string][]step{}, map[string]gitread.Conversion{}
	return nil
}

func (r *Repository) close() {
	if r.git != nil {
		r.objects.Close()
		r.git.Close()
	}
}

func (r *Repository) worksIn(dir string) bool {
	return slices.ContainsFunc(r.Snapshots, func(s *gitread.Snapshot) bool { return s.WorkTree == dir })
}

// tipsOf lists what snapshots' refs name, each HEAD first. heads has the commit of each HEAD by git folder.
func (r *Repository) tipsOf(snapshots []*gitread.Snapshot) (branches, tags []string, heads map[string]string, err error) {
	all := map[string]gitread.Refs{}
	for _, s := range snapshots {
		if s.CommonDir != r.CommonDir {
			continue
		}
		if all[s.GitDir], err = s.Refs(r.git); err != nil {
			return nil, nil, nil, err
		}
	}
	heads = map[string]string{}
	for _, gitDir := range slices.Sorted(maps.Keys(all)) {
		refs := all[gitDir]
		heads[gitDir] = refs.Resolve("HEAD", all[r.CommonDir])
		for _, name := range slices.Sorted(maps.Keys(refs)) {
			switch id := refs[name]; {
			case !gitread.IsObjectID(id):
			case strings.HasPrefix(name, "refs/tags/"):
				tags = append(tags, id)
			default:
				branches = append(branches, id)
			}
		}
	}
	if head := heads[r.GitDir]; head != "" {
		branches = slices.Insert(branches, 0, head)
	}
	return branches, tags, heads, nil
}

// unjudged returns the runs that use the repository and have no verdict yet, this one first.
// The caller calls release.
func (r *Repository) unjudged() (runs []*start, release func()) {
	others := r.store.otherRuns()
	runs = []*start{r.store.start}
	for _, run := range others {
		if slices.ContainsFunc(run.Snapshots, func(s *gitread.Snapshot) bool { return s.CommonDir == r.CommonDir }) {
			runs = append(runs, run)
		}
	}
	return runs, func() {
		for _, run := range others {
			run.close()
		}
	}
}

// open readies the history. It starts from the refs that the oldest unjudged run found, since what a
// run has done reaches the record only when it is judged. catchUp adds the person's later commits.
func (r *Repository) open() error {
	if r.history != nil {
		return nil
	}
	if err := r.openGit(); err != nil {
		return err
	}
	// In this order, a run that is judged meanwhile is in one or the other.
	runs, release := r.unjudged()
	defer release()
	sum, err := readRecord(r.recordPath())
	if err != nil {
		return err
	}
	branches, tags, heads, err := r.tipsOf(r.Snapshots)
	if err != nil {
		return err
	}
	r.heads = heads
	if oldest := slices.MinFunc(runs, func(a, b *start) int { return cmp.Compare(a.Exact, b.Exact) }); oldest != r.store.start {
		if branches, tags, _, err = r.tipsOf(oldest.Snapshots); err != nil {
			return err
		}
	}
	r.history = newHistory(r.objects, sum, branches, tags)
	return nil
}

// catchUp adds the commits that have appeared since the history's start, and that were fetched or that no unjudged run made.
func (r *Repository) catchUp() error {
	runs, release := r.unjudged()
	defer release()
	h := r.history
	if err := r.rereadRecord(); err != nil {
		return err
	}
	for _, e := range h.record.fetches {
		if slices.ContainsFunc(runs, func(run *start) bool { return run.Exact <= e.Time }) {
			h.addRecent(e.Fetched)
		}
	}
	now, err := r.currentTips()
	if err == nil {
		err = r.git.CopyShallow()
	}
	if err != nil {
		return err
	}
	var candidates []string
	suspect := map[string]bool{}
	for _, run := range runs {
		branches, tags, _, err := r.tipsOf(run.Snapshots)
		if err != nil {
			return err
		}
		added, _, err := r.git.Commits(now, append(branches, tags...))
		if err != nil {
			return err
		}
		if len(added) == 0 {
			continue
		}
		authorship := r.authorship(run.Time, r.store.writesOf(run))
		for _, id := range added {
			suspect[id] = suspect[id] || !authorship.ByAnother(id)
		}
		candidates = append(candidates, added...)
	}
	h.addRecent(slices.DeleteFunc(candidates, func(id string) bool { return suspect[id] }))
	return nil
}

// rereadRecord takes in what other launchers have added.
func (r *Repository) rereadRecord() error {
	if info, err := os.Stat(r.recordPath()); err == nil && int(info.Size()) != r.history.record.size {
		sum, err := readRecord(r.recordPath())
		if err != nil {
			return err
		}
		r.history.record = sum
	}
	return nil
}

// currentTips lists what the refs name now, in every worktree.
func (r *Repository) currentTips() (tips []string, err error) {
	gitDirs := []string{r.CommonDir}
	entries, _, _ := gitrepo.List(r.CommonDir+"/worktrees", gitread.MaxTopEntries)
	for _, entry := range entries {
		gitDirs = append(gitDirs, r.CommonDir+"/worktrees/"+entry.Name())
	}
	for _, gitDir := range gitDirs {
		refs, err := r.git.ReadRefs(gitDir)
		if err != nil {
			return nil, err
		}
		for _, id := range refs {
			if gitread.IsObjectID(id) {
				tips = append(tips, id)
			}
		}
	}
	return tips, nil
}
