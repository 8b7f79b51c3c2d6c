package versions

import (
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// A launch does not look for the repositories that lie deeper in the project or in other write grants.
// One of those is either a dependency that a run cloned, or the person's own.

func (s *Store) dependencies() gitrepo.Planted {
	return gitrepo.Planted(filepath.Join(s.options.ProjectDir, "dependencies"))
}

// inNestedRepository answers Has from the repository whose work tree starts at top.
func (s *Store) inNestedRepository(top, path string, c Content) (bool, error) {
	checkout, ok := gitrepo.CheckoutIn(top)
	known := func(r *Repository) bool { return r.CommonDir == checkout.CommonDir }
	if !ok || slices.ContainsFunc(s.repositories, known) {
		return false, nil
	}
	r := s.found(checkout)
	if err := r.openGit(); err != nil {
		return false, err
	}
	name, wanted := path[len(top)+1:], candidate{File: c.file(r.SHA256), data: c.Data}
	forms := r.withModes(wanted.Mode, wanted.ids())
	if !s.isDependency(top, r) {
		return r.theirsAtLaunch(name, forms)
	}
	// Like an installed package, a dependency may hold any of the built-in names. The policy's own still hold.
	if s.plan.Check(policy.Write, path).File != "" || !s.protected(filepath.Join(s.plan.Project, name)) {
		return false, nil
	}
	// A submodule is the person's choice of a member. Any other clone there is the run's.
	if base := filepath.Base(path); (base == "package.json" || base == "binding.gyp") && s.plan.InWorkspace(path) && !s.protected(top+"/.git") {
		return wanted.Absent(), nil
	}
	return wanted.Absent() || slices.ContainsFunc(forms, func(v gitread.Version) bool {
		kind, _ := r.objects.Read(v.ID)
		return kind == "blob"
	}), nil
}

// Found returns the repository of a checkout that was not known at launch.
func (s *Store) Found(checkout gitrepo.Checkout) *Repository {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.found(checkout)
}

func (s *Store) found(checkout gitrepo.Checkout) *Repository {
	if at := slices.IndexFunc(s.repositories, func(r *Repository) bool { return r.CommonDir == checkout.CommonDir }); at >= 0 {
		return s.repositories[at]
	}
	key := registration(checkout.CommonDir)
	if s.nested[key] == nil {
		s.nested[key] = &Repository{store: s, Checkout: checkout}
	}
	return s.nested[key]
}

// isDependency reports whether a run made the folder, and put a repository in it that is no copy of
// the project's. A submodule's folder may have been there, empty.
func (s *Store) isDependency(top string, r *Repository) bool {
	if s.dependencies().Has(registration(top)) {
		return true
	}
	submodule := slices.ContainsFunc(s.repositories, func(parent *Repository) bool {
		return abspath.Within(parent.GitDir+"/modules", r.CommonDir) && s.protected(top+"/.git")
	})
	if top == s.plan.Project || gitread.Birth(r.CommonDir) <= s.start.Time || gitread.Birth(top) <= s.start.Time && !submodule {
		return false
	}
	for _, own := range s.repositories {
		if own.open() != nil {
			return false
		}
		if head := own.heads[own.GitDir]; head != "" && r.objects.Commit(head) != nil {
			return false
		}
	}
	return s.dependencies().Record(registration(top), s.plan.Project) == nil
}

// theirsAtLaunch searches a repository whose refs were not noted at launch. So it goes by who stored
// each commit: the record has those of judged runs, and the journals those of the others.
func (r *Repository) theirsAtLaunch(name string, forms []gitread.Version) (bool, error) {
	s := r.store
	if gitread.Birth(r.CommonDir) > s.start.Time {
		return false, nil
	}
	others := s.otherRuns()
	written := map[string]bool{}
	for _, run := range append(others, s.start) {
		if run != s.start {
			defer run.close()
		}
		if !gitread.Writable(run.Plan, r.CommonDir+"/objects") {
			continue
		}
		authorship := r.authorship(run.Time, s.writesOf(run))
		if authorship.Blind() {
			return false, nil
		}
		for id := range authorship.Written() {
			written[id] = true
		}
	}
	sum, err := readRecord(r.recordPath())
	if err != nil || sum.unlisted {
		return false, err
	}
	tips, err := r.currentTips()
	if err != nil {
		return false, err
	}
	h := newHistory(r.objects, sum, tips, nil)
	for id := range written {
		h.doubted[id] = true
	}
	return h.search(name, 0, func(l *lineage) bool {
		return slices.ContainsFunc(forms, func(v gitread.Version) bool { return l.held[v] })
	}), nil
}
