// Package versions tells which contents of a protected path are the person's own: those that their
// history, index or work tree had at launch, and those that they have saved since. Nothing that a
// sandbox wrote counts, in this run or an earlier one.
//
// A launch notes only where the refs are. Files and history are read when a question needs them.
package versions

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// MaxBytes is the largest content that can be judged.
const MaxBytes = 16 << 20

// Mode is the kind of a path's content, as git records it.
type Mode string

// The modes.
const (
	Absent     Mode = ""
	File       Mode = gitread.ModeFile
	Executable Mode = gitread.ModeExecutable
	Link       Mode = gitread.ModeLink
)

// Content is what a path holds, or would. For a Link, Data is the target.
type Content struct {
	Mode Mode
	Data []byte
}

func (c Content) file(long bool) gitread.File {
	if c.Mode == Absent {
		return gitread.File{}
	}
	return gitread.FileOf(string(c.Mode), c.Data, long)
}

// Options are what a Store needs outside the project.
type Options struct {
	// Dir is shared by all projects, and ProjectDir is this project's. No sandbox can write either.
	Dir, ProjectDir string
	// Env is the host's environment, for its PATH.
	Env []string
	// Journal is the folder in which this run's changes are recorded, or "".
	Journal string
	// LivePlan, if set, gives the plan as the person's answers have widened it.
	LivePlan func() *policy.Plan
	// Landing, if set, is told of each content that Landed is, with its mode as stat gives it.
	Landing func(path string, mode uint32, data []byte)
}

// Store answers for one run. It is safe for concurrent use.
type Store struct {
	options Options
	start   *start
	plan    *policy.Plan

	mu           sync.Mutex
	log          *os.File // start, then each sighting
	repositories []*Repository
	// nested are the repositories found since, by registration.
	nested map[string]*Repository
	paths  map[string]*timeline
	// contents has small versions by id, to merge with those that no object holds.
	contents     map[string][]byte
	contentBytes int
	journals     map[string]*Writes
	// unguarded is set once the command may have changed protected files unseen.
	unguarded bool
	closed    bool
}

// Open is called before the command starts. repo may be nil. Until Done, a later launch finds the run with Abandoned.
func Open(plan *policy.Plan, repo *gitrepo.Repo, options Options) (*Store, error) {
	begun := &start{Version: formatVersion, Time: gitread.Now(), Exact: time.Now().UnixNano(), Journal: options.Journal, ProjectDir: options.ProjectDir, Plan: plan, HadGit: gitread.Exists(plan.Project + "/.git")}
	if repo != nil {
		for _, c := range repo.Checkouts {
			snapshot, err := gitread.TakeSnapshot(c, options.ProjectDir)
			if err != nil {
				begun.close()
				return nil, fmt.Errorf("cannot read the repository: %w", err)
			}
			begun.Snapshots = append(begun.Snapshots, snapshot)
		}
	}
	s := newStore(begun, options)
	if err := s.createLog(); err != nil {
		s.Close()
		return nil, fmt.Errorf("cannot record the start of the run: %w", err)
	}
	return s, nil
}

func newStore(begun *start, options Options) *Store {
	s := &Store{options: options, start: begun, plan: begun.Plan, nested: map[string]*Repository{}, journals: map[string]*Writes{}, paths: map[string]*timeline{}, contents: map[string][]byte{}}
	byCommonDir := map[string]*Repository{}
	for _, snapshot := range begun.Snapshots {
		r := byCommonDir[snapshot.CommonDir]
		if r == nil {
			r = &Repository{store: s, Checkout: snapshot.Checkout}
			byCommonDir[snapshot.CommonDir], s.repositories = r, append(s.repositories, r)
		}
		r.Snapshots = append(r.Snapshots, snapshot)
	}
	return s
}

// Plan is the run's plan, as wide as it is now.
func (s *Store) Plan() *policy.Plan {
	if s.options.LivePlan != nil {
		return s.options.LivePlan()
	}
	return s.plan
}

// Started is the time of the launch, on the clock of gitread.Now.
func (s *Store) Started() int64 { return s.start.Time }

// Journal is the folder of the run's journal, or "".
func (s *Store) Journal() string { return s.start.Journal }

// HadGit reports whether the project had a `.git` at launch.
func (s *Store) HadGit() bool { return s.start.HadGit }

