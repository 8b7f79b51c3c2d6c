package versions

import (
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
)

// step is a change that the person made to one path. commit is "" if no commit holds it.
type step struct {
	from, to gitread.Version
	commit   string
}

// history reads a repository's commits, nearest to the refs first, only as far as a question needs.
type history struct {
	objects *gitread.Objects
	record  *record
	// doubted are the commits of runs whose changes could not be read, so that no version of theirs is marked.
	doubted map[string]bool
	// tags wait until the branches' recent commits have been read.
	queue, tags []string
	queued      map[string]bool
	commits     map[string]*gitread.Commit
	order       []*gitread.Commit
	// recent are commits made since the launch. Each vouches only for its own changes.
	recent   []*gitread.Commit
	isRecent map[string]bool
	lineages map[string]*lineage
}

// lineage is what the commits read so far show of one path.
type lineage struct {
	read, readRecent int
	held             map[gitread.Version]bool
	steps            []step
}

const commitsBeforeTags = 1000

func newHistory(objects *gitread.Objects, sum *record, branches, tags []string) *history {
	h := &history{
		objects: objects, record: sum, tags: tags, doubted: map[string]bool{}, isRecent: map[string]bool{},
		queued: map[string]bool{}, commits: map[string]*gitread.Commit{}, lineages: map[string]*lineage{},
	}
	h.enqueue(branches)
	for _, e := range sum.unread {
		older := map[string]bool{}
		h.collect(e.Before, older, nil)
		h.collect(e.Unread, h.doubted, older)
	}
	for _, id := range sum.doubted {
		h.doubted[id] = true
	}
	return h
}

// collect adds all that tips lead to, apart from what is in except.
func (h *history) collect(tips []string, into, except map[string]bool) {
	for stack := append([]string{}, tips...); len(stack) > 0; {
		id := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; into[id] || except[id] {
			continue
		}
		into[id] = true
		if c := h.commit(id); c != nil {
			stack = append(append(stack, c.ID), c.Parents...)
		}
	}
}

func (h *history) enqueue(ids []string) {
	for _, id := range ids {
		if !h.queued[id] {
			h.queued[id], h.queue = true, append(h.queue, id)
		}
	}
}

func (h *history) addRecent(ids []string) {
	for _, id := range ids {
		if !h.isRecent[id] && h.commit(id) != nil {
			h.isRecent[id], h.recent = true, append(h.recent, h.commit(id))
		}
	}
}

// commit returns nil if it cannot be read.
func (h *history) commit(id string) *gitread.Commit {
	if h.commits[id] == nil {
		h.commits[id] = h.objects.Commit(id)
	}
	return h.commits[id]
}

// extend adds one commit to order, and reports whether there was one.
func (h *history) extend() bool {
	for {
		if len(h.queue) == 0 || len(h.order) == commitsBeforeTags {
			h.enqueue(h.tags)
			h.tags = nil
		}
		if len(h.queue) == 0 {
			return false
		}
		c := h.commit(h.queue[0])
		if h.queue = h.queue[1:]; c != nil {
			h.order = append(h.order, c)
			h.enqueue(c.Parents)
			return true
		}
	}
}

// search reads on until enough is satisfied, or limit commits have been read. A limit of 0 is none.
func (h *history) search(name string, limit int, enough func(*lineage) bool) bool {
	l := h.lineage(name)
	for ; l.readRecent < len(h.recent); l.readRecent++ {
		h.learn(l, name, h.recent[l.readRecent], false)
	}
	for news := true; !news || !enough(l); l.read++ {
		if limit > 0 && l.read >= limit || l.read == len(h.order) && !h.extend() {
			return false
		}
		held, steps := len(l.held), len(l.steps)
		h.learn(l, name, h.order[l.read], len(h.doubted) == 0)
		news = len(l.held) > held || len(l.steps) > steps
	}
	return true
}

func (h *history) lineage(name string) *lineage {
	if h.lineages[name] == nil {
		h.lineages[name] = &lineage{held: map[gitread.Version]bool{}}
	}
	return h.lineages[name]
}

// learn takes the evidence of one commit. A version that a sandbox made counts only where a commit
// of the person's brings it in. Any other counts wherever it is, if inherits says that all are marked.
func (h *history) learn(l *lineage, name string, c *gitread.Commit, inherits bool) {
	v, known := h.objects.At(c.Tree, name)
	if !known || h.doubted[c.ID] {
		return
	}
	earlier, bySandbox := h.record.commits[c.ID]
	foreign := h.record.marks(name, v)
	if inherits && !foreign {
		l.held[v] = true
	}
	if bySandbox && (earlier.verdict != Passed || foreign) {
		return
	}
	if len(c.Parents) == 0 {
		l.held[v] = true
		l.add(step{to: v, commit: c.ID})
	}
	// A third parent is a stash's untracked files, which are no earlier state of the rest.
	for i, id := range c.Parents[:min(len(c.Parents), 2)] {
		parent := h.commit(id)
		if parent == nil {
			continue
		}
		if old, known := h.objects.At(parent.Tree, name); known && old != v {
			l.held[v] = l.held[v] || i == 0
			l.add(step{old, v, c.ID})
		}
	}
}

func (l *lineage) add(s step) {
	if s.from != s.to {
		l.steps = append(l.steps, s)
	}
}

// at returns what a commit holds at a path. known is false if that cannot be read.
func (h *history) at(commit, name string) (v gitread.Version, known bool) {
	if commit == "" {
		return gitread.Version{}, true
	}
	if c := h.commit(commit); c != nil {
		return h.objects.At(c.Tree, name)
	}
	return gitread.Version{}, false
}
