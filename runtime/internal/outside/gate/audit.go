package gate

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/versions"
)

// audit looks into one repository whose git folders changed during a run.
type audit struct {
	*judgement
	repository *versions.Repository
	git        *gitread.Git
	authorship *versions.Authorship
	checkouts  []*checkout
	// shared is the checkout whose git folder holds the shared refs.
	shared *checkout
	// entry is what later runs must know of this one.
	entry versions.Entry
	// committed has the protected paths that the run's own commits change, and refused the changes that failed.
	committed map[string]bool
	refused   map[gitread.Change]bool
	accepted  []gitread.Change
	// noticed has the paths whose fetched changes have been named, and forks the merge base of pairs of commits.
	noticed map[string]bool
	forks   map[[2]string]string
}

type checkout struct {
	gitrepo.Checkout
	// before is nil for a worktree that was added during the run.
	before   *gitread.Snapshot
	old, now gitread.Refs
	gone     bool
}

func (j *judgement) audit(r *versions.Repository) {
	a := &audit{
		judgement: j, repository: r, entry: versions.Entry{Commits: map[string]versions.Verdict{}},
		committed: map[string]bool{}, refused: map[gitread.Change]bool{}, noticed: map[string]bool{}, forks: map[[2]string]string{},
	}
	// If the run wrote nothing here, the trouble is that somebody else is at work.
	if err := a.run(); err != nil && j.writes.Reaches(r.CommonDir) {
		j.found.violation(r.CommonDir, "git folder", "the gate cannot tell what changed: "+err.Error())
		a.doubtAll()
	}
	for _, c := range a.accepted {
		if !a.refused[gitread.Change{Path: c.Path, To: c.To}] {
			a.entry.Accepted = append(a.entry.Accepted, versions.Mark(c.Path, c.To))
		}
	}
	j.record(r, a.entry)
}

