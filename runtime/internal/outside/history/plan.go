package history

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
)

// The reasons for leaving something as it is.
const (
	changedSince = "changed afterwards"
	changedAmid  = "someone else changed it during the run, so it went back only to their version"
	notKept      = "its old content was not kept"
	holdsMore    = "holds something that the run did not put there"
)

// plan is what an undo will do.
type plan struct {
	*view
	host  Host
	force bool
	scope scope
	// steps are the slots that go back, in the order of their paths, unless they are in left as well.
	steps []*slot
	left  map[*slot]string
	// partly are the slots that go back, but not all the way.
	partly       []*slot
	repositories []*repository
	bySlot       map[*slot]*repository
	// minor are the steps for folders that are not worth a line of their own.
	minor map[*slot]bool
}

// scope is the part of the tree that the person chose. The zero scope is all of it.
type scope struct {
	// trees are chosen with all that is in them, and single on their own.
	trees, single map[*slot]bool
}

func (c scope) has(s *slot) bool {
	if c.trees == nil || c.single[s] {
		return true
	}
	for ; s != nil; s = s.parent {
		if c.trees[s] {
			return true
		}
	}
	return false
}

// choose finds the slots of absolute paths.
func (v *view) choose(paths []string) (scope, error) {
	if len(paths) == 0 {
		return scope{}, nil
	}
	c := scope{trees: map[*slot]bool{}, single: map[*slot]bool{}}
	for _, path := range paths {
		s := v.root.below(path)
		if s == nil {
			s = v.root.below(filepath.Join(abspath.Real(filepath.Dir(path)), filepath.Base(path)))
		}
		if s == nil {
			s = v.root.below(abspath.Real(path))
		}
		if s != nil {
			c.trees[s] = true
		} else if unix.Faccessat(unix.AT_FDCWD, path, unix.F_OK, unix.AT_SYMLINK_NOFOLLOW) != nil {
			return c, fmt.Errorf("%s does not exist, and the run %s did not change it; `paddock diff --stat` lists what it did", printable.Text(path), v.run.Name)
		}
	}
	return c, nil
}

// widen adds what cannot be taken back apart from the chosen paths: the other end of a rename, the
// rest of a git folder, and the folders on the way.
func (p *plan) widen() {
	c := p.scope
	for grown := c.trees != nil; grown; {
		size := len(c.trees) + len(c.single)
		for t, s := range p.elsewhere {
			if t.home.now != t && c.has(s) != c.has(t.home) {
				c.single[s], c.single[t.home] = true, true
			}
		}
		for _, chosen := range []map[*slot]bool{c.trees, c.single} {
			for s := range chosen {
				if r := p.repositoryOf(s); r != nil {
					c.trees[r.slot] = true
				}
			}
		}
		grown = len(c.trees)+len(c.single) > size
	}
	for _, chosen := range []map[*slot]bool{c.trees, c.single} {
		for s := range chosen {
			for way := s.parent; way != nil && s.base != nil; way = way.parent {
				if way.base != nil && way.base.folder && (way.now == nil || !way.now.folder) {
					c.single[way] = true
				}
			}
		}
	}
}

func newPlan(v *view, host Host, request Request) (p *plan, err error) {
	p = &plan{view: v, host: host, force: request.Force, left: map[*slot]string{}, repositories: v.repositories()}
	p.bySlot, p.minor = map[*slot]*repository{}, map[*slot]bool{}
	for _, r := range p.repositories {
		p.bySlot[r.slot] = r
	}
	if p.scope, err = v.choose(request.Paths); err != nil {
		return nil, err
	}
	p.widen()
	for _, s := range v.strays {
		if p.scope.has(s) {
			p.left[s] = changedSince
		}
	}
	for _, kid := range v.root.sortedKids() {
		p.visit(kid, nil)
	}
	for p.keepTogether() {
	}
	for p.keepCheckouts(); p.keepTogether(); {
	}
	p.steps = slices.DeleteFunc(p.steps, func(s *slot) bool { return p.left[s] != "" || p.repositoryOf(s).stays() })
	return p, v.err
}

