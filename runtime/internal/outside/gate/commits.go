package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/versions"
)

const maxParents = 64

// standing says which refs lead to a commit. A lower one is judged more strictly.
type standing int

const (
	onBranch standing = iota
	// stashed commits may only hold versions of the person's. They are never merged as they are.
	stashed
	// fetched commits are those that only remote-tracking refs and tags lead to.
	fetched
	unreferenced
)

// commit is one that the run made, or brought in.
type commit struct {
	id, ref  string
	standing standing
	parents  []string
	// changes has those from each parent, or from nothing if there is none.
	changes [][]gitread.Change
}

// inspectCommits judges each of the run's commits by itself, so a later revert hides nothing.
func (a *audit) inspectCommits(moves []move) error {
	commits, err := a.newCommits(moves)
	if err != nil {
		return err
	}
	var own []*commit
	for _, c := range commits {
		mine, err := a.madeByRun(c.id)
		if err != nil {
			return err
		}
		if mine {
			own = append(own, c)
		}
	}
	if err := a.readChanges(own); err != nil {
		return err
	}
	// Oldest first, as a merge that has passed may be the start of the next change.
	for _, c := range slices.Backward(own) {
		if err := a.inspectCommit(c); err != nil {
			return err
		}
	}
	return a.recordUnreferenced(commits)
}

// newCommits lists what the moved refs lead to and no ref did at launch, newest first.
func (a *audit) newCommits(moves []move) (commits []*commit, err error) {
	var tips [unreferenced][]string
	var tags []string
	names := map[string]string{}
	for _, m := range moves {
		if names[m.to] == "" || names[m.to] == "HEAD" {
			names[m.to] = gitread.Label(m.name)
		}
		switch {
		case isRemote(m.name):
			tips[fetched] = append(tips[fetched], m.to)
		case isTag(m.name):
			tags = append(tags, m.to)
		case isStash(m.name):
			tips[stashed] = append(tips[stashed], m.to)
		default:
			tips[onBranch] = append(tips[onBranch], m.to)
		}
	}
	known := a.oldTips()
	add := func(tips []string, s standing) {
		order, source, failure := a.git.Commits(tips, known)
		for _, id := range order {
			commits = append(commits, &commit{id: id, ref: names[source[id]], standing: s})
		}
		if known = append(known, tips...); err == nil {
			err = failure
		}
	}
	add(tips[onBranch], onBranch)
	add(tips[stashed], stashed)
	add(tips[fetched], fetched)
	add(tags, onBranch)
	return commits, err
}

// madeByRun reports whether the run must answer for a new commit, and not the person or a run beside it.
func (a *audit) madeByRun(id string) (bool, error) {
	if a.repository.Fetched(id) {
		return false, nil
	}
	if a.authorship.Written()[id] {
		return true, nil
	}
	verdict, meanwhile, err := a.repository.Earlier(id)
	switch {
	case verdict == versions.Passed || verdict == versions.Reported && meanwhile:
		return false, err
	case verdict == "" && a.authorship.ByAnother(id):
		return false, err
	}
	return a.writes.Reaches(a.repository.CommonDir), err
}

// readChanges fills in the commits' parents and changes.
func (a *audit) readChanges(commits []*commit) error {
	byID, ids := map[string]*commit{}, make([]string, len(commits))
	for i, c := range commits {
		byID[c.id], ids[i] = c, c.id
	}
	if len(ids) == 0 {
		return nil
	}
	out, err := a.git.Run(ids, "rev-list", "--no-walk=unsorted", "--parents", "--stdin")
	if err != nil {
		return err
	}
	var rounds [][]string
	for line := range strings.Lines(out) {
		words := strings.Fields(line)
		c := byID[words[0]]
		if c == nil || len(words) > 1+maxParents {
			return fmt.Errorf("commit %.10s has over %d parents", words[0], maxParents)
		}
		if c.parents = words[1:]; len(c.parents) == 0 {
			c.parents = []string{""}
			// If the history is only cut off here, a later run could supply the rest.
			if hidden := a.repository.Parents(c.id); len(hidden) > 0 {
				a.entry.Unread, a.entry.Before = append(a.entry.Unread, hidden...), a.oldTips()
			}
		}
		c.changes = make([][]gitread.Change, len(c.parents))
		for i, parent := range c.parents {
			if i == len(rounds) {
				rounds = append(rounds, nil)
			}
			rounds[i] = append(rounds[i], strings.TrimSpace(c.id+" "+parent))
		}
	}
	for i, pairs := range rounds {
		changes, err := a.git.Diff(pairs)
		if err != nil {
			return err
		}
		for _, change := range changes {
			if c := byID[change.Commit]; c != nil && i < len(c.changes) {
				c.changes[i] = append(c.changes[i], change.Change)
			}
		}
	}
	return nil
}

