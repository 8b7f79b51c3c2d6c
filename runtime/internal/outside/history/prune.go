package history

import (
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
)

// The bounds on one project's journals.
const (
	MaxAge   = 30 * 24 * time.Hour
	MaxBytes = 10 << 30
	// maxQuiet bounds the runs that changed nothing, which have only their account.
	maxQuiet = 100
	// maxCharge is the most that one run counts for, so that no run can push the others out on its own.
	maxCharge = journal.HostBudget
)

// Size is the disk space that the run's folder holds. A file that has a name elsewhere too costs none.
func (r *Run) Size() (bytes int64) {
	if r.End != nil && !r.lastWrite().After(r.End.Ended) && r.End.Bytes > 0 {
		return r.End.Bytes
	}
	_ = filepath.WalkDir(r.Dir, func(path string, entry fs.DirEntry, _ error) error {
		var stat unix.Stat_t
		if unix.Lstat(path, &stat) == nil && stat.Nlink == 1 {
			bytes += stat.Blocks * 512
		}
		return nil
	})
	return bytes
}

// Prune removes the oldest runs of a project beyond the bounds. It spares the live ones, the latest,
// the latest that changed anything, and a killed one that no later launch has judged.
func (r *Run) Prune(now time.Time) error {
	// Most runs add next to nothing, and need not pay for a look at the others.
	if r.lastWrite().IsZero() && rand.IntN(16) != 0 {
		return nil
	}
	return prune(filepath.Dir(r.Dir), now, MaxBytes)
}

func prune(runs string, now time.Time, maxBytes int64) error {
	// Not during an undo.
	turn, err := lockFolder(runs, unix.LOCK_SH|unix.LOCK_NB)
	if err != nil {
		return nil //nolint:nilerr // A later run prunes.
	}
	defer turn.Close()
	list, err := List(runs)
	var bytes int64
	quiet, changed, seenOwn := 0, 0, false
	for i, r := range slices.Backward(list) {
		used := r.lastWrite()
		spared := i == len(list)-1 || r.Caller == "" && !seenOwn
		seenOwn = seenOwn || r.Caller == ""
		if !r.Changed() {
			quiet++
		} else {
			changed++
			spared = spared || changed == 1 || r.End == nil && !list[len(list)-1].Started.After(used)
			bytes += min(r.Size(), maxCharge)
		}
		over := r.Changed() && bytes > maxBytes || !r.Changed() && quiet > maxQuiet
		if r.End != nil && r.End.Ended.After(used) {
			used = r.End.Ended
		}
		if old := now.Sub(used) > MaxAge && now.Sub(r.Started) > MaxAge; (old || over) && !spared && !r.Live() && err == nil {
			err = r.Discard()
		}
	}
	return err
}
