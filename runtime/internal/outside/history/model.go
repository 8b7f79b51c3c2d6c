package history

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
)

// model is the net effect of a stretch of the journal: for each path that it names, what was there at
// the start and what the run left. It holds places in the log, and reads the details when asked.
type model struct {
	run *Run
	log *journal.Reader
	// next is where reading goes on, since is when the stretch began, and last when it ended.
	next, since, last int64
	// overrule keeps the state at the start as the one to go back to, whatever others did in between.
	overrule bool
	// limit bounds slots, unless it is 0.
	limit, slots int

	root *slot
	// open holds the things that wait for a Left record, by the record that it will refer to.
	open map[int64]*thing
	// shared holds the things that may have several names.
	shared map[journal.ID]*thing
	// moved has the time at which each folder first moved.
	moved map[*thing]int64
	// unrecorded describes what was found on disk in a folder that moved.
	unrecorded map[*thing]*sighting
	// The folder of the last record, as the next is likely in the same.
	lastPath   string
	lastFolder *slot
	// made is where the last Create was.
	made *slot
	// err is the first failure to read the journal. What was computed after it means nothing.
	err error
}

// thing is a file, folder or link, under whichever name.
type thing struct {
	// home is where it was at the start, and nil if the run made it.
	home *slot
	// These are places in the log, or 0. first describes it as it was found, by the record's Source if
	// negative. kept has that content. left describes it as the run left it, and result has that content.
	first, kept, left, result int64
	// ref is set while the run has it open.
	ref    int64
	folder bool
	// written says that its content may no longer be the first, and altered that anything about it may not.
	written, altered bool
	// foreign says that someone else changed it before the journal saw how the run left it.
	foreign bool
	linked  bool
	// doubtful says that it was first seen in a folder that had moved, and may have got there since.
	doubtful bool
}

// sighting describes a thing that no record does.
type sighting struct {
	journal.State
	xattrs journal.Xattrs
}

var errTooMany = errors.New("too many changes")

// newModel starts at a checkpoint. The caller closes it.
func newModel(r *Run, from Checkpoint) *model {
	m := &model{
		run: r, log: journal.NewReader(r.Dir), next: from.at, since: from.Time.UnixNano(), last: from.Time.UnixNano(), root: &slot{known: true},
		open: map[int64]*thing{}, shared: map[journal.ID]*thing{}, moved: map[*thing]int64{}, unrecorded: map[*thing]*sighting{},
	}
	m.root.base = &thing{home: m.root, folder: true}
	m.root.now = m.root.base
	return m
}

func (m *model) close() { m.log.Close() }

// read takes in the records that have been written since the last call.
func (m *model) read() (err error) {
	m.next, err = m.log.Scan(m.next, func(r *journal.Record) error {
		if m.take(r); m.limit > 0 && m.slots > m.limit {
			return errTooMany
		}
		return m.err
	})
	return err
}

func (m *model) take(r *journal.Record) {
	if m.last = r.Time; r.Kind.Changes() {
		m.last += killSlack.Nanoseconds() // a change follows its record
	}
	switch r.Kind {
	case journal.Left:
		m.takeLeft(r)
	case journal.Enter:
		m.meet(m.slot(r.Path), r, &r.File)
	case journal.Write, journal.Attr:
		t := m.meet(m.slot(r.Path), r, &r.File)
		if t == nil {
			return
		}
		if t.altered = true; r.Kind == journal.Write {
			t.keptAt(r)
			t.written, t.result = true, 0
		}
		m.await(t, r.At)
	case journal.Create, journal.Remove, journal.Link, journal.Move, journal.Exchange:
		m.takeNaming(r)
	}
}

func (t *thing) keptAt(r *journal.Record) {
	if t.kept == 0 {
		t.kept = r.At
	}
}

func (m *model) await(t *thing, ref int64) {
	delete(m.open, t.ref)
	if t.ref = ref; ref != 0 {
		m.open[ref] = t
	}
}

