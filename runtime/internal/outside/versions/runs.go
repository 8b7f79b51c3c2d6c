package versions

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// A run that has not been judged has a log in the folder "open", on which its launcher holds a lock.
// The log's first line is a start, and each further line a Sighting.

const (
	formatVersion = 1
	logSuffix     = ".jsonl"
)

// start is all that is needed to judge a run, also after its launcher is gone.
type start struct {
	Version int `json:"version"`
	// Time is on the coarse clock that stamps files. Exact orders the launch among other runs and their verdicts.
	Time       int64               `json:"time"`
	Exact      int64               `json:"exact"`
	Journal    string              `json:"journal,omitempty"`
	ProjectDir string              `json:"project_dir"`
	HadGit     bool                `json:"had_git"`
	Snapshots  []*gitread.Snapshot `json:"snapshots"`
	Plan       *policy.Plan        `json:"plan"`
}

func (b *start) close() {
	for _, snapshot := range b.Snapshots {
		snapshot.Close()
	}
}

func (o Options) openDir() string { return filepath.Join(o.Dir, "open") }

func shortHash(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

func (s *Store) createLog() (err error) {
	dir := s.options.openDir()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// A launch that finds the file before it is locked takes it for abandoned and empty, and removes it.
	for linked := false; !linked; {
		if s.log, err = os.CreateTemp(dir, shortHash(s.plan.Project)+"-*"+logSuffix); err != nil {
			return err
		}
		if err := unix.Flock(int(s.log.Fd()), unix.LOCK_EX); err != nil {
			return err
		}
		if linked = gitread.Exists(s.log.Name()); !linked {
			s.log.Close()
		}
	}
	for i, snapshot := range s.start.Snapshots {
		err = errors.Join(err, snapshot.Persist(fmt.Sprintf("%s.refs%d", s.log.Name(), i)))
	}
	if err == nil {
		err = writeLine(s.log, s.start)
	}
	if err != nil {
		s.removeLog()
	}
	return err
}

func writeLine[T any](file *os.File, value T) error {
	line, err := pathjson.Marshal(value)
	if err == nil {
		_, err = file.Write(append(line, '\n'))
	}
	return err
}

// appendToLog ignores failure: a sighting that is lost can only make a later judgement stricter.
func (s *Store) appendToLog(sighting Sighting) {
	sighting.File.Convertible = nil
	_ = writeLine(s.log, sighting)
}

// Done says that the verdict has been given, or that the command never started.
func (s *Store) Done() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.removeLog()
	}
}

// scratch is the folder for the run's own repositories. It goes with the log, so that a kill leaves nothing for long.
func (s *Store) scratch() string { return s.log.Name() + ".git" }

func (s *Store) removeLog() {
	_ = os.RemoveAll(s.scratch())
	_ = os.Remove(s.log.Name())
	for _, snapshot := range s.start.Snapshots {
		if snapshot.RefCache != "" {
			_ = os.Remove(filepath.Join(s.options.openDir(), snapshot.RefCache))
		}
	}
}

// readStart returns nil if the launcher did not get as far as writing it, and so started no command.
func readStart(path string, lines *bufio.Reader) (*start, error) {
	line, err := lines.ReadBytes('\n')
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	var begun start
	if err == nil {
		err = pathjson.Unmarshal(line, &begun)
	}
	switch {
	case begun.Version > formatVersion:
		return nil, fmt.Errorf("%s has version %d, which a newer paddock wrote; upgrade paddock", path, begun.Version)
	case err == nil && begun.Plan == nil:
		err = errors.New("it has no plan")
	}
	for _, snapshot := range begun.Snapshots {
		if err == nil {
			err = snapshot.Restore(filepath.Dir(path))
		}
	}
	if err != nil {
		begun.close()
		return nil, fmt.Errorf("the record of an unjudged run cannot be read: %w.\n  Check the project with `paddock gate`, then remove %s", err, path)
	}
	return &begun, nil
}

// resume makes a Store from a log, which it closes on failure. It returns nil for an empty log.
func resume(log *os.File, options Options) (*Store, error) {
	lines := bufio.NewReader(log)
	begun, err := readStart(log.Name(), lines)
	if begun == nil {
		log.Close()
		return nil, err
	}
	options.ProjectDir = begun.ProjectDir
	s := newStore(begun, options)
	s.log, s.unguarded = log, !begun.Plan.Host.Broker
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return s, nil
		}
		var sighting Sighting
		if pathjson.Unmarshal(line, &sighting) == nil {
			s.timelineOf(sighting.Path).add(sighting)
		}
	}
}

// Abandoned returns a run in the project or above it whose launcher ended before it gave a verdict,
// or nil if there is none. No other launch gets the same run while the Store is open.
func Abandoned(project string, options Options) (*Store, error) {
	// A run in a folder above may have made this one a project.
	projects := map[string]bool{}
	for dir := project; dir != "/"; dir = filepath.Dir(dir) {
		projects[shortHash(dir)] = true
	}
	for _, path := range openLogs(options) {
		if hash, _, _ := strings.Cut(filepath.Base(path), "-"); !projects[hash] {
			continue
		}
		log, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
		if err != nil {
			continue
		}
		if unix.Flock(int(log.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil || !gitread.Exists(path) {
			log.Close()
			continue
		}
		if info, err := log.Stat(); err == nil && info.Size() == 0 {
			// Removed under the lock, which createLog relies on.
			_ = os.Remove(path)
		}
		if s, err := resume(log, options); s != nil || err != nil {
			return s, err
		}
		_ = os.Remove(path)
	}
	return nil, nil
}

func openLogs(options Options) (paths []string) {
	entries, _, _ := gitrepo.List(options.openDir(), gitread.MaxTopEntries)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), logSuffix) {
			paths = append(paths, filepath.Join(options.openDir(), entry.Name()))
		}
	}
	return paths
}

// otherRuns are the unjudged runs of any project, live or not. The caller closes them.
func (s *Store) otherRuns() (runs []*start) {
	for _, path := range openLogs(s.options) {
		if path == s.log.Name() {
			continue
		}
		if log, err := os.Open(path); err == nil {
			// One that cannot be read refuses the launches of its own project.
			if begun, _ := readStart(path, bufio.NewReader(log)); begun != nil {
				runs = append(runs, begun)
			}
			log.Close()
		}
	}
	return runs
}
