package gate

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// maxExcusable bounds the paths for which history is searched. Beyond it a suspect stands.
const maxExcusable = 2000

// attribute clears the suspects that are the person's, cheapest evidence first, and reports the rest.
func (a *audit) attribute() error {
	for _, evidence := range []func() (func(suspect) bool, error){a.inWorkTrees, a.inOldCheckouts, a.inHistory, a.inStoredForm} {
		if len(a.suspects) == 0 {
			return nil
		}
		clears, err := evidence()
		if err != nil {
			a.reportSuspects()
			return err
		}
		a.suspects = slices.DeleteFunc(a.suspects, clears)
	}
	a.reportSuspects()
	return nil
}

func (a *audit) reportSuspects() {
	fetchedPaths := map[string]bool{}
	for _, s := range a.suspects {
		path := filepath.Join(a.root, s.path)
		reason := s.verb() + "; " + a.rules.reason(path)
		switch {
		case s.kind != fetched && len(a.found.result.Violations) >= maxFindings:
			a.found.violation(path, s.where, reason)
		case s.kind != fetched:
			a.found.violation(path, s.where, reason+a.advice(s))
		case !fetchedPaths[path]:
			fetchedPaths[path] = true
			a.found.notice(path, s.where, reason+"; on no local branch, and a fetch looks the same as a forgery")
		}
	}
}

// witness is what the work trees show of one path, if only the person can have put it there.
type witness struct {
	states []file
	// removed are the states that the person was seen to delete.
	removed []file
	// edited is whether the person changed it during the run.
	edited bool
}