func (m *model) takeLeft(r *journal.Record) {
	t := m.open[r.Ref]
	if t == nil {
		return
	}
	if !r.Has(journal.StillOpen) {
		m.await(t, 0)
	}
	if other := m.shared[r.File.ID]; other != nil && m.made != nil && m.made.now == t {
		// An undo has given a file one of its names back.
		t, m.made.now, other.altered = other, other, true
	} else if r.File.Links > 1 && !r.File.Is(unix.S_IFDIR) {
		t.linked, m.shared[r.File.ID] = true, t
	}
	if t.foreign = r.Has(journal.Foreign); !t.foreign {
		t.left, t.folder = r.At, r.File.Is(unix.S_IFDIR)
	}
	if r.Content.Kept() {
		t.result = r.At
	}
}

func (m *model) takeNaming(r *journal.Record) {
	var from *slot
	var source *thing
	if r.From != "" {
		from = m.slot(r.From)
		if source = m.meet(from, r, &r.Source); source == nil {
			return
		}
	}
	s := m.slot(r.Path)
	old := m.meet(s, r, &r.File)
	if old != nil && r.Kind != journal.Exchange {
		if old.keptAt(r); r.File.Links == 1 || old.folder {
			m.await(old, 0)
			delete(m.shared, r.File.ID)
		}
	}
	if old != nil && old.folder || source != nil && source.folder {
		m.lastPath = ""
	}
	switch r.Kind {
	case journal.Create:
		s.now = &thing{altered: true, written: true}
		m.await(s.now, r.At)
		m.made = s
	case journal.Link:
		s.now, source.linked, m.shared[r.Source.ID] = source, true, source
	case journal.Remove:
		m.lift(s, r.Time)
	default:
		moving, displaced := m.lift(from, r.Time), m.lift(s, r.Time)
		// Either slot may have been dropped as empty.
		if m.put(m.slot(r.Path), moving); r.Kind == journal.Exchange {
			m.put(m.slot(r.From), displaced)
		}
	}
}

func (m *model) kid(s *slot, name string) *slot {
	kid := s.kids[name]
	if kid == nil {
		if s.kids == nil {
			s.kids = map[string]*slot{}
		}
		// The name must not keep a whole path alive.
		kid = &slot{name: strings.Clone(name), parent: s}
		s.kids[kid.name] = kid
		m.slots++
	}
	return kid
}

// slot finds the slot of a path in a record, which shows that folders lead to it.
func (m *model) slot(path string) *slot {
	cut := strings.LastIndexByte(path, '/') + 1
	dir, name := path[:cut], path[cut:]
	if dir != m.lastPath || m.lastFolder == nil {
		s := m.root
		for step := range strings.SplitSeq(dir, "/") {
			if step == "" {
				continue
			}
			if s = m.kid(s, step); s.now == nil || !s.now.folder {
				m.assumeFolder(s)
			}
		}
		m.lastPath, m.lastFolder = dir, s
	}
	if name == "" {
		return m.lastFolder
	}
	return m.kid(m.lastFolder, name)
}

func (m *model) assumeFolder(s *slot) {
	switch {
	case s.now != nil && s.now.ref != 0:
		s.now.folder = true // the run has just made it
	case !s.known:
		m.found(s, &thing{folder: true})
	default:
		// Someone else has made it.
		if s.now = (&thing{folder: true}); s.base == nil {
			s.base, s.now.home = s.now, s
		}
	}
}

// found places a thing that the run has not touched before. If a folder above it has moved, it came along.
func (m *model) found(s *slot, t *thing) {
	home := s
	if origin := s.parent.now.home; origin != nil && origin != s.parent {
		if home = m.kid(origin, s.name); home.base != nil {
			home = s
		}
	}
	s.now, s.known, home.base, t.home = t, true, t, home
}

// meet returns the thing in a slot, given what a record found there.
func (m *model) meet(s *slot, r *journal.Record, state *journal.State) *thing {
	t := s.now
	switch {
	case !state.Exists() && t == nil:
		s.known = true
		return nil
	case !s.known:
		if t = m.shared[state.ID]; t == nil {
			t = &thing{}
		}
		m.found(s, t)
	case t != nil && (m.continues(t, state) || m.onlyFreshened(s, state)):
		if t.linked && m.expected(t).ID != state.ID {
			t = m.split(s)
		}
	default:
		if t = m.interrupted(s, r, state); t == nil {
			return nil
		}
	}
	// A file that an undo has linked back may turn out to have had another name all along.
	if t.first == 0 && (t.home != nil || t.linked) && m.unrecorded[t] == nil {
		if t.first = r.At; state == &r.Source {
			t.first = -r.At
		}
		t.folder, t.doubtful = state.Is(unix.S_IFDIR), t.home != s && state.Changed > m.firstMove(s.parent, r.Time)
	}
	if state.Links > 1 && !t.folder {
		t.linked, m.shared[state.ID] = true, t
	}
	return t
}

