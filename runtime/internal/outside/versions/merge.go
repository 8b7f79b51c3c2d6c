package versions

import (
	"bytes"
	"cmp"
	"errors"
	"hash/maphash"
	"slices"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
)

// When both sides of a merge, rebase or stash changed a protected file, git writes a version that
// nobody has had. It counts if paddock gets the same bytes by merging changes of the person's into
// a version of theirs, without a conflict. Then every line is one that they wrote, where they put it.

const (
	maxMergeVersions = 400 // the most recent versions of a path that are tried as base or other side
	maxMergeTries    = 12  // for one result
	maxMergeTargets  = 3   // the path's latest versions in the work tree
)

// mergesInto tries the versions that a path has just held as the side that was merged into.
func (r *Repository) mergesInto(name string, c candidate, t *timeline) bool {
	if c.Absent() || c.UnixID != "" && !c.converted() {
		return false
	}
	steps := slices.Concat(r.workTreeSteps(name), r.stagedSteps(name), r.merges[name], r.history.lineage(name).steps)
	tried := map[gitread.Version]bool{{}: true}
	for _, s := range slices.Backward(t.seen) {
		ours := s.File.Version
		// Outside the known work trees, a sandbox may have been free to write what the path held.
		if tried[ours] || len(tried) > maxMergeTargets || !r.knows(name, s.File, steps) {
			continue
		}
		tried[ours] = true
		if r.merge(name, ours, c.Version, c.data, steps) {
			// The same merge, as git stores it if it converts line ends.
			if s.File.UnixID != "" && c.UnixID != "" {
				r.merges[name] = append(r.merges[name], step{from: gitread.Version{Mode: ours.Mode, ID: s.File.UnixID}, to: gitread.Version{Mode: c.Mode, ID: c.UnixID}})
			}
			return true
		}
	}
	return false
}

func (r *Repository) knows(name string, f gitread.File, steps []step) bool {
	for v, held := range r.history.lineage(name).held {
		if held && f.Holds(v) {
			return true
		}
	}
	return slices.ContainsFunc(steps, func(s step) bool { return s.commit == "" && f.Holds(s.to) })
}

// content returns nil for a version that is large, missing or not a regular file.
func (r *Repository) content(v gitread.Version) []byte {
	if v.Mode != gitread.ModeFile && v.Mode != gitread.ModeExecutable {
		return nil
	}
	content, kept := r.store.contents[v.ID]
	if !kept {
		if _, content = r.objects.Read(v.ID); content == nil || len(content) > maxMergedBytes {
			return nil
		}
		r.store.keepContent(v.ID, content)
	}
	return content
}

// side is a version that could take part in a merge.
type side struct {
	gitread.Version
	text  []byte
	lines map[uint64]bool
	// sum is of the lines' hashes. Changes that do not overlap add up.
	sum uint64
}

var lineSeed = maphash.MakeSeed()

func newSide(v gitread.Version, content []byte) side {
	s := side{Version: v, text: gitread.ToUnix(content), lines: map[uint64]bool{}}
	for line := range bytes.Lines(s.text) {
		hash := maphash.Bytes(lineSeed, line)
		s.lines[hash], s.sum = true, s.sum+hash
	}
	return s
}

// covers reports whether s has every line that is in a and not in b.
func (s side) covers(a, b side) bool {
	for line := range a.lines {
		if !b.lines[line] && !s.lines[line] {
			return false
		}
	}
	return true
}

// merge reports whether a run of steps, merged into one version, gives another. If so it adds the merge to the steps.
func (r *Repository) merge(name string, into, to gitread.Version, content []byte, steps []step) bool {
	old := r.content(into)
	if old == nil || content == nil || len(content) > maxMergedBytes || to.Mode == gitread.ModeLink {
		return false
	}
	ours, result := newSide(into, old), newSide(to, content)
	for _, p := range r.pairs(name, ours, result, steps) {
		if merged, err := r.mergeFiles(ours, p.base, p.theirs); err == nil && merged == string(result.text) {
			r.merges[name] = append(r.merges[name], step{from: into, to: to}, step{from: p.theirs.Version, to: to})
			return true
		}
	}
	return false
}

// pair is a change that could have been merged. Those of a lower rank are likelier.
type pair struct {
	base, theirs side
	rank         int
}

func (r *Repository) pairs(name string, ours, result side, steps []step) (pairs []pair) {
	var bases, others []side
	tried := map[gitread.Version]bool{}
	for _, s := range steps {
		for _, v := range []gitread.Version{s.from, s.to} {
			if tried[v] || len(tried) == maxMergeVersions {
				continue
			}
			tried[v] = true
			if content := r.content(v); content != nil {
				s := newSide(v, content)
				if s.covers(ours, result) {
					bases = append(bases, s)
				}
				// A merge commit of the person's can lead to a version that it only inherited from a sandbox.
				if s.covers(result, ours) && (!r.history.record.marks(name, v) || r.history.lineage(name).held[v]) {
					others = append(others, s)
				}
			}
		}
	}
	for _, base := range bases {
		reached := distances(steps, base.Version)
		for _, theirs := range others {
			rank, follows := reached[theirs.Version]
			mode := theirs.Mode
			if mode == base.Mode {
				mode = ours.Mode
			}
			if !follows || theirs.Version == base.Version || mode != result.Mode && !r.IgnoresMode {
				continue
			}
			if theirs.sum-base.sum != result.sum-ours.sum {
				rank += len(steps)
			}
			pairs = append(pairs, pair{base, theirs, rank})
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(a.rank, b.rank) })
	return pairs[:min(len(pairs), maxMergeTries)]
}

// mergeFiles fails on a conflict.
func (r *Repository) mergeFiles(ours, base, theirs side) (string, error) {
	if err := errors.Join(r.git.Write("ours", string(ours.text)), r.git.Write("base", string(base.text)), r.git.Write("theirs", string(theirs.text))); err != nil {
		return "", err
	}
	return r.git.Run(nil, "merge-file", "--stdout", "--quiet", "ours", "base", "theirs")
}
