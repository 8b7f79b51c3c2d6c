package history

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
)

const (
	maxRefs = 64 << 20
	// maxBranches bounds the branches whose commits are looked up, and maxCommits those listed for each.
	maxBranches = 20
	maxCommits  = 100
)

// Ref is a branch, a tag or HEAD that a run changed.
type Ref struct {
	// Repository is the git folder.
	Repository string
	// Name is in full. Before and After are commits or "ref: NAME", and "" where there was no such ref.
	Name, Before, After string
	// Made counts the commits that nothing led to before, and Commits lists the latest of them.
	Made    int
	Commits []Commit
	// Dropped counts the commits that it led to and no longer does.
	Dropped int
}

// Commit is one that a run made.
type Commit struct{ ID, Subject string }

// refsAround returns the refs that a run may have changed as they were and as it left them, and the others.
func (v *view) refsAround(r *repository) (before, after gitread.Refs) {
	before, after = gitread.Refs{}, gitread.Refs{}
	text := func(s *slot, side func(*slot) content, t *thing) (string, bool) {
		if s.touched() && t == nil {
			return "", true
		}
		if !s.touched() {
			side = v.tree.content
		}
		data, ok := side(s).read(maxRefs)
		return string(data), ok || !s.touched()
	}
	sides := func(s *slot) (old, now string) {
		old, _ = text(s, v.before, s.base)
		now, ok := text(s, v.after, s.now)
		if !ok {
			now = old // someone has changed it since, and the run's value is gone
		}
		return old, now
	}
	packedBefore, packedAfter := sides(r.slot.at("packed-refs"))
	for packed, refs := range map[*string]gitread.Refs{&packedBefore: before, &packedAfter: after} {
		for line := range strings.Lines(*packed) {
			if id, name, _ := strings.Cut(strings.TrimSpace(line), " "); gitread.IsObjectID(id) {
				refs[name] = id
			}
		}
	}
	var visit func(s *slot, name string)
	visit = func(s *slot, name string) {
		disk, _ := v.tree.stat(s)
		names := slices.Collect(maps.Keys(s.kids))
		if disk.Is(unix.S_IFDIR) {
			listed, _ := v.tree.list(s)
			names = append(names, listed...)
		}
		slices.Sort(names)
		for _, kid := range slices.Compact(names) {
			visit(s.at(kid), name+"/"+kid)
		}
		// A ref that someone else made since may lead to the run's commits.
		if strings.HasSuffix(name, ".lock") || !s.touched() && disk.Modified >= v.since && name != "HEAD" {
			return
		}
		old, now := sides(s)
		for value, refs := range map[*string]gitread.Refs{&old: before, &now: after} {
			if value := strings.TrimSpace(*value); gitread.IsObjectID(value) || strings.HasPrefix(value, gitread.SymbolicPrefix) {
				refs[name] = value
			}
		}
	}
	visit(r.slot.at("refs"), "refs")
	visit(r.slot.at("HEAD"), "HEAD")
	for name, worktree := range r.slot.at("worktrees").kids {
		visit(worktree.at("HEAD"), "worktrees/"+name+"/HEAD")
	}
	return before, after
}

// movesRefs reports whether the run touched a file that holds any.
func (r *repository) movesRefs() (moves bool) {
	r.slot.walk(func(s *slot) bool {
		moves = moves || s.touched() && (s.name == "HEAD" || s.name == "packed-refs" || s.within(r.slot.kids["refs"]))
		return !moves && (s.name != "objects" || s.parent != r.slot)
	})
	return moves
}

// refs lists the refs that a run changed in a repository. With dropped, it also counts the commits that they lost.
func (v *view) refs(r *repository, host Host, dropped bool) (list []Ref) {
	if !r.movesRefs() {
		return nil
	}
	before, after := v.refsAround(r)
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if before[name] != after[name] {
			list = append(list, Ref{Repository: v.run.short(r.slot.path()), Name: name, Before: before[name], After: after[name]})
		}
	}
	// Branches come first, so that a commit is told under its branch and not under a detached HEAD.
	isBranch := func(ref Ref) bool { return strings.HasPrefix(ref.Name, "refs/heads/") }
	order := slices.Concat(indexes(list, isBranch), indexes(list, func(ref Ref) bool {
		return strings.HasSuffix(ref.Name, "HEAD") && !strings.HasPrefix(ref.Name, "refs/")
	}))
	order = slices.DeleteFunc(order, func(i int) bool { return !gitread.IsObjectID(list[i].After) })
	if len(order) == 0 {
		return list
	}
	git, err := v.git(host, r.slot.path(), len(list[order[0]].After) > 40)
	if err != nil {
		return list
	}
	defer git.Close()
	if git.CopyShallow() != nil {
		return list
	}
	var known []string
	for _, id := range before {
		if gitread.IsObjectID(id) {
			known = append(known, "^"+id)
		}
	}
	for _, i := range order[:min(len(order), maxBranches)] {
		ref := &list[i]
		var out string
		for _, span := range append([][]string{append([]string{ref.After}, known...)}, v.earlierSpans(r.slot.below(ref.Name), ref, known)...) {
			listed, _ := git.Run(span, "log", "--format=%H %<(100,trunc)%s", "--ignore-missing", "--stdin")
			out += listed
		}
		for line := range strings.Lines(out) {
			if id, subject, _ := strings.Cut(line, " "); ref.Made < maxCommits {
				ref.Commits = append(ref.Commits, Commit{id, strings.TrimSpace(subject)})
			}
			ref.Made++
		}
		if known = append(known, "^"+ref.After); dropped && gitread.IsObjectID(ref.Before) {
			out, _ := git.Run([]string{ref.Before, "^" + ref.After}, "rev-list", "--ignore-missing", "--stdin")
			ref.Dropped = strings.Count(out, "\n")
		}
	}
	return list
}

// earlierSpans names, latest first, the commits that the run made on a ref before someone else moved it on.
func (v *view) earlierSpans(s *slot, ref *Ref, known []string) (spans [][]string) {
	if s == nil {
		return nil
	}
	idIn := func(c content) string {
		data, _ := c.read(maxRefs)
		return strings.TrimSpace(string(data))
	}
	others := slices.DeleteFunc(slices.Clone(known), func(not string) bool { return not == "^"+ref.Before })
	for _, part := range slices.Backward(s.earlier) {
		before, after := v.around(part)
		if from, to := idIn(before), idIn(after); gitread.IsObjectID(to) && gitread.IsObjectID(from) {
			spans = append(spans, append([]string{to, "^" + from}, others...))
		} else if gitread.IsObjectID(to) && len(others) > 0 {
			spans = append(spans, append([]string{to}, others...))
		}
	}
	return spans
}

func indexes(list []Ref, wanted func(Ref) bool) (found []int) {
	for i, ref := range list {
		if wanted(ref) {
			found = append(found, i)
		}
	}
	return found
}
