package history

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sys/unix"
)

const (
	// maxListed bounds the lists in an account and in the outcome of an undo.
	maxListed = 1000
	// maxAccounted bounds the paths that a launcher holds in memory for a run's account.
	maxAccounted = 100_000
)

// What became of a file.
const (
	Added    = "added"
	Modified = "modified"
	Deleted  = "deleted"
	Renamed  = "renamed"
	// Ignored stands for all the changes in a folder that git ignores.
	Ignored = "ignored"
)

// File is the net change to one path.
type File struct {
	// Path is relative to the project if it lies there. A folder's ends in a slash.
	Path   string
	Status string
	// From is the old path of a Renamed file.
	From string
	// Files counts what an Ignored folder stands for.
	Files int
	// OldMode and NewMode are as in stat(2), and 0 where there is no file.
	OldMode, NewMode uint32
	// NotKept says that undo cannot bring the old content back.
	NotKept bool
	// ChangedSince says that someone else has changed it since the run did.
	ChangedSince bool
	// The rest is only in a diff.
	Insertions, Deletions int
	Binary                bool
	// Patch is in unified form, and safe to print.
	Patch string
}

// placed is a change with the slot where the old content was, and the one where the file is now.
type placed struct {
	File
	old, slot *slot
}

// Changes is what a run changed.
type Changes struct {
	// Since is where they start.
	Since Checkpoint
	// Count is the number of files outside git's folders. Files may list fewer.
	Count int
	Files []File
	// NotKept counts the files that undo cannot bring back.
	NotKept int
	Refs    []Ref
	// Repositories are the git folders that changed, be it only in their index or objects.
	Repositories []string
	// Incomplete says that there were too many changes to count them all.
	Incomplete bool
	// Undone says that the whole run has been taken back.
	Undone bool
}

// Commits counts the commits that the run made.
func (c *Changes) Commits() (n int) {
	for _, ref := range c.Refs {
		n += ref.Made
	}
	return n
}

// Any reports whether anything changed at all.
func (c *Changes) Any() bool { return c.Count+len(c.Repositories) > 0 }

// Account sums up a run that has just ended, in bounded memory.
func (r *Run) Account(host Host) (Changes, error) {
	changes := Changes{Since: r.beginning()}
	if r.lastWrite().IsZero() {
		return changes, nil
	}
	m := newModel(r, changes.Since)
	m.limit = maxAccounted
	v, err := look(m, &tree{})
	defer v.close()
	if changes.Incomplete = errors.Is(err, errTooMany); err != nil && !changes.Incomplete {
		return changes, err
	}
	v.collect(&changes, host, scope{}, false, func(f placed) {
		if len(changes.Files) < maxListed || f.NotKept && changes.NotKept <= maxListed {
			f.Path = v.pathOf(f)
			changes.Files = append(changes.Files, f.File)
		}
	})
	return changes, v.err
}

// DiffRequest says what to show.
type DiffRequest struct {
	// Since names a checkpoint; "" is the run's start.
	Since string
	// Paths are absolute. None means all. An ignored folder that is named, or lies above one that is, is not folded.
	Paths []string
}

// Diff lists what a run changed, with the patches. What has been undone is left out.
func (r *Run) Diff(ctx context.Context, host Host, request DiffRequest) (changes Changes, err error) {
	if r.Keeps == Nothing {
		return changes, r.undoable()
	}
	if err := r.prepare(ctx); err != nil {
		return changes, err
	}
	list, err := r.Checkpoints()
	if err == nil {
		changes.Since, err = r.find(list, request.Since)
	}
	if err != nil {
		return changes, err
	}
	v, err := look(newModel(r, changes.Since), &tree{})
	defer v.close()
	if err != nil {
		return changes, err
	}
	chosen, err := v.choose(request.Paths)
	if err != nil {
		return changes, err
	}
	ignored, folded, room := v.ignoredFolders(host, chosen), map[*slot]int{}, int64(maxPatches)
	v.collect(&changes, host, chosen, true, func(f placed) {
		if folder := ignored.above(f.slot); folder != nil {
			if _, listed := folded[folder]; !listed {
				folded[folder] = len(changes.Files)
				changes.Files = append(changes.Files, File{Path: r.short(folder.path()) + "/", Status: Ignored})
			}
			line := &changes.Files[folded[folder]]
			line.Files, line.NotKept = line.Files+1, line.NotKept || f.NotKept
			return
		}
		f.Path = v.pathOf(f)
		v.describe(&f, &room)
		changes.Files = append(changes.Files, f.File)
	})
	changes.Undone = len(list) > 0 && list[len(list)-1].whole && !changes.Any()
	return changes, v.err
}

