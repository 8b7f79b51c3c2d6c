package history

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
)

// Put records that something is about to be put under a name, in place of whatever is there, and then does it.
type Put func(entry journal.Entry, do func() error) error

// Amend adds to a run's journal what the person does on its behalf, such as applying its proposal,
// so that this is shown and taken back with the rest. A run that has no journal records nothing.
func Amend(ctx context.Context, runs, name string, work func(Put) error) error {
	r, err := Find(runs, name)
	if name == "" || errors.Is(err, ErrNoRun) || err == nil && r.Keeps == Nothing {
		return work(func(_ journal.Entry, do func() error) error { return do() })
	}
	if err != nil {
		return err
	}
	turn, err := lockFolder(filepath.Dir(r.Dir), unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer turn.Close()
	h, err := r.hold(ctx)
	defer h.release()
	if errors.Is(err, errEnded) {
		err = r.seal(r.lastWrite().Add(killSlack), false)
	}
	if err != nil {
		return err
	}
	w, dir, err := r.writer(false)
	if err != nil {
		return err
	}
	defer dir.Close()
	defer w.Close()
	err = work(func(entry journal.Entry, do func() error) error {
		change := &journal.Change{Kind: journal.Create, Entry: entry, Replaces: true}
		err := w.Begin(change)
		if err == nil {
			err = do()
			w.Finish(change, err)
		}
		return err
	})
	if h == nil {
		err = cmp.Or(err, w.End(0))
	}
	return err
}