// Repositories are those known at launch, the project's own first.
func (s *Store) Repositories() []*Repository { return s.repositories }

// Writes returns what the run wrote, or nil if that is not known. It is for a run that has ended.
func (s *Store) Writes() *Writes {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writesOf(s.start)
}

func (s *Store) writesOf(run *start) *Writes {
	if run.Journal == "" || !run.Plan.Host.Broker {
		return nil
	}
	if s.journals[run.Journal] == nil {
		var gitDirs []string
		for _, r := range s.repositories {
			gitDirs = append(gitDirs, r.CommonDir)
		}
		s.journals[run.Journal] = newWrites(run.Time, gitDirs)
	}
	// A journal without a log is that of a run which has changed nothing, unless it has been removed.
	if w := s.journals[run.Journal]; w.read(run.Journal) == nil && gitread.Exists(run.Journal) {
		return w
	}
	return nil
}

// Close releases the Store. Unless Done was called, the run is left for a later launch to judge.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.closed = true
	for _, r := range s.repositories {
		r.close()
	}
	for _, r := range s.nested {
		r.close()
	}
	s.start.close()
	if s.log != nil {
		s.log.Close()
	}
}

var errClosed = errors.New("the run has ended")

// Has reports whether content is a version of the person's for an absolute path. That includes a
// clean merge of their changes, and in another work tree or clone, their versions of the same file.
// It is also true of what git checks out in a dependency that a run has cloned.
func (s *Store) Has(path string, c Content) (bool, error) {
	if len(c.Data) > MaxBytes {
		return false, fmt.Errorf("it has %d bytes, and content over %d MiB is not judged", len(c.Data), MaxBytes>>20)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return false, errClosed
	}
	wanted := candidate{File: c.file(s.long(path)), data: c.Data}
	if s.look(path).has(wanted) {
		return true, nil
	}
	places, unknownTop := s.placesOf(path)
	for _, p := range places {
		if found, err := p.repository.has(p.name, wanted, path); found || err != nil {
			return found, err
		}
	}
	if unknownTop == "" {
		return false, nil
	}
	return s.inNestedRepository(unknownTop, path, c)
}

// candidate is content that waits to be judged.
type candidate struct {
	gitread.File
	data []byte
}

// converted reports whether all line ends are CRLF. A mixture could be chosen to change what a script means.
func (c candidate) converted() bool {
	return c.UnixID != "" && bytes.Count(c.data, []byte("\r\n")) == bytes.Count(c.data, []byte("\n"))
}

// ids are the blobs from which git could have made the content, without knowing the path's attributes.
func (c candidate) ids() []string {
	ids := []string{c.ID}
	if c.converted() {
		ids = append(ids, c.UnixID)
	}
	if c.PointerID != "" {
		ids = append(ids, c.PointerID)
	}
	return ids
}

// place is a path in a repository's terms.
type place struct {
	repository *Repository
	name       string
}

// placesOf says whose versions count for a path. unknownTop is the top of its work tree, if that was not known at launch.
func (s *Store) placesOf(path string) (places []place, unknownTop string) {
	for dir := filepath.Dir(path); dir != "/" && filepath.Base(dir) != ".git"; dir = filepath.Dir(dir) {
		for _, r := range s.repositories {
			if r.Root != "" && r.worksIn(dir) {
				return append(places, place{r, path[len(dir)+1:]}), unknownTop
			}
		}
		if unknownTop != "" || !gitread.Exists(dir+"/.git") || s.plan.Anchors(dir) && dir != s.plan.Project || s.protected(dir) {
			continue
		}
		unknownTop = dir
		// Only under a name that is protected from the top. Otherwise a `.git` in .github would make
		// any file of theirs called workflows/x.yml a workflow.
		for _, r := range s.repositories {
			if name := path[len(dir)+1:]; r.Root != "" && s.protected(filepath.Join(r.Root, name)) {
				places = append(places, place{r, name})
			}
		}
	}
	return places, unknownTop
}

// long reports whether a path's repository names objects by SHA-256.
func (s *Store) long(path string) bool {
	if places, _ := s.placesOf(path); len(places) > 0 {
		return places[len(places)-1].repository.SHA256
	}
	return false
}

func (s *Store) protected(path string) bool { return gitread.Protected(s.Plan(), path) }

func (s *Store) writable(path string) bool { return gitread.Writable(s.Plan(), path) }
