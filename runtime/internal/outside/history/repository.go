package history

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
)

// repository is a git folder that the run changed. It goes back as a whole or not at all.
type repository struct {
	slot *slot
	// obstacle says why it stays.
	obstacle string
	// used says that someone else has worked in it since the run began, so may rely on the run's objects.
	used bool
	// unsure is an index that has changed since, in a way that the journal cannot tell.
	unsure *slot
}

func (r *repository) stays() bool { return r != nil && r.obstacle != "" }

func (m *model) inGitFolder(s *slot) bool {
	for way := s.parent; way != nil; way = way.parent {
		if strings.HasSuffix(way.name, ".git") {
			return true
		}
	}
	return abspath.WithinAny(m.run.GitDirs, s.path())
}

// onlyFreshened reports that an object differs from how the run left it in its time alone. Any git
// that would have written the same object sets that, even the one that the gate runs.
func (m *model) onlyFreshened(s *slot, state *journal.State) bool {
	if s.now == nil || s.now.foreign || s.parent.parent == nil || s.parent.parent.name != "objects" || !m.inGitFolder(s) {
		return false
	}
	expected := m.expected(s.now)
	return expected.ID == state.ID && expected.Size == state.Size && expected.Mode == state.Mode
}

// repositories finds the outermost git folders on the way to what the run changed.
func (v *view) repositories() (list []*repository) {
	v.root.walk(func(s *slot) bool {
		if len(s.kids) == 0 || s.parent == nil || !v.isGitFolder(s) {
			return len(s.kids) > 0
		}
		list = append(list, &repository{slot: s})
		return false
	})
	return list
}

func (v *view) isGitFolder(s *slot) bool {
	if s.name == ".git" || len(v.run.GitDirs) > 0 && slices.Contains(v.run.GitDirs, s.path()) {
		return true
	}
	has := func(name string) bool {
		kid := s.at(name)
		disk, _ := v.tree.stat(kid)
		return disk.Exists() || kid.base != nil
	}
	return slices.ContainsFunc([]string{"HEAD", "config", "hooks", "refs", "objects", "packed-refs", "commondir"}, func(name string) bool { return s.kids[name] != nil }) &&
		has("HEAD") && (has("objects") && has("refs") || has("commondir")) && !abspath.Within(s.path(), v.run.Project)
}

func (p *plan) repositoryOf(s *slot) *repository {
	for ; s != nil && len(p.bySlot) > 0; s = s.parent {
		if r := p.bySlot[s]; r != nil {
			return r
		}
	}
	return nil
}

// isObject reports whether a slot lies in a store of objects: the repository's, a submodule's or git-lfs's.
func (r *repository) isObject(s *slot) bool {
	object := false
	for ; s != r.slot; s = s.parent {
		// Read from the top, so that a branch may have any name.
		object = s.name == "objects" || object && s.name != "refs" && s.name != "logs"
	}
	return object
}

// tolerates reports whether a later change to a file says nothing about the repository's state.
func (r *repository) tolerates(p *plan, s *slot) bool {
	switch {
	case r == nil:
		return false
	case r.isObject(s):
		// Git packs an object, or writes it again. It never changes one.
		r.used = true
		return true
	case p.isIndex(s) && s.now != nil:
		result, disk := p.resultOf(s.now), p.tree.content(s)
		if _, ok := disk.read(maxIndex); ok && result == nil {
			r.unsure = s
			return true
		} else if !ok {
			return false
		}
		return !p.stagedDiffers(result, disk)
	}
	return s.name == "FETCH_HEAD"
}

