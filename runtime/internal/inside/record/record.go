// Package record writes each change to the host's files into the run's journal, before the broker makes it.
package record

import (
	"sync"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/inside/broker"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
)

// Writer is a journal's writer, or in a container what stands in for it.
type Writer interface {
	Begin(*journal.Change) error
	Finish(*journal.Change, error)
	End(journal.Flags) error
}

// Recorder is the journal's part of the broker's observer. A nil Recorder records nothing.
type Recorder struct {
	writer Writer

	mutex    sync.Mutex
	underWay map[*broker.Change]*journal.Change
}

// New begins recording.
func New(writer Writer) *Recorder {
	return &Recorder{writer: writer, underWay: map[*broker.Change]*journal.Change{}}
}

// Before fails a change that cannot be recorded.
func (r *Recorder) Before(c *broker.Change) error {
	if r == nil {
		return nil
	}
	change, err := translate(c)
	if change == nil {
		return err
	}
	if err := r.writer.Begin(change); err != nil {
		return err
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.underWay[c] = change
	return nil
}

// After follows each Before that returned nil.
func (r *Recorder) After(c *broker.Change, outcome error) {
	if r == nil {
		return
	}
	r.mutex.Lock()
	change := r.underWay[c]
	delete(r.underWay, c)
	r.mutex.Unlock()
	if change != nil {
		r.writer.Finish(change, outcome)
	}
}

// Close ends the journal. If that fails, the launcher finds it unfinished and does so itself.
func (r *Recorder) Close() {
	if r != nil {
		_ = r.writer.End(0)
	}
}

// translate returns nil for a change that touches nothing of the host's.
func translate(c *broker.Change) (*journal.Change, error) {
	private, from := c.Entry.Private(), c.From
	change := &journal.Change{Kind: kindOf(c.Op), Opens: c.Opens}
	if from != nil && from.Private() != private {
		// The private folders are written without the broker, so no file may have a name on both sides.
		// With namespaces they are different mounts, and the kernel gives the same answer.
		if _, source, err := from.File(); err != nil || private || c.Op != broker.Rename || source.Nlink > 1 || source.Mode&unix.S_IFMT == unix.S_IFDIR {
			return nil, unix.EXDEV
		}
		from, change.Replaces = nil, true
	}
	if private {
		return nil, nil
	}
	var err error
	if from != nil {
		change.From, err = entryOf(from)
	} else if c.Op == broker.Link || c.Op == broker.Rename {
		change.Kind = journal.Create
	}
	if err == nil {
		change.Entry, err = entryOf(c.Entry)
	}
	if err != nil {
		return nil, err
	}
	return change, nil
}

func kindOf(op broker.Op) journal.Kind {
	return [...]journal.Kind{
		broker.Create: journal.Create, broker.Link: journal.Link, broker.Write: journal.Write, broker.SetMetadata: journal.Attr,
		broker.Remove: journal.Remove, broker.Rename: journal.Move, broker.Exchange: journal.Exchange,
	}[op]
}

func entryOf(e *broker.Entry) (journal.Entry, error) {
	folder, err := e.Folder()
	if err != nil {
		return journal.Entry{}, err
	}
	return journal.Entry{Folder: folder, Name: e.Name, Path: e.Path, FolderID: journal.IDOf(e.FolderStat())}, nil
}
