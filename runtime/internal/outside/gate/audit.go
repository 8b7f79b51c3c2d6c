package gate

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// audit looks into one repository whose git folders changed during a run.
type audit struct {
	*Watch
	run   Run
	found *findings
	git   *git
	// root is where the repository's paths are judged.
	root      string
	checkouts []*checkout
	// shared is the checkout whose git folder holds the shared refs.
	shared   *checkout
	suspects []suspect
	// replacements are the suspects that put one version in place of another, cleared or not.
	replacements []suspect
	witnesses    map[string]witness
	// conversions are those of the paths that no cheaper evidence cleared.
	conversions map[string]conversion
}

type checkout struct {
	gitrepo.Checkout
	// before is nil for a worktree that the run added.
	before   *snapshot
	old, now refs
	gone     bool
	// staged is the index, if the run touched it.
	staged listing
}

// suspect is a change to a protected path, which stands unless it proves to be the person's.
type suspect struct {
	change
	where string
	kind  suspectKind
}

type suspectKind int

const (
	// made is a change in a new commit or an index.
	made suspectKind = iota
	// moved is a change to a branch or tag that no new commit shows.
	moved
	// conflicted is one side of a conflict.
	conflicted
	// pulled is in a commit that a remote-tracking ref and a local one both lead to.
	pulled
	// fetched is in a commit that only remote-tracking refs and tags lead to.
	fetched
)

