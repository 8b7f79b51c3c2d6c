package gitread

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

const (
	// MaxTopEntries bounds the listing of a git folder, and of its worktrees.
	MaxTopEntries = 4096
	maxHeadBytes  = 64 << 10
)

// Plans are the files in which git keeps commands to run when an operation continues.
var Plans = [...]string{"rebase-merge/git-rebase-todo", "rebase-merge/strategy", "sequencer/todo", "sequencer/opts"}

// Snapshot is one git folder at a launch. Taking it costs the same for any size of work tree or history.
// Its exported fields are what Persist makes ready to be stored.
type Snapshot struct {
	gitrepo.Checkout `json:"checkout"`
	// Stamps holds the files and folders whose change calls for a closer look, absent ones too.
	Stamps map[string]Stamp `json:"stamps"`
	// Links are the names at the top of the folder that were symbolic links.
	Links map[string]bool `json:"links,omitempty"`
	// SharedIndexes are the names of the files that a split index builds on.
	SharedIndexes []string `json:"shared_indexes,omitempty"`
	// RefFiles holds the refs. With RefCache, the name of a file that has the rest, it holds only HEAD's.
	RefFiles RefFiles `json:"ref_files"`
	RefCache string   `json:"ref_cache,omitempty"`

	refs  *refStore
	index *heldIndex
}

// TakeSnapshot keeps a copy of the refs below cacheDir if they are many. The caller closes the Snapshot.
func TakeSnapshot(c gitrepo.Checkout, cacheDir string) (*Snapshot, error) {
	if err := CheckRefStorage(c); err != nil {
		return nil, err
	}
	s := &Snapshot{Checkout: c, Stamps: map[string]Stamp{}, Links: map[string]bool{}}
	watch := func(name string) { s.Stamps[name], _ = StampOf(c.GitDir + "/" + name) }
	for _, name := range []string{".", "index", "worktrees", "info/grafts", "logs", "logs/refs", "logs/refs/heads"} {
		watch(name)
	}
	entries, _, err := gitrepo.List(c.GitDir, MaxTopEntries)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := entry.Name()
		if entry.Type() == fs.ModeSymlink {
			s.Links[name] = true
		}
		if strings.HasPrefix(name, "sharedindex.") {
			s.SharedIndexes = append(s.SharedIndexes, name)
			watch(name)
		}
		for _, plan := range Plans {
			if strings.HasPrefix(plan, name+"/") {
				watch(plan)
			}
		}
	}
	if s.refs, err = captureRefs(c.GitDir, cacheDir); err != nil {
		return nil, err
	}
	s.index, _ = holdIndex(c.GitDir+"/index", c.SHA256)
	return s, nil
}

// Persist fills RefFiles. A cache of refs is not copied: it gets link as a second name.
func (s *Snapshot) Persist(link string) (err error) {
	if s.refs.cachePath != "" && os.Link(s.refs.cachePath, link) == nil {
		s.RefFiles, s.RefCache = s.refs.heads, filepath.Base(link)
		return nil
	}
	s.RefFiles, err = s.refs.load()
	return err
}

// Restore readies a Snapshot that was stored in dir. It no longer has the index.
func (s *Snapshot) Restore(dir string) (err error) {
	s.refs = &refStore{gitDir: s.GitDir, heads: s.RefFiles}
	if s.RefCache == "" {
		s.refs.files = RefFiles{}
	} else {
		s.refs.cached, _, err = gitrepo.OpenRegular(filepath.Join(dir, filepath.Base(s.RefCache)))
	}
	return err
}

// Close lets go of the index and the cache.
func (s *Snapshot) Close() {
	if s.index != nil {
		s.index.file.Close()
	}
	s.refs.close()
}

// Refs returns the refs as they were.
func (s *Snapshot) Refs(g *Git) (Refs, error) {
	files, err := s.refs.load()
	if err != nil {
		return nil, err
	}
	return g.decodeRefs(files)
}

// Index lists the index as it was. It fails if that has been overwritten in place.
func (s *Snapshot) Index(g *Git, matters PathFilter) (Listing, error) {
	copied := g.Dir + "/index-before"
	if err := s.copyIndex(copied); err != nil {
		return Listing{}, err
	}
	return g.ListIndex(copied, matters)
}

// Touched takes a key of Stamps.
func (s *Snapshot) Touched(name string) bool {
	now, _ := StampOf(s.GitDir + "/" + name)
	return now != s.Stamps[name]
}

// IndexTouched reports whether the index, or one that it builds on, has been written.
func (s *Snapshot) IndexTouched() bool {
	for name := range s.Stamps {
		if (name == "index" || strings.HasPrefix(name, "sharedindex.")) && s.Touched(name) {
			return true
		}
	}
	return false
}

// Changed reports whether HEAD, the index or a ref may differ. since is the time of the snapshot.
func (s *Snapshot) Changed(since int64) bool {
	for name := range s.Stamps {
		if s.Touched(name) {
			return true
		}
	}
	if !maps.EqualFunc(s.refs.heads, readHeads(s.GitDir), bytes.Equal) || s.refs.changed() {
		return true
	}
	// With too many refs to look at each, one that was overwritten in place
	// still gives itself away by the objects that it needs.
	return s.refs.cached != nil && objectsAdded(s.CommonDir+"/objects", since)
}

func objectsAdded(objects string, since int64) bool {
	for i := range 256 {
		if ChangedSince(fmt.Sprintf("%s/%02x", objects, i), since) {
			return true
		}
	}
	return ChangedSince(objects+"/pack", since)
}

// Head returns what a git folder's HEAD file holds, as a value of Refs.
func Head(gitDir string) string { return parseRefs(readHeads(gitDir))["HEAD"] }
