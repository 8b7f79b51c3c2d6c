package gate

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/versions"
)

// move is a ref that was created or changed during the run.
type move struct {
	name, from, to string
	// byRun is whether the run wrote a file that decides where the ref is.
	byRun bool
}

func isRemote(name string) bool {
	return strings.HasPrefix(name, "refs/remotes/") || strings.HasPrefix(name, "refs/prefetch/")
}

func isTag(name string) bool    { return strings.HasPrefix(name, "refs/tags/") }
func isBranch(name string) bool { return strings.HasPrefix(name, "refs/heads/") }
func isStash(name string) bool  { return gitread.Label(name) == "refs/stash" }

func (a *audit) wroteRef(c *checkout, name string) bool {
	path := filepath.Join(c.GitDir, gitread.Label(name))
	if a.writes.MayHaveWritten(abspath.Real(path)) || a.writes.Put(path) || a.writes.Reaches(c.GitDir+"/reftable") {
		return true
	}
	return isStash(name) && a.writes.Reaches(c.GitDir+"/logs/refs/stash") || !gitread.Exists(path) && a.writes.MayHaveWritten(c.GitDir+"/packed-refs")
}

func (a *audit) moves() []move {
	var moves []move
	for _, c := range a.checkouts {
		for _, name := range slices.Sorted(maps.Keys(c.now)) {
			value, path := c.now[name], filepath.Join(c.GitDir, gitread.Label(name))
			if value == c.old[name] {
				continue
			}
			switch m := (move{name, c.old.Resolve(name, a.shared.old), c.now.Resolve(name, a.shared.now), a.wroteRef(c, name)}); {
			case strings.HasPrefix(name, "refs/replace/") && m.byRun:
				a.found.violation(path, "git folder", "a replace ref makes git show one object in place of another")
			case gitread.IsObjectID(value) || strings.HasPrefix(value, gitread.SymbolicPrefix+"refs/"):
				moves = append(moves, m)
			case m.byRun:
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
	ids, err := a.git.LookUp(questions)
	if err != nil {
		return err
	}
	for i, m := range moves {
		if ids[m.to+"^{object}"] == "" {
			return fmt.Errorf("%s names a missing object", m.name)
		}
		moves[i].from, moves[i].to = ids[m.from+"^{commit}"], ids[m.to+"^{commit}"]
	}
	moves = slices.DeleteFunc(moves, func(m move) bool { return m.to == "" })
	if err := a.inspectCommits(moves); err != nil {
		return err
	}
	for _, m := range moves {
		if (m.byRun || a.writes.Aliased) && (isBranch(m.name) || isTag(m.name) || m.name == "HEAD") {
			if err := a.inspectMove(m); err != nil {
				return err
			}
		}
	}
	return nil
}

// inspectMove finds what no new commit shows: a ref that drops a change, or that takes up one of an earlier sandbox's.
func (a *audit) inspectMove(m move) error {
	r, where := a.repository, gitread.Label(m.name)
	if m.from != "" {
		where = fmt.Sprintf("%s (was %.10s)", where, m.from)
	}
	moved := m.from != "" && m.name != "HEAD"
	if !moved && !r.HasForeign() {
		return nil
	}
	base := cmp.Or(m.from, a.checkouts[0].old.Resolve("HEAD", a.shared.old))
	changes, err := a.git.Diff([]string{strings.TrimSpace(m.to + " " + base)})
	for _, committed := range changes {
		c := committed.Change
		if !a.guards(c) || a.refused[gitread.Change{Path: c.Path, To: c.To}] {
			continue
		}
		owned, err := r.Owns(c.Path, c.To)
		if err != nil {
			return err
		}
		reason := c.Verb() + "; " + a.rules.reason(a.path(c.Path))
		if m.byRun && !owned && r.Foreign(c.Path, c.To) {
			a.found.violation(a.path(c.Path), where, reason+"; an earlier sandbox wrote or fetched that version")
		}
		if !owned || !moved {
			continue
		}
		switch objection, err := a.objection(c, m.from); {
		case err != nil:
			return err
		case objection == "":
		case !m.byRun || a.isReset(m, c):
			a.found.notice(a.path(c.Path), where, "the branch no longer has a change to this protected file")
		default:
			a.found.violation(a.path(c.Path), where, reason+takesBack+"; if you did not mean that, move the ref back")
		}
	}
	return err
}

// isReset reports whether a branch lost a change as it does by `git reset` or `git rebase`: either the
// file followed, or the branch is checked out and the file, which no new commit touches, still has the change.
func (a *audit) isReset(m move, c gitread.Change) bool {
	for _, checkout := range a.checkouts {
		if checkout.WorkTree == "" || !isBranch(m.name) {
			continue
		}
		seen := a.versions.Sightings(filepath.Join(checkout.WorkTree, c.Path))
		if checkout.now["HEAD"] == gitread.SymbolicPrefix+m.name && !a.committed[c.Path] && a.repository.Checks(c.Path, seen[len(seen)-1].File, c.From) {
			return true
		}
		if slices.ContainsFunc(seen, func(s versions.Sighting) bool {
			return s.Origin == versions.Restored && a.repository.Checks(c.Path, s.File, c.To)
		}) {
			return true
		}
	}
	return false
}
