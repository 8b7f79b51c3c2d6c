package versions

import (
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// Identity tells a file from every other, whatever its name. Born is 0 where the file system does not say.
type Identity struct {
	Inode uint64
	Born  int64
}

// IdentityOf does not follow a final link.
func IdentityOf(path string) Identity {
	stamp, _ := gitread.StampOf(path)
	return Identity{stamp.Inode, gitread.Birth(path)}
}

// Writes is what one run changed on the host. A nil Writes means that it could have changed anything.
type Writes struct {
	// Paths were made, changed, removed, or moved from or to.
	Paths map[string]bool
	// Trees were moved into place as folders or made as links, so whatever lies below them may be the run's.
	Trees map[string]bool
	// Files are those that the run made or changed, each with the name that it last gave it.
	Files map[Identity]string
}

// wroteFile reports whether the file now at a path is known to be one that the run wrote under another name.
func (w *Writes) wroteFile(path string) bool {
	if w == nil {
		return false
	}
	name, wrote := w.Files[IdentityOf(path)]
	return wrote && name != path
}

// MayHaveWritten reports whether the run could have had a part in what a path holds.
func (w *Writes) MayHaveWritten(path string) bool {
	if w == nil || w.Paths[path] || w.wroteFile(path) {
		return true
	}
	for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
		if w.Trees[dir] {
			return true
		}
	}
	return false
}

// Below lists the paths in a folder that the run changed.
func (w *Writes) Below(dir string) (paths []string) {
	if w != nil {
		for path := range w.Paths {
			if abspath.Within(dir, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// Authorship tells who put objects into one repository during one run.
type Authorship struct {
	git     *gitread.Git
	objects string
	started int64
	writes  *Writes
	// written and others are the objects that the run stored, and those in packs that others stored meanwhile.
	written, others map[string]bool
	// blind is set if the run stored objects that can no longer be named.
	blind bool
}

// Authorship lists what the run stored in the repository.
func (r *Repository) Authorship(writes *Writes) *Authorship {
	return r.authorship(r.store.start.Time, writes)
}

func (r *Repository) authorship(started int64, writes *Writes) *Authorship {
	a := &Authorship{git: r.git, objects: r.CommonDir + "/objects", started: started, writes: writes, written: map[string]bool{}}
	a.blind = writes.MayHaveWritten(a.objects + "/pack/*")
	for _, path := range writes.Below(a.objects) {
		folder, name := filepath.Split(path[len(a.objects):])
		switch id := strings.Trim(folder, "/") + name; {
		case gitread.IsObjectID(id):
			a.written[id] = true
		case folder == "/pack/" && strings.HasSuffix(name, ".idx") && !strings.HasPrefix(name, ".tmp-"):
			a.blind = !a.listPack(path, a.written) && gitread.Birth(path) == 0 && writes.made(path) || a.blind
		case writes.Trees[path]:
			a.blind = true
		}
	}
	return a
}

// made reports whether the run put a file of its own at a path, rather than removing or touching one.
func (w *Writes) made(path string) bool {
	for _, name := range w.Files {
		if name == path {
			return true
		}
	}
	return false
}

func (a *Authorship) listPack(index string, into map[string]bool) bool {
	ids, err := a.git.ListPack(index)
	for _, id := range ids {
		into[id] = true
	}
	return err == nil
}

// Written are the objects that the run is known to have stored.
func (a *Authorship) Written() map[string]bool { return a.written }

// Blind reports whether the run may have stored objects that Written lacks.
func (a *Authorship) Blind() bool { return a.blind }

// ByAnother reports whether an object was stored during the run, and not by it.
func (a *Authorship) ByAnother(id string) bool {
	if a.blind || a.written[id] {
		return false
	}
	if loose := fmt.Sprintf("%s/%s/%s", a.objects, id[:2], id[2:]); a.anothers(loose) {
		return true
	}
	if a.others == nil {
		a.others = map[string]bool{}
		entries, _, _ := gitrepo.List(a.objects+"/pack", gitread.MaxTopEntries)
		for _, entry := range entries {
			if path := a.objects + "/pack/" + entry.Name(); strings.HasSuffix(path, ".idx") && a.anothers(path) {
				a.listPack(path, a.others)
			}
		}
	}
	return a.others[id]
}

func (a *Authorship) anothers(path string) bool {
	stamp, _ := gitread.StampOf(path)
	born := gitread.Birth(path)
	if born == 0 {
		born = stamp.Changed
	}
	return stamp.Is(unix.S_IFREG) && born >= a.started && !a.writes.MayHaveWritten(path)
}
