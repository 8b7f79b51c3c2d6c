package history

import (
	"slices"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
)

// Touch is one change to a file, as it happens.
type Touch struct {
	Time time.Time
	// Verb is "created", "changed", "removed" or "moved", and Path is where the file is now.
	Verb, Path string
}

// Follower reads a live run's journal as it grows.
type Follower struct {
	reader *journal.Reader
	next   int64
}

// Follow starts at the run's beginning. The caller closes the result.
func (r *Run) Follow() *Follower { return &Follower{reader: journal.NewReader(r.Dir)} }

// Close lets go of the journal.
func (f *Follower) Close() { f.reader.Close() }

// Latest returns the last changes since the call before, oldest first, and each path once.
// git's own files are left out.
func (f *Follower) Latest(most int) (touches []Touch, err error) {
	f.next, err = f.reader.Scan(f.next, func(r *journal.Record) error {
		touch := Touch{Time: time.Unix(0, r.Time).UTC(), Verb: "changed", Path: r.Path}
		switch {
		case !r.Kind.Changes() || r.Kind == journal.Attr || strings.Contains(r.Path+"/", "/.git/"):
			return nil
		case r.Kind == journal.Remove:
			touch.Verb = "removed"
		case r.File.Exists():
		case r.Kind == journal.Move:
			touch.Verb = "moved"
		default:
			touch.Verb = "created"
		}
		touches = append(slices.DeleteFunc(touches, func(t Touch) bool { return t.Path == r.Path || t.Path == r.From }), touch)
		touches = touches[max(0, len(touches)-most):]
		return nil
	})
	return touches, err
}
