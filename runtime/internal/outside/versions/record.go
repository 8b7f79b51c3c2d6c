package versions

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// Each repository has a record of what sandboxes put into it, one line for each judged run that did.
// Lines are only appended, so runs need no lock, and a line that a kill cut short is written again
// by the launch that judges that run.

// Verdict is what became of a commit that a sandbox made.
type Verdict string

// The verdicts.
const (
	Passed   Verdict = "passed"
	Reported Verdict = "reported"
	// Unanswered marks a commit that no local ref led to, so that nobody has answered for it.
	Unanswered Verdict = "unanswered"
)

// Entry is what one run left in one repository.
type Entry struct {
	Version int                `json:"version"`
	Time    int64              `json:"time"`
	Commits map[string]Verdict `json:"commits,omitempty"`
	// Foreign are the marks of versions that a sandbox made. Accepted takes marks back.
	Foreign  []string `json:"foreign,omitempty"`
	Accepted []string `json:"accepted,omitempty"`
	// Fetched are commits that a launcher found on a server, where no sandbox can put them. That outweighs any verdict.
	Fetched []string `json:"fetched,omitempty"`
	// If the run's commits could not be read, all that Unread leads to and Before does not is in doubt.
	Unread []string `json:"unread,omitempty"`
	Before []string `json:"before,omitempty"`
	// Doubted are further commits of the run's whose changes have no marks.
	Doubted []string `json:"doubted,omitempty"`
	// Unlisted says that the run may have stored commits which are not named here and which no ref led to.
	Unlisted bool `json:"unlisted,omitempty"`
}

// Mark stands for one version of one path in an Entry.
func Mark(name string, v gitread.Version) string {
	return shortHash(name + "\x00" + v.Mode + "\x00" + v.ID)
}

type judged struct {
	verdict Verdict
	time    int64
}

// record is the sum of a repository's entries.
type record struct {
	size    int
	commits map[string]judged
	// foreign has the time at which each mark was made.
	foreign map[string]int64
	doubted []string
	// unread are the entries that have Unread, and fetches those that have Fetched.
	unread, fetches []Entry
	isFetched       map[string]bool
	unlisted        bool
}

// recordPath goes by the identity of the git folder where there is one, so that the record follows a
// project that is moved, and a fresh clone in the same place starts without it.
func (r *Repository) recordPath() string {
	key := r.CommonDir
	if stamp, _ := gitread.StampOf(r.CommonDir); gitread.Birth(r.CommonDir) != 0 {
		key = fmt.Sprint(stamp.Inode, " ", gitread.Birth(r.CommonDir))
	}
	return filepath.Join(r.store.options.Dir, "repositories", shortHash(key)+logSuffix)
}

func readRecord(path string) (*record, error) {
	data, err := os.ReadFile(path)
	if err != nil && !gitrepo.Absent(err) {
		return nil, err
	}
	sum := &record{size: len(data), commits: map[string]judged{}, foreign: map[string]int64{}, isFetched: map[string]bool{}}
	for line := range bytes.Lines(data) {
		var e Entry
		err := pathjson.Unmarshal(line, &e)
		if e.Version > formatVersion {
			return nil, fmt.Errorf("%s has version %d, which a newer paddock wrote; upgrade paddock", path, e.Version)
		}
		if err == nil {
			sum.add(e)
		}
	}
	return sum, nil
}

func (sum *record) add(e Entry) {
	for id, verdict := range e.Commits {
		if _, known := sum.commits[id]; (!known || verdict != Unanswered) && !sum.isFetched[id] {
			sum.commits[id] = judged{verdict, e.Time}
		}
	}
	for _, id := range e.Fetched {
		sum.isFetched[id] = true
		delete(sum.commits, id)
	}
	if len(e.Fetched) > 0 {
		sum.fetches = append(sum.fetches, e)
	}
	for _, mark := range e.Foreign {
		sum.foreign[mark] = cmp.Or(sum.foreign[mark], e.Time)
	}
	for _, mark := range e.Accepted {
		delete(sum.foreign, mark)
	}
	if len(e.Unread) > 0 {
		sum.unread = append(sum.unread, e)
	}
	sum.doubted, sum.unlisted = append(sum.doubted, e.Doubted...), sum.unlisted || e.Unlisted
}

func (sum *record) marks(name string, v gitread.Version) bool { return sum.foreign[Mark(name, v)] != 0 }

// Record adds to the repository's record, durably.
func (r *Repository) Record(e Entry) error {
	if len(e.Commits)+len(e.Foreign)+len(e.Accepted)+len(e.Unread)+len(e.Doubted)+len(e.Fetched) == 0 && !e.Unlisted {
		return nil
	}
	e.Version, e.Time = formatVersion, time.Now().UnixNano()
	line, err := pathjson.Marshal(e)
	if err != nil {
		return err
	}
	path := r.recordPath()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	// The first newline ends a line that was cut short.
	_, err = fmt.Fprintf(file, "\n%s\n", line)
	return errors.Join(err, file.Sync(), file.Close())
}
