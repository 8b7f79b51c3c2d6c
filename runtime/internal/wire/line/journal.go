package line

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/volume"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
)

// Journal stands in for a journal's writer in a container. The steward does the writing, so no
// folder of the host's has to enter the container, and what is kept can be linked and not copied.
type Journal struct {
	line *os.File

	mutex    sync.Mutex
	underWay map[*journal.Change]*Call
}

// NewJournal takes over the line.
func NewJournal(line *os.File) *Journal {
	return &Journal{line: line, underWay: map[*journal.Change]*Call{}}
}

// Begin returns once the change is recorded.
func (j *Journal) Begin(c *journal.Change) error {
	folders := []int{c.Entry.Folder}
	if c.From.Path != "" {
		folders = append(folders, c.From.Folder)
	}
	call, err := Dial(j.line, Record, folders...)
	if err != nil {
		return unix.EIO
	}
	if err := exchange(call, c); err != nil {
		call.Close()
		return err
	}
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.underWay[c] = call
	return nil
}

// Finish returns once the steward has seen what the change left, so that the next change cannot come between.
func (j *Journal) Finish(c *journal.Change, outcome error) {
	j.mutex.Lock()
	call := j.underWay[c]
	delete(j.underWay, c)
	j.mutex.Unlock()
	defer call.Close()
	_ = exchange(call, errnoOf(outcome))
}

// End does nothing: the steward ends the journal, also for a container that is killed.
func (*Journal) End(journal.Flags) error { return nil }

func exchange[T any](call *Call, value T) error {
	if Send(call, value) != nil {
		return unix.EIO
	}
	errno, err := Receive[unix.Errno](call)
	if err != nil {
		return unix.EIO
	}
	return errorOf(errno)
}

func errnoOf(err error) unix.Errno {
	errno, ok := errors.AsType[unix.Errno](err)
	if err != nil && !ok {
		return unix.EIO
	}
	return errno
}

func errorOf(errno unix.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}

// ServeRecord is the steward's side of one change.
func ServeRecord(call *Call, writer *journal.Writer, volumes volume.Map) {
	change, err := Receive[journal.Change](call)
	if err != nil {
		return
	}
	recorded, err := place(&change, call.Files, volumes)
	if recorded {
		err = writer.Begin(&change)
	}
	_ = Send(call, errnoOf(err))
	if err != nil {
		return
	}
	// If the container dies here, the record stands: the change may have been made.
	outcome, _ := Receive[unix.Errno](call)
	if recorded {
		writer.Finish(&change, errorOf(outcome))
	}
	_ = Send(call, unix.Errno(0))
}

// place puts a change in the host's terms. It reports false for one that touches nothing of the host's.
func place(c *journal.Change, folders []*os.File, volumes volume.Map) (onHost bool, err error) {
	entries := []*journal.Entry{&c.Entry}
	if c.From.Path != "" {
		entries = append(entries, &c.From)
	}
	if len(folders) != len(entries) {
		return false, unix.EMFILE
	}
	for i, entry := range entries {
		var inVolume bool
		entry.Folder = wire.Descriptor(folders[i])
		if entry.Path, inVolume = volumes.ToHost(entry.Path); i > 0 && inVolume != onHost {
			return false, unix.EXDEV
		}
		onHost = inVolume
	}
	return onHost, nil
}