func (w *Watch) audit(checkouts []gitrepo.Checkout, run Run, found *findings) error {
	a := &audit{Watch: w, run: run, found: found, root: checkouts[0].Root, witnesses: map[string]witness{}}
	if err := a.gather(checkouts); err != nil {
		return err
	}
	if a.shared.gone {
		if a.root == w.rules.plan.Project {
			found.violation(a.shared.GitDir, "git folder", "removed or made unusable, so git would look for a repository elsewhere")
		}
		return nil
	}
	for _, c := range a.checkouts {
		a.inspectFolder(c)
	}
	if a.root == "" {
		return nil
	}
	program, err := findGit(w.options.Env, w.rules.writable)
	if err != nil {
		return err
	}
	if a.git, err = openGit(program, w.options.StateDir, a.shared.Checkout); err != nil {
		return err
	}
	defer a.git.close()
	for _, step := range []func() error{a.verifyObjects, a.readRefs, a.inspectRefs, a.inspectIndexes, a.attribute, a.noteUnfinishedSwitch, a.noteCarriedOver} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// gather adds the worktrees that the run made to those known at launch.
func (a *audit) gather(known []gitrepo.Checkout) error {
	common := known[0].CommonDir
	all := slices.Clone(known)
	entries, more, err := gitrepo.List(common+"/worktrees", maxTopEntries)
	if more {
		return fmt.Errorf("over %d worktrees", maxTopEntries)
	}
	if err != nil && !gitrepo.Absent(err) {
		return err
	}
	for _, entry := range entries {
		added := known[0]
		added.GitDir, added.WorkTree = common+"/worktrees/"+entry.Name(), ""
		if a.before[added.GitDir] == nil {
			all = append(all, added)
		}
	}
	for _, c := range all {
		_, usable := stampOf(c.GitDir + "/HEAD")
		for _, name := range []string{"/objects/.", "/refs/."} {
			usable = usable && unix.Access(common+name, unix.X_OK) == nil
		}
		a.checkouts = append(a.checkouts, &checkout{Checkout: c, before: a.before[c.GitDir], gone: !usable})
		if c.GitDir == common {
			a.shared = a.checkouts[len(a.checkouts)-1]
		}
	}
	if a.shared == nil {
		return fmt.Errorf("%s was not seen at launch", common)
	}
	return nil
}

func (a *audit) readRefs() error {
	for _, c := range a.checkouts {
		if c.before != nil {
			files, err := c.before.refs.load()
			if err != nil {
				return err
			}
			if c.old, err = a.git.decodeRefs(files); err != nil {
				return err
			}
		}
		if !c.gone {
			var err error
			if c.now, err = a.git.readRefs(c.GitDir); err != nil {
				return err
			}
		}
	}
	return nil
}

// oldTips are the objects that the wanted refs named before the run.
func (a *audit) oldTips(wanted func(name string) bool) []string {
	tips := map[string]bool{}
	for _, c := range a.checkouts {
		for name, value := range c.old {
			if isObjectID(value) && wanted(name) {
				tips[value] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(tips))
}

func anyRef(string) bool { return true }

func isRemote(name string) bool {
	return strings.HasPrefix(name, "refs/remotes/") || strings.HasPrefix(name, "refs/prefetch/")
}

func isTag(name string) bool { return strings.HasPrefix(name, "refs/tags/") }

// move is a ref that the run created or changed.
type move struct{ name, from, to string }

func (a *audit) moves() []move {
	var moves []move
	for _, c := range a.checkouts {
		for _, name := range slices.Sorted(maps.Keys(c.now)) {
			value, path := c.now[name], filepath.Join(c.GitDir, label(name))
			switch {
			case value == c.old[name]:
			case strings.HasPrefix(name, "refs/replace/"):
				a.found.violation(path, "git folder", "a replace ref makes git show one object in place of another")
			case isObjectID(value):
				moves = append(moves, move{name, c.old.resolve(name, a.shared.old), value})
			case strings.HasPrefix(value, symbolicPrefix+"refs/"):
				if name != "HEAD" {
					moves = append(moves, move{name, c.old.resolve(name, a.shared.old), c.now.resolve(name, a.shared.now)})
				}
			default:
				a.found.violation(path, "git folder", "not a ref as git writes them, so the gate cannot tell where it leads")
			}
		}
	}
	return slices.DeleteFunc(moves, func(m move) bool { return m.to == "" })
}

func (a *audit) inspectRefs() error {
	moves := a.moves()
	var questions []string
	for _, m := range moves {
		questions = append(questions, m.to+"^{object}", m.to+"^{commit}")
		if m.from != "" {
			questions = append(questions, m.from+"^{commit}")
		}
	}
	ids, err := a.git.lookUp(questions)
	if err != nil {
		return err
	}
	var local, remote, all, pairs []string
	names, movedTo := map[string]string{}, map[string]move{}
	for _, m := range moves {
		if ids[m.to+"^{object}"] == "" {
			return fmt.Errorf("%s names a missing object", m.name)
		}
		from, to := ids[m.from+"^{commit}"], ids[m.to+"^{commit}"]
		if to == "" {
			continue
		}
		if all = append(all, to); names[to] == "" {
			names[to] = label(m.name)
		}
		if isRemote(m.name) {
			remote = append(remote, to)
		} else if !isTag(m.name) {
			local = append(local, to)
		}
		if from != "" && from != to && (isTag(m.name) || strings.HasPrefix(m.name, "refs/heads/")) && !a.personMoved(m) {
			// A diff names only the newer commit. Of the refs that share it, a branch is judged more strictly.
			if pairs = append(pairs, to+" "+from); movedTo[to].name == "" || !isTag(m.name) {
				movedTo[to] = m
			}
		}
	}
	committed, err := a.inspectCommits(all, local, remote, names)
	if err != nil {
		return err
	}
	// A ref can also drop a change, or take one from an old commit, with no new commit that shows it.
	changes, err := a.git.diff(pairs)
	for _, c := range changes {
		if m := movedTo[c.commit]; a.rules.guards(a.root, c.change) && !committed.show(c.change, m.name) {
			a.suspects = append(a.suspects, suspect{c.change, fmt.Sprintf("%s (was %.10s)", label(m.name), m.from), moved})
		}
	}
	return err
}

// inspectCommits judges every new commit by itself, so a later revert hides nothing.
func (a *audit) inspectCommits(all, local, remote []string, names map[string]string) (steps, error) {
	committed := newSteps()
	known := a.oldTips(anyRef)
	order, source, err := a.git.commits(all, known)
	if err != nil {
		return committed, err
	}
	var inLocal, inRemote map[string]string
	if len(remote) > 0 && len(order) > 0 {
		if _, inRemote, err = a.git.commits(remote, known); err != nil {
			return committed, err
		}
		if _, inLocal, err = a.git.commits(local, known); err != nil {
			return committed, err
		}
	}
	changes, err := a.git.diff(order)
	for _, c := range changes {
		if !a.matters(c.path, c.to.mode) && !a.matters(c.path, c.from.mode) {
			continue
		}
		tip, kind := source[c.commit], made
		if inRemote[c.commit] != "" {
			if kind = fetched; inLocal[c.commit] != "" {
				tip, kind = inLocal[c.commit], pulled
			}
		}
		committed.add(c.change, kind)
		a.consider(suspect{c.change, fmt.Sprintf("commit %.10s (%s)", c.commit, names[tip]), kind})
	}
	return committed, err
}

func (a *audit) matters(path, mode string) bool { return a.rules.matters(a.root, path, mode) }

const gitlinkNotice = "new gitlink; git would obey the config of a repository there"

func (a *audit) consider(s suspect) {
	if s.addsGitlink() && s.kind != fetched {
		a.found.notice(filepath.Join(a.root, s.path), s.where, gitlinkNotice)
	}
	if a.rules.guards(a.root, s.change) {
		a.suspects = append(a.suspects, s)
		if s.kind == made && !s.from.absent() && !s.to.absent() {
			a.replacements = append(a.replacements, s)
		}
	}
}

func (a *audit) inspectIndexes() error {
	for _, c := range a.checkouts {
		_, hasIndex := stampOf(c.GitDir + "/index")
		if c.gone || c.before == nil && !hasIndex || c.before != nil && !c.before.indexTouched() {
			continue
		}
		if err := a.inspectIndex(c); err != nil {
			return err
		}
	}
	return nil
}

// inspectIndex judges what is staged. What only matches HEAD is judged as a commit.
func (a *audit) inspectIndex(c *checkout) error {
	listed, changes, err := a.git.staged(c.GitDir+"/index", c.GitDir, c.now.resolve("HEAD", a.shared.now), a.matters)
	if err != nil {
		return err
	}
	where := "index"
	if c != a.checkouts[0] {
		where = "index of " + a.found.short(c.GitDir)
	}
	for _, change := range changes {
		a.consider(suspect{change, where, made})
	}
	for _, side := range listed.unmerged {
		a.consider(suspect{side, where, conflicted})
	}
	c.staged = listed
	return nil
}