func (a *audit) run() (err error) {
	if err := a.gather(); err != nil {
		return err
	}
	if a.shared.gone {
		if a.repository.Root == a.rules.plan.Project && a.writes.Reaches(a.shared.CommonDir) {
			a.found.violation(a.shared.GitDir, "git folder", "removed or made unusable, so git would look for a repository elsewhere")
			a.doubtAll()
		}
		return nil
	}
	for _, c := range a.checkouts {
		a.inspectFolder(c)
	}
	if a.git, err = a.repository.Git(); err != nil {
		return err
	}
	a.repository.Refresh()
	a.authorship = a.repository.Authorship(a.writes)
	if a.repository.Root == "" {
		// Its files lie nowhere in the project, so no rule judges them yet.
		return a.doubtWritten()
	}
	for _, step := range []func() error{a.readRefs, a.verifyObjects, a.git.CopyShallow, a.inspectRefs, a.inspectIndexes} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// gather adds the worktrees that the run made to those known at launch.
func (a *audit) gather() error {
	common := a.repository.CommonDir
	for _, s := range a.repository.Snapshots {
		a.checkouts = append(a.checkouts, &checkout{Checkout: s.Checkout, before: s})
	}
	entries, more, err := gitrepo.List(common+"/worktrees", gitread.MaxTopEntries)
	if more {
		return fmt.Errorf("over %d worktrees", gitread.MaxTopEntries)
	}
	if err != nil && !gitrepo.Absent(err) {
		return err
	}
	for _, entry := range entries {
		added := a.repository.Checkout
		added.GitDir, added.WorkTree = common+"/worktrees/"+entry.Name(), ""
		if !slices.ContainsFunc(a.repository.Snapshots, func(s *gitread.Snapshot) bool { return s.GitDir == added.GitDir }) {
			a.checkouts = append(a.checkouts, &checkout{Checkout: added})
		}
	}
	usable := unix.Access(common+"/objects/.", unix.X_OK) == nil && unix.Access(common+"/refs/.", unix.X_OK) == nil
	for _, c := range a.checkouts {
		if c.gone = !usable || !gitread.Exists(c.GitDir+"/HEAD"); c.GitDir == common {
			a.shared = c
		}
	}
	if a.shared == nil {
		return fmt.Errorf("%s was not seen at launch", common)
	}
	return nil
}

func (a *audit) readRefs() (err error) {
	for _, c := range a.checkouts {
		if c.before != nil {
			if c.old, err = c.before.Refs(a.git); err != nil {
				return err
			}
		}
		if !c.gone {
			if c.now, err = a.git.ReadRefs(c.GitDir); err != nil {
				return err
			}
		}
	}
	return nil
}

// tips are the objects that the refs name, before the run or now.
func (a *audit) tips(of func(*checkout) gitread.Refs) []string {
	tips := map[string]bool{}
	for _, c := range a.checkouts {
		for _, value := range of(c) {
			if gitread.IsObjectID(value) {
				tips[value] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(tips))
}

func (a *audit) oldTips() []string { return a.tips(func(c *checkout) gitread.Refs { return c.old }) }

// doubtAll keeps later runs from believing what the gate could not read.
func (a *audit) doubtAll() {
	a.entry.Before = a.oldTips()
	a.entry.Unread = slices.DeleteFunc(a.tips(func(c *checkout) gitread.Refs { return c.now }), func(id string) bool {
		_, old := slices.BinarySearch(a.entry.Before, id)
		return old
	})
	if a.authorship == nil {
		a.authorship = a.repository.Authorship(a.writes)
	}
	a.entry.Doubted = slices.Sorted(maps.Keys(a.authorship.Loose()))
}

func (a *audit) doubtWritten() (err error) {
	a.entry.Doubted, err = a.authorship.Commits()
	return err
}

func (a *audit) path(name string) string { return filepath.Join(a.repository.Root, name) }

func (a *audit) matters(name, mode string) bool {
	return a.rules.matters(a.repository.Root, name, mode)
}

func (a *audit) guards(c gitread.Change) bool { return a.rules.guards(a.repository.Root, c) }

const (
	gitlinkNotice = "new gitlink; git would obey the config of a repository there"
	takesBack     = "; that takes back a change of somebody else's"
)

// objection says what is wrong with a change to a protected path, or is "". parent is the commit that it changes.
func (a *audit) objection(c gitread.Change, parent string) (string, error) {
	r := a.repository
	owned, err := r.Owns(c.Path, c.To)
	if err != nil {
		return "", err
	}
	ownedBefore, err := r.Owns(c.Path, c.From)
	switch {
	case err != nil:
		return "", err
	case owned && !ownedBefore && !c.From.Absent():
		// It only undoes what a sandbox did.
		return "", nil
	case (ownedBefore || c.From.Absent()) && a.rules.permits(a.path(c.Path), c, r.Read):
		return "", nil
	}
	follows, err := r.Follows(c.Path, c.From, c.To, parent)
	if follows && (ownedBefore || c.From.Absent()) || err != nil {
		return "", err
	}
	reason := c.Verb() + "; " + a.rules.reason(a.path(c.Path))
	if owned {
		return reason + takesBack, nil
	}
	return reason + a.advice(c), nil
}

// advice is for a change that the person may have made in a way that the gate cannot follow.
func (a *audit) advice(c gitread.Change) string {
	short := a.found.short(a.path(c.Path))
	if doubt := a.repository.Conversion(c.Path).Doubt(); doubt != "" {
		return "; " + doubt + "; if the change is yours, keep it, and next time stage it before the run or pass " + unprotectFlag(short)
	}
	return ""
}

func (a *audit) refuse(c gitread.Change, where, reason string) {
	a.found.violation(a.path(c.Path), where, reason)
	a.refused[gitread.Change{Path: c.Path, To: c.To}] = true
	a.entry.Foreign = append(a.entry.Foreign, versions.Mark(c.Path, c.To))
}

func (a *audit) inspectIndexes() error {
	for _, c := range a.checkouts {
		index := c.GitDir + "/index"
		touched := c.before == nil && gitread.Exists(index) || c.before != nil && c.before.IndexTouched()
		if c.gone || !touched || !a.wroteIndex(c) {
			continue
		}
		if err := a.inspectIndex(c); err != nil {
			return err
		}
	}
	return nil
}

func (a *audit) wroteIndex(c *checkout) bool {
	return a.writes.MayHaveWritten(c.GitDir+"/index") || c.before != nil && slices.ContainsFunc(c.before.SharedIndexes, func(name string) bool {
		return a.writes.Put(c.GitDir + "/" + name)
	})
}

// inspectIndex judges what is staged. What only matches HEAD is judged as a commit.
func (a *audit) inspectIndex(c *checkout) error {
	head := c.now.Resolve("HEAD", a.shared.now)
	listed, changes, err := a.git.Staged(c.GitDir+"/index", c.GitDir, head, a.matters)
	if err != nil {
		return err
	}
	where := "index"
	if c != a.checkouts[0] {
		where = "index of " + a.found.short(c.GitDir)
	}
	for i, change := range append(changes, listed.Unmerged...) {
		if change.AddsGitlink() {
			a.found.notice(a.path(change.Path), where, gitlinkNotice)
		}
		if !a.guards(change) {
			continue
		}
		reason, err := a.objection(change, head)
		if err != nil {
			return err
		}
		if reason == "" {
			continue
		}
		// Each side of a conflict need only be a version of the person's.
		owned, _ := a.repository.Owns(change.Path, change.To)
		if conflicted := i >= len(changes); (!conflicted || !owned) && a.staged(c, change, owned) {
			a.refuse(change, where, reason)
		}
	}
	return nil
}

// staged reports whether it was the run that staged a change. Any `git status` rewrites the index, with others' changes in it.
func (a *audit) staged(c *checkout, change gitread.Change, owned bool) bool {
	switch to := change.To; {
	case c.before != nil && c.old.Resolve("HEAD", a.shared.old) == c.now.Resolve("HEAD", a.shared.now) && a.repository.WasStaged(c.before, change):
		return false
	case owned || to.Absent() || to.ID == change.From.ID:
		// No new object tells who did it.
		return !a.writes.Shares(c.GitDir + "/index")
	default:
		return !a.authorship.ByAnother(to.ID)
	}
}