// introduced are the changes whose result none of the commit's parents has.
func (c *commit) introduced() []gitread.Change {
	differing := map[string]int{}
	for _, changes := range c.changes {
		for _, change := range changes {
			differing[change.Path]++
		}
	}
	return slices.DeleteFunc(slices.Clone(c.changes[0]), func(change gitread.Change) bool { return differing[change.Path] < len(c.changes) })
}

func (a *audit) inspectCommit(c *commit) error {
	where, verdict := fmt.Sprintf("commit %.10s (%s)", c.id, c.ref), versions.Passed
	if c.standing >= fetched {
		verdict = versions.Unanswered
	}
	introduced := map[string]bool{}
	for _, change := range c.introduced() {
		if introduced[change.Path] = true; change.AddsGitlink() && c.standing < fetched {
			a.found.notice(a.path(change.Path), where, gitlinkNotice)
		}
		// A later run may protect more than this one, and must not take these for the person's.
		if !a.guards(change) && !a.rules.plan.Entrusts(a.path(change.Path)) || c.standing >= fetched {
			a.entry.Foreign = append(a.entry.Foreign, versions.Mark(change.Path, change.To))
		}
		if c.standing == fetched && a.guards(change) && !a.noticed[change.Path] {
			if owned, _ := a.repository.Owns(change.Path, change.To); !owned {
				a.noticed[change.Path] = true
				a.found.notice(a.path(change.Path), where, change.Verb()+"; "+a.rules.reason(a.path(change.Path))+"; on no local branch, and a fetch looks the same as a forgery")
			}
		}
	}
	for i, changes := range c.changes {
		for _, change := range changes {
			if c.standing >= fetched || !a.guards(change) {
				continue
			}
			reason, err := a.objectionIn(c, i, change, introduced[change.Path])
			if err != nil {
				return err
			}
			if a.committed[change.Path] = true; reason != "" {
				verdict = versions.Reported
				a.refuse(change, where, reason)
			} else if introduced[change.Path] && !a.refused[gitread.Change{Path: change.Path, To: change.To}] {
				a.repository.Accept(change)
				a.accepted = append(a.accepted, change)
			}
		}
	}
	a.entry.Commits[c.id] = verdict
	return nil
}

// objectionIn judges how a commit differs from one of its parents.
func (a *audit) objectionIn(c *commit, parent int, change gitread.Change, introduced bool) (string, error) {
	if c.standing == stashed {
		// A stash also leaves out the untracked files that its third parent holds.
		if owned, err := a.repository.Owns(change.Path, change.To); owned || !introduced || err != nil {
			return "", err
		}
	} else if len(c.parents) > 1 && !introduced && a.unchangedSinceFork(c, parent, change) {
		return "", nil
	}
	return a.objection(change, c.parents[parent])
}

// unchangedSinceFork reports whether one side of a merge has no change to a path that the merge could drop.
func (a *audit) unchangedSinceFork(c *commit, parent int, change gitread.Change) bool {
	for _, other := range c.parents {
		if v, known := a.repository.At(other, change.Path); !known || v != change.To {
			continue
		}
		pair := [2]string{min(other, c.parents[parent]), max(other, c.parents[parent])}
		if _, asked := a.forks[pair]; !asked {
			fork, _ := a.git.Run(nil, "merge-base", pair[0], pair[1])
			a.forks[pair] = strings.TrimSpace(fork)
		}
		// Sides that share no history start from nothing.
		if v, known := a.repository.At(a.forks[pair], change.Path); known && v == change.From {
			return true
		}
	}
	return false
}

// recordUnreferenced notes the commits that the run stored and no ref leads to. A later run could move a ref there.
func (a *audit) recordUnreferenced(referenced []*commit) error {
	written, err := a.authorship.Commits()
	if err != nil {
		return err
	}
	known := a.oldTips()
	for _, c := range referenced {
		known = append(known, c.id)
	}
	order, _, err := a.git.Commits(written, known)
	var commits []*commit
	for _, id := range order {
		if mine, _ := a.madeByRun(id); mine {
			commits = append(commits, &commit{id: id, standing: unreferenced})
		}
	}
	if err == nil {
		err = a.readChanges(commits)
	}
	if err != nil {
		// An interrupted fetch leaves such commits. They harm nobody as long as no run believes them.
		a.entry.Doubted = append(a.entry.Doubted, slices.DeleteFunc(written, func(id string) bool { return slices.Contains(known, id) })...)
		return nil
	}
	for _, c := range commits {
		if err := a.inspectCommit(c); err != nil {
			return err
		}
	}
	return nil
}