func (v *view) pathOf(f placed) string {
	path := v.run.short(f.slot.path())
	if cmp.Or(f.NewMode, f.OldMode)&unix.S_IFMT == unix.S_IFDIR {
		path += "/"
	}
	return path
}

// collect goes through the net changes in the order of their paths.
func (v *view) collect(changes *Changes, host Host, chosen scope, closely bool, list func(placed)) {
	repositories := map[*slot]*repository{}
	for _, r := range v.repositories() {
		repositories[r.slot] = r
	}
	var visit func(s *slot) bool
	visit = func(s *slot) (below bool) {
		if r := repositories[s]; r != nil {
			if !chosen.has(s) && !chosen.reachesInto(s) || !v.changedBelow(s) || v.onlyRefreshed(r) {
				return false
			}
			changes.Repositories = append(changes.Repositories, v.run.short(s.path()))
			changes.Refs = append(changes.Refs, v.refs(r, host, closely)...)
			return true
		}
		f, changed := placed{}, false
		if s.touched() {
			f, changed = v.change(s)
		}
		tell := func() {
			if changed && (chosen.has(s) || f.old != nil && chosen.has(f.old)) {
				if changes.Count++; f.NotKept {
					changes.NotKept++
				}
				list(f)
			}
		}
		// A folder that came or went is told by what is in it.
		quiet := (s.base == nil || s.base.folder) && (s.now == nil || s.now.folder) && f.Status != Modified
		if !quiet {
			tell()
		}
		for _, kid := range s.sortedKids() {
			below = visit(kid) || below
		}
		if quiet && !below {
			tell()
		}
		return below || changed || s.touched() && !quiet
	}
	visit(v.root)
}

func (c scope) reachesInto(s *slot) bool {
	for chosen := range c.trees {
		if chosen.within(s) {
			return true
		}
	}
	return false
}

func (v *view) changedBelow(top *slot) (changed bool) {
	top.walk(func(s *slot) bool {
		if !changed && s.touched() {
			_, changed = v.change(s)
		}
		return !changed
	})
	return changed
}

// change compares what a slot held with what the run left there. A new time alone is no change.
func (v *view) change(s *slot) (f placed, changed bool) {
	f = placed{File{Status: Modified}, s, s}
	if s.base == nil {
		if f.Status, f.old = Added, nil; v.renamed(s.now) {
			f.Status, f.old = Renamed, s.now.home
			f.From = v.run.short(f.old.path())
		}
	}
	if s.now == nil {
		if f.Status = Deleted; v.renamed(s.base) {
			return f, false
		}
	} else if f.NewMode = unix.S_IFREG; f.old != nil || s.now.folder {
		f.NewMode = v.expected(s.now).Mode
	}
	if f.old == nil {
		return f, true
	}
	original, expected := v.original(f.old.base), v.expected(s.now)
	f.OldMode = original.Mode
	if kept := f.old.base.kept; kept != 0 && v.run.Keeps == Everything && hasContent(&original) {
		f.NotKept = !v.record(kept).Content.Kept()
	}
	switch {
	case f.Status != Modified:
		return f, true
	case s.base.folder && s.now.folder:
		return f, original.Inode != 0 && expected.Inode != 0 && s.now.ref == 0 && original.Mode != expected.Mode
	case s.now.ref != 0 || s.now.foreign:
		f.NewMode = original.Mode
	case original.Mode != expected.Mode || original.Size != expected.Size:
		return f, true
	case s.base == s.now && !s.now.written || !hasContent(&original):
		return f, false
	}
	before, after := v.before(f.old), v.after(s)
	if before == nil || after == nil {
		return f, s.now.ref != 0 || s.now.foreign || original.Modified != expected.Modified
	}
	return f, !before.equal(after)
}

// renamed reports that a file has moved to a free name, and that its old name is free.
func (v *view) renamed(t *thing) bool {
	to := v.elsewhere[t]
	return to != nil && !t.folder && to.base == nil && t.home.base == t && t.home.now == nil
}