// continues reports whether what a record found is the thing as the run left it.
func (m *model) continues(t *thing, state *journal.State) bool {
	switch {
	case !state.Exists() || t.foreign:
		return false
	case t.ref != 0:
		return true
	case t.folder:
		return state.Is(unix.S_IFDIR)
	}
	expected := m.expected(t)
	return sameStamp(&expected, state)
}

// split follows the broker, which gives a name a file of its own before that is written.
func (m *model) split(s *slot) *thing {
	own := *s.now
	if own.linked, own.ref, own.home = false, 0, nil; s.base == s.now {
		s.base, own.home = &own, s
	}
	s.now = &own
	return s.now
}

// interrupted deals with a change by someone else between two of the run's. Their version becomes the
// one to go back to: it is not the run's to take away.
func (m *model) interrupted(s *slot, r *journal.Record, state *journal.State) *thing {
	old := s.now
	var t *thing
	if state.Exists() {
		t = &thing{folder: state.Is(unix.S_IFDIR)}
	}
	m.lastPath = ""
	switch untouched := s.base == old && (old == nil || !old.altered || !old.foreign && m.unchanged(old)); {
	case r.Has(journal.ByPerson), m.overrule && !untouched:
	case m.isIndex(s) && !untouched:
		// Even `git status` rewrites it.
		s.mixed = s.mixed || old == nil || t == nil || m.stagedDiffers(m.resultOf(old), m.contentOf(r))
	case t != nil && t.folder && s.base != nil && s.base.folder:
	default:
		s.mixed = s.mixed || !untouched && (s.base != nil || t != nil)
		if !untouched {
			s.earlier = append(s.earlier, stretch{s.base, old})
		}
		if s.base = t; t != nil {
			t.home = s
		}
	}
	if s.now = t; t != nil && t.home == nil {
		t.left = r.At
	}
	return t
}

// record reads a record again. 0 gives an empty one.
func (m *model) record(at int64) (r journal.Record) {
	if at != 0 && m.err == nil {
		r, m.err = m.log.Record(at)
	}
	return r
}

// original describes a thing as it was at the start. Of a folder, only the type may be known.
func (m *model) original(t *thing) journal.State {
	switch {
	case t == nil:
		return journal.State{}
	case t.first < 0:
		return m.record(-t.first).Source
	case t.first > 0:
		return m.record(t.first).File
	case m.unrecorded[t] != nil:
		return m.unrecorded[t].State
	case t.folder:
		return journal.State{Mode: unix.S_IFDIR}
	}
	return journal.State{Mode: unix.S_IFREG}
}

// originalXattrs are a thing's extended attributes at the start.
func (m *model) originalXattrs(t *thing) (journal.Xattrs, error) {
	if t != nil && t.first == 0 && m.unrecorded[t] != nil {
		return m.unrecorded[t].xattrs, nil
	}
	if t != nil && t.first != 0 && t.first == t.kept {
		// A file that was kept as a link has them still.
		if kept := m.record(t.kept); kept.Content.How == journal.Linked {
			fd, err := unix.Open(m.log.KeptPath(&kept), unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
			if err != nil {
				return nil, err
			}
			defer unix.Close(fd)
			return journal.ReadXattrs(fd), nil
		}
	}
	original := m.original(t)
	return m.log.Xattrs(&original)
}

// expected describes a thing as the run left it.
func (m *model) expected(t *thing) journal.State {
	if t == nil || t.left == 0 {
		return m.original(t)
	}
	return m.record(t.left).File
}

// unchanged reports that a thing has its first size, time and mode.
func (m *model) unchanged(t *thing) bool {
	original, expected := m.original(t), m.expected(t)
	return sameStamp(&original, &expected)
}

func sameStamp(a, b *journal.State) bool {
	return a.Mode == b.Mode && a.Size == b.Size && a.Modified == b.Modified
}
