package history

import (
	"errors"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
)

const (
	// maxUnderWay is more changes than a broker has under way at once.
	maxUnderWay = 256
	// killSlack is how long after the log's last sign of life a killed run may still have been writing.
	killSlack = 250 * time.Millisecond
)

// seal finishes a journal whose writer was killed. It finds out whether the last changes happened, and
// records how the files that were open were left. One that changed after horizon is someone else's work.
// With live, only an undo's records are in doubt. The journal must be held or ended.
func (r *Run) seal(horizon time.Time, live bool) error {
	var tail []journal.Record
	var sandbox, undo bool // is unfinished
	err := journal.Scan(r.Dir, func(record *journal.Record) error {
		switch {
		case record.Kind == journal.End:
			// An undo's end says nothing of the files that the sandbox has open.
			tail, undo, sandbox = tail[:0], false, sandbox && record.Has(journal.ByPerson)
		case record.Kind.Changes():
			undo, sandbox = undo || record.Has(journal.ByPerson), sandbox || !record.Has(journal.ByPerson)
			if tail = append(tail, *record); len(tail) == 2*maxUnderWay {
				tail = append(tail[:0], tail[maxUnderWay:]...)
			}
		}
		return nil
	})
	if err != nil || !undo && (live || !sandbox) {
		return err
	}
	w, dir, err := r.writer(false)
	if err != nil {
		return err
	}
	defer dir.Close()
	defer w.Close()
	if err := r.voidUnmade(w, tail, live); err != nil {
		return err
	}
	if err := r.leaveOpen(w, horizon, live); err != nil || live {
		return err
	}
	return w.Append(&journal.Record{Kind: journal.End})
}

// voidUnmade finds the changes that were recorded and then never made: the tree is still as they found it.
func (r *Run) voidUnmade(w *journal.Writer, tail []journal.Record, live bool) error {
	m, t := newModel(r, r.beginning()), &tree{}
	defer t.close()
	later := map[string]bool{}
	superseded := func(path string) bool {
		for ; len(path) > 1; path = filepath.Dir(path) {
			if later[path] {
				return true
			}
		}
		return false
	}
	still := func(path string, state *journal.State) bool {
		disk, err := t.stat(m.slot(path))
		return err == nil && state.Exists() && disk.ID == state.ID && disk.Modified == state.Modified
	}
	for _, record := range slices.Backward(tail) {
		unmade := false
		switch {
		case record.Kind == journal.Write || record.Kind == journal.Attr:
			continue
		case live && !record.Has(journal.ByPerson), superseded(record.Path), superseded(record.From):
		case record.Kind == journal.Move || record.Kind == journal.Exchange:
			unmade = still(record.From, &record.Source)
		case record.Kind == journal.Link:
			disk, err := t.stat(m.slot(record.Path))
			unmade = err == nil && !disk.Exists() && record.At == tail[len(tail)-1].At
		default:
			unmade = still(record.Path, &record.File)
		}
		if !unmade {
			later[record.Path], later[record.From] = true, true
		} else if err := w.Void(&record); err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) leaveOpen(w *journal.Writer, horizon time.Time, live bool) error {
	m, t := newModel(r, r.beginning()), &tree{}
	defer m.close()
	defer t.close()
	err := m.read()
	m.root.walk(func(s *slot) bool {
		if s.now == nil || s.now.ref == 0 || err != nil {
			return err == nil
		}
		opening := m.record(s.now.ref)
		if live && !opening.Has(journal.ByPerson) {
			return true
		}
		expected, left := m.expected(s.now), journal.Record{Kind: journal.Left, Ref: s.now.ref}
		var failure error
		switch left.File, failure = t.stat(s); {
		case failure != nil:
			return true // it stays open, and so the run's
		case !left.File.Exists() && expected.Inode == 0:
			err = w.Void(&opening) // never made, or gone again
			return true
		case !left.File.Exists(), expected.Inode != 0 && expected.ID != left.File.ID,
			!left.File.Is(unix.S_IFDIR) && left.File.Changed > horizon.UnixNano():
			left.Flags = journal.Foreign
		}
		err = errors.Join(m.err, w.Append(&left))
		return true
	})
	return err
}

// Seal finishes the journal of a run that has ended, if init was killed before it could. Nothing of the
// run's was alive after ended. Zero means that nobody saw the run end.
func (r *Run) Seal(ended time.Time) error {
	last := r.lastWrite()
	if last.IsZero() {
		return nil
	}
	if ended.IsZero() {
		ended = last.Add(killSlack)
	}
	turn, err := lockFolder(filepath.Dir(r.Dir), unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer turn.Close()
	return r.seal(ended, false)
}