func (a *audit) workTrees() []string {
	var dirs []string
	for _, c := range a.checkouts {
		if c.WorkTree != "" && !a.exposed(c.Checkout) {
			dirs = append(dirs, c.WorkTree)
		}
	}
	if a.files.elsewhere.common == a.shared.CommonDir {
		dirs = append(dirs, a.files.elsewhere.dirs()...)
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

func (a *audit) witness(path string) witness {
	w, known := a.witnesses[path]
	if known {
		return w
	}
	defer func() { a.witnesses[path] = w }()
	for _, dir := range a.workTrees() {
		full := filepath.Join(dir, path)
		if a.rules.writable(full) && !a.rules.protected(full) {
			// Such as the copy in a worktree inside the project, which an earlier sandbox could have written too.
			continue
		}
		now := readFile(full, a.shared.SHA256)
		if a.rules.writable(full) && !a.run.Brokered {
			// The sandbox could have written it, so only what predates the run counts.
			if first, ok := a.files.before[full]; ok {
				w.states = append(w.states, first)
			} else if !now.absent() && now.stamp.Changed < a.started.Nano() {
				w.states = append(w.states, now)
			}
			continue
		}
		earlier := a.files.earlier(full)
		states := append(slices.Clone(earlier), now)
		w.states = append(w.states, states...)
		added, other := a.files.elsewhere.added[dir]
		_, standing := stampOf(dir + "/.git")
		gone := other && !standing
		if !gone {
			w.removed = append(w.removed, beforeLastAbsence(states)...)
		}
		if added || gone {
			// Adding or removing a worktree touches every file in it, so only where it ends up counts.
			own := readFile(filepath.Join(a.root, path), a.shared.SHA256)
			w.edited = w.edited || !now.absent() && now.version != own.version
			continue
		}
		w.edited = w.edited || len(earlier) > 1 || now.stamp.Changed >= a.started.Nano() || len(earlier) == 1 && earlier[0].version != now.version
	}
	return w
}

func beforeLastAbsence(states []file) []file {
	for i, f := range slices.Backward(states) {
		if f.absent() {
			return states[:i]
		}
	}
	return nil
}

// inWorkTrees clears content that a protected file has had. An absence clears nothing
// here, since most files are absent from most work trees.
func (a *audit) inWorkTrees() (func(suspect) bool, error) {
	return func(s suspect) bool {
		w := a.witness(s.path)
		switch {
		case s.kind == pulled && w.edited:
			// A pull takes the file past the versions in between.
			return true
		case s.to.absent():
			return slices.ContainsFunc(w.removed, func(f file) bool { return f.holds(s.from) })
		}
		return slices.ContainsFunc(w.states, func(f file) bool { return a.explains(f, s) })
	}, nil
}

// explains reports whether adding a file would have made the change.
func (a *audit) explains(f file, s suspect) bool {
	// With core.fileMode off, git keeps the mode that it had.
	return f.holds(s.to) || f.hasContent(s.to) && a.shared.IgnoresMode && (s.to.mode == s.from.mode || s.from.absent() && s.to.mode == modeFile)
}

// inOldCheckouts clears what was committed or staged at launch, and the removal of such
// a file if the person had removed it too.
func (a *audit) inOldCheckouts() (func(suspect) bool, error) {
	had, removed := map[change]bool{}, map[string]bool{}
	for _, c := range a.checkouts {
		if c.before == nil {
			continue
		}
		// A pruned commit or an unproven index is no evidence, which is the safe side.
		head, _ := a.git.listTree(c.old.resolve("HEAD", a.shared.old), a.matters)
		staged, copied := head, a.git.dir+"/index-before"
		if c.before.copyIndex(copied) == nil {
			if v, err := a.git.listIndex(copied, a.matters); err == nil {
				staged = v
			}
		}
		for _, side := range staged.unmerged {
			had[side] = true
		}
		for _, change := range staged.changesFrom(head) {
			removed[change.path] = removed[change.path] || change.to.absent()
		}
		// Removing a whole worktree says nothing of the files in it.
		_, standing := stampOf(c.WorkTree + "/.git")
		standing = c.WorkTree != "" && !a.exposed(c.Checkout) && (standing || c.WorkTree == a.root)
		for _, v := range []listing{head, staged} {
			for path, held := range v.files {
				had[change{path: path, to: held}] = true
				if standing && !staged.sparse[path] && a.personRemoved(filepath.Join(c.WorkTree, path)) {
					removed[path] = true
				}
			}
		}
	}
	return func(s suspect) bool {
		return had[change{path: s.path, to: s.to}] || removed[s.path] && (s.to.absent() || s.kind == pulled)
	}, nil
}

func (a *audit) personRemoved(path string) bool {
	_, present := stampOf(path)
	switch {
	case !a.rules.writable(path):
		return !present
	case !a.rules.protected(path):
		return false
	case a.run.Brokered:
		return !present || slices.ContainsFunc(a.files.earlier(path), file.absent)
	}
	_, wasPresent := a.files.before[path]
	return !present && !wasPresent && a.files.before != nil && a.files.covers(path)
}

// inHistory clears a change that the person once made, which a rebase or cherry-pick makes
// again, and a version that one of their branches holds, which a merge brings in.
// Going back to an older version is neither.
func (a *audit) inHistory() (func(suspect) bool, error) {
	wanted := map[string]bool{}
	for _, s := range a.suspects {
		if s.kind != fetched && len(wanted) < maxExcusable && askable(s.path) {
			wanted[s.path] = true
		}
	}
	paths, tips := slices.Sorted(maps.Keys(wanted)), a.oldTips(anyRef)
	if len(paths) == 0 || len(tips) == 0 {
		return func(suspect) bool { return false }, nil
	}
	out, err := a.git.run(tips, append([]string{"rev-list", "--full-history", "--ignore-missing", "--stdin", "--"}, paths...)...)
	if err != nil {
		return nil, err
	}
	history, err := a.git.diff(strings.Fields(out), paths...)
	if err != nil {
		return nil, err
	}
	steps, versions := map[change]bool{}, map[change]bool{}
	for _, c := range history {
		steps[c.change], versions[change{path: c.path, to: c.to}] = true, true
	}
	atTip, err := a.atBranchTips(func(s suspect) bool { return !steps[s.change] && versions[change{path: s.path, to: s.to}] })
	return func(s suspect) bool {
		known := versions[change{path: s.path, to: s.to}]
		return steps[s.change] || known && (s.kind == conflicted || atTip[[2]string{s.path, s.to.id}])
	}, err
}

// atBranchTips finds which ids the old branches and stashes held at the paths of the chosen suspects.
func (a *audit) atBranchTips(chosen func(suspect) bool) (map[[2]string]bool, error) {
	tips := a.oldTips(func(name string) bool { return !isTag(name) })
	asked := map[string]bool{}
	var questions []string
	for _, s := range a.suspects {
		if !chosen(s) || asked[s.path] || s.to.absent() {
			continue
		}
		asked[s.path] = true
		for _, tip := range tips {
			questions = append(questions, tip+":"+s.path)
		}
	}
	ids, err := a.git.lookUp(questions)
	held := map[[2]string]bool{}
	for question, id := range ids {
		_, path, _ := strings.Cut(question, ":")
		held[[2]string{path, id}] = true
	}
	return held, err
}