// visit plans a slot and those below it. in is the git folder that it lies in, if any.
func (p *plan) visit(s *slot, in *repository) {
	if in == nil {
		if in = p.bySlot[s]; in != nil && p.scope.has(s) {
			defer p.judgeRepository(in, len(p.steps))
		}
	}
	if (s.touched() || s.mixed) && p.scope.has(s) {
		p.consider(s, in)
	}
	for _, kid := range s.sortedKids() {
		p.visit(kid, in)
	}
}

func (p *plan) consider(s *slot, in *repository) {
	if (s.base == nil || s.base.folder) && (s.now == nil || s.now.folder) && len(s.kids) > 0 {
		p.minor[s] = true
	}
	if s.mixed {
		p.partly = append(p.partly, s)
	}
	disk, err := p.tree.stat(s)
	switch {
	case errors.Is(err, fs.ErrPermission) && p.tree.unlock == nil:
		p.steps = append(p.steps, s) // only a real undo may open the folder
		return
	case err != nil:
		p.left[s] = "cannot be reached: " + err.Error()
		return
	case p.asBefore(s, &disk):
		return
	}
	asLeft, original := p.asLeft(s, &disk), p.original(s.base)
	switch {
	case !asLeft && disk.Is(unix.S_IFDIR) && original.Is(unix.S_IFDIR) && (s.now == nil || !s.now.folder):
		// Someone has made the folder again, which is all that undo would do.
	case !asLeft && !p.force && !in.tolerates(p, s):
		p.left[s] = changedSince
	case hasContent(&original) && p.before(s) == nil:
		if p.left[s] = notKept; s.base.kept == 0 {
			p.left[s] = "the run moved it, and it changed afterwards"
		}
	case s.base != nil && p.obstructed(s):
		p.left[s] = "the folder that held it is no longer one"
	case s.base != nil && p.mayBePlanted(s, in):
		p.left[s] = "is protected, and what would go back there came into a moved folder later"
	default:
		p.steps = append(p.steps, s)
	}
}

// obstructed reports that something stays in the place of a folder above a slot.
func (p *plan) obstructed(s *slot) bool {
	if _, err := p.tree.folder(s.parent); !errors.Is(err, unix.ENOTDIR) {
		return false
	}
	for way := s.parent; way.parent != nil; way = way.parent {
		if disk, _ := p.tree.stat(way); disk.Exists() {
			return !way.touched() || p.left[way] != "" || way.base == nil || !way.base.folder
		}
	}
	return true
}

// mayBePlanted guards against another sandbox, which could put a file in a folder that this run has
// moved, for undo to carry to a name that neither of them may write.
func (p *plan) mayBePlanted(s *slot, in *repository) bool {
	for way := s; way != nil && !s.base.folder; way = way.parent {
		if way.base != nil && way.base.doubtful {
			return in != nil || s.name == "package.json" || !p.host.Plan.Check(policy.Write, s.path()).Permits()
		}
	}
	return false
}

// keepTogether leaves a file where the run moved it if it cannot go back home, and all of a git folder
// if any of it stays. It reports whether it left anything more.
func (p *plan) keepTogether() (more bool) {
	for s, reason := range p.left {
		if r := p.repositoryOf(s); r != nil && r.obstacle == "" {
			r.obstacle, more = p.firstLeftIn(r, s, reason), true
		}
	}
	for _, s := range p.steps {
		t := s.now
		if t == nil || t.folder || t.home == nil || t.home == s || t.home.now == t || p.left[s] != "" {
			continue
		}
		if p.left[t.home] != "" || p.repositoryOf(t.home).stays() {
			p.left[s], more = "cannot go back to "+p.run.short(t.home.path()), true
		}
	}
	return more
}

// firstLeftIn names the same obstacle each time.
func (p *plan) firstLeftIn(r *repository, s *slot, reason string) string {
	path := s.path()
	for other, why := range p.left {
		if other.within(r.slot) {
			if otherPath := other.path(); otherPath < path {
				path, reason = otherPath, why
			}
		}
	}
	return p.run.short(path) + ": " + reason
}

// short is a path as the person would write it.
func (r *Run) short(path string) string {
	if rest, err := filepath.Rel(r.Project, path); err == nil && abspath.Within(r.Project, path) {
		return rest
	}
	return path
}
