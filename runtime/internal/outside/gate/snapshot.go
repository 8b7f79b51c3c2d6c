package gate

import (
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

const (
	maxTopEntries = 4096
	maxHeadBytes  = 64 << 10
)

// stamp changes whenever a file does. No process can set a file's ctime.
type stamp struct {
	Inode   uint64 `json:"inode"`
	Size    int64  `json:"size"`
	Changed int64  `json:"changed"`
	Mode    uint32 `json:"mode"`
}

func stampOf(path string) (stamp, bool) {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return stamp{}, false
	}
	return stamp{Inode: stat.Ino, Size: stat.Size, Changed: stat.Ctim.Nano(), Mode: stat.Mode}, true
}

func (s stamp) is(kind uint32) bool { return s.Mode&unix.S_IFMT == kind }

func changedSince(path string, since unix.Timespec) bool {
	s, ok := stampOf(path)
	return ok && s.Changed >= since.Nano()
}

// snapshot is one git folder before the run.
type snapshot struct {
	gitrepo.Checkout
	// stamps holds the files and folders whose change calls for an audit, absent ones too.
	stamps map[string]stamp
	// links are the names at the top of the folder that were symbolic links.
	links map[string]bool
	refs  *refStore
	index *heldIndex
	// sharedIndexes are the names of the files that a split index builds on.
	sharedIndexes []string
}

// plans are the files in which git keeps commands to run when an operation continues.
var plans = [...]string{"rebase-merge/git-rebase-todo", "rebase-merge/strategy", "sequencer/todo", "sequencer/opts"}

func takeSnapshot(c gitrepo.Checkout, stateDir string) (*snapshot, error) {
	if err := checkRefStorage(c); err != nil {
		return nil, err
	}
	s := &snapshot{Checkout: c, stamps: map[string]stamp{}, links: map[string]bool{}}
	watch := func(name string) { s.stamps[name], _ = stampOf(c.GitDir + "/" + name) }
	for _, name := range []string{".", "index", "worktrees", "info/grafts", "logs", "logs/refs", "logs/refs/heads"} {
		watch(name)
	}
	entries, _, err := gitrepo.List(c.GitDir, maxTopEntries)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := entry.Name()
		if entry.Type() == fs.ModeSymlink {
			s.links[name] = true
		}
		if strings.HasPrefix(name, "sharedindex.") {
			s.sharedIndexes = append(s.sharedIndexes, name)
			watch(name)
		}
		for _, plan := range plans {
			if strings.HasPrefix(plan, name+"/") {
				watch(plan)
			}
		}
	}
	if s.refs, err = captureRefs(c.GitDir, stateDir); err != nil {
		return nil, err
	}
	s.index, _ = holdIndex(c.GitDir+"/index", c.SHA256)
	return s, nil
}

func (s *snapshot) close() {
	if s.index != nil {
		s.index.file.Close()
	}
	s.refs.close()
}

func (s *snapshot) touched(name string) bool {
	now, _ := stampOf(s.GitDir + "/" + name)
	return now != s.stamps[name]
}

func (s *snapshot) indexTouched() bool {
	for name := range s.stamps {
		if (name == "index" || strings.HasPrefix(name, "sharedindex.")) && s.touched(name) {
			return true
		}
	}
	return false
}

func (s *snapshot) changed(since unix.Timespec) bool {
	for name := range s.stamps {
		if s.touched(name) {
			return true
		}
	}
	if s.refs.changed() {
		return true
	}
	// With too many refs to look at each, one that was overwritten in place
	// still gives itself away by the objects that it needs.
	return s.refs.cached != nil && objectsAdded(s.CommonDir+"/objects", since)
}