// judgeRepository looks at the whole of a git folder, whose steps start at first.
func (p *plan) judgeRepository(r *repository, first int) {
	if p.onlyRefreshed(r) {
		p.steps = p.steps[:first]
		p.partly = slices.DeleteFunc(p.partly, func(s *slot) bool { return s.within(r.slot) })
		maps.DeleteFunc(p.left, func(s *slot, _ string) bool { return s.within(r.slot) })
		return
	}
	p.partly = slices.DeleteFunc(p.partly, func(s *slot) bool {
		if !s.within(r.slot) {
			return false
		}
		if r.used = true; !r.isObject(s) && s.name != "FETCH_HEAD" {
			p.left[s] = "someone else changed it during the run"
		}
		return true
	})
	if len(p.steps) == first {
		return
	}
	others, swept := p.othersIn(r, r.slot)
	for _, s := range others {
		switch r.used = true; {
		case p.force:
		case r.slot.base == nil, s.name == "HEAD" && s.parent == r.slot && !slices.Contains(p.run.GitDirs, r.slot.path()):
			p.left[s] = changedSince
		case r.unsure != nil && r.isObject(s):
			p.left[r.unsure] = changedSince
		}
	}
	if r.used || swept {
		p.checkObjects(r, p.steps[first:])
	}
	if r.used || r.unsure != nil || p.force && r.slot.base != nil {
		// An object too many harms nothing, and git collects it in time.
		own := slices.DeleteFunc(p.steps[first:], func(s *slot) bool { return s.base == nil && r.isObject(s) && r.slot.base != nil })
		p.steps = p.steps[:first+len(own)]
	}
}

// onlyRefreshed reports that the run did no more in a git folder than `git status` does.
func (v *view) onlyRefreshed(r *repository) bool {
	only := true
	r.slot.walk(func(s *slot) bool {
		if s.touched() || s.mixed {
			only = only && v.isIndex(s) && !s.mixed && s.base != nil && s.now != nil && v.after(s) != nil && !v.stagedDiffers(v.before(s), v.after(s))
		}
		return only
	})
	return only
}

// othersIn lists files that someone else has written since the start. swept says that objects may have been removed.
func (p *plan) othersIn(r *repository, folder *slot) (others []*slot, swept bool) {
	names, _ := p.tree.list(folder)
	for _, name := range names {
		s := folder.at(name)
		switch disk, _ := p.tree.stat(s); {
		case disk.Is(unix.S_IFDIR):
			more, sweptBelow := p.othersIn(r, s)
			others, swept = append(others, more...), swept || sweptBelow || disk.Modified > p.last && r.isObject(s)
		case !s.touched() && disk.Modified >= p.since && disk.Changed >= p.since && !strings.HasPrefix(name, draftPrefix):
			others = append(others, s)
		}
	}
	return others, swept
}

// checkObjects leaves a repository as it is if it has lost what its old refs or index lead to, as after `git gc --prune=now`.
func (p *plan) checkObjects(r *repository, steps []*slot) {
	wanted := map[string]*slot{}
	for _, s := range steps {
		switch {
		case s.base == nil || s.base.folder:
		case r.isObject(s) && s.now == nil:
			return // the objects come back too
		case s.parent == r.slot && s.name == "index" && !p.isPartial(r):
			old, _ := p.before(s).read(maxIndex)
			now, _ := p.tree.content(s).read(maxIndex)
			present := parseIndex(now)
			for path, file := range parseIndex(old) {
				if present[path] != file && file.mode&unix.S_IFMT == unix.S_IFREG && strings.Trim(file.id, "0") != "" {
					wanted[file.id] = s
				}
			}
		case s.parent == r.slot && (s.name == "HEAD" || s.name == "packed-refs"), s.within(r.slot.kids["refs"]):
			old, _ := p.before(s).read(maxRefs)
			for word := range strings.FieldsSeq(string(old)) {
				if gitread.IsObjectID(word) {
					wanted[word] = s
				}
			}
		}
	}
	ids := slices.Sorted(maps.Keys(wanted))
	if len(ids) == 0 {
		return
	}
	git, err := p.git(p.host, r.slot.path(), len(ids[0]) > 40)
	if err != nil {
		return
	}
	defer git.Close()
	found, err := git.LookUp(ids)
	for _, id := range ids {
		if err == nil && found[id] == "" {
			p.left[wanted[id]] = "git has since dropped the object " + id[:12]
		}
	}
}

// isPartial reports whether a repository may lack objects by design.
func (p *plan) isPartial(r *repository) bool {
	packs, _ := p.tree.list(r.slot.at("objects").at("pack"))
	return slices.ContainsFunc(packs, func(name string) bool { return strings.HasSuffix(name, ".promisor") })
}
