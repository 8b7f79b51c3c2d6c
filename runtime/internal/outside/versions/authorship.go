package versions

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// Authorship tells who put objects into one repository during one run.
type Authorship struct {
	git     *gitread.Git
	objects string
	started int64
	writes  *Writes
	// written and others are the objects that the run stored, and those in packs that others stored meanwhile.
	written, loose, others map[string]bool
	// blind is set if the run stored objects that can no longer be named.
	blind bool
}

// Authorship lists what the run stored in the repository.
func (r *Repository) Authorship(writes *Writes) *Authorship {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	// Without git, no pack can be listed, and that makes the Authorship blind.
	_ = r.openGit()
	return r.authorship(r.store.start.Time, writes)
}

func (r *Repository) authorship(started int64, writes *Writes) *Authorship {
	a := &Authorship{git: r.git, objects: r.CommonDir + "/objects", started: started, writes: writes, loose: map[string]bool{}, written: map[string]bool{}}
	if a.blind = writes == nil || writes.inTree(a.objects+"/pack"); writes == nil || !writes.folders[a.objects] {
		return a
	}
	for path, put := range writes.Paths {
		rest, below := strings.CutPrefix(path, a.objects+"/")
		if !put || !below {
			continue
		}
		switch id := strings.Replace(rest, "/", "", 1); {
		case gitread.IsObjectID(id):
			a.loose[id], a.written[id] = true, true
		case strings.HasPrefix(rest, "pack/") && strings.HasSuffix(rest, ".idx"):
			// Git gives a pack a temporary name first. Any other that is gone may have been packed again by somebody else.
			a.blind = !a.listPack(path, a.written) && !strings.HasPrefix(rest, "pack/.tmp-") || a.blind
		case writes.Trees[path]:
			a.blind = true
		}
	}
	return a
}

func (a *Authorship) listPack(index string, into map[string]bool) bool {
	if a.git == nil {
		return false
	}
	ids, err := a.git.ListPack(index)
	for _, id := range ids {
		into[id] = true
	}
	return err == nil
}

// Commits are those among Written.
func (a *Authorship) Commits() (commits []string, err error) {
	if len(a.written) == 0 {
		return nil, nil
	}
	if a.git == nil {
		return nil, errors.New("git cannot be run")
	}
	out, err := a.git.Run(slices.Sorted(maps.Keys(a.written)), "cat-file", "--buffer", "--batch-check=%(objecttype) %(objectname)")
	for line := range strings.Lines(out) {
		if id, ok := strings.CutPrefix(strings.TrimSpace(line), "commit "); ok {
			commits = append(commits, id)
		}
	}
	return commits, err
}

// Loose are those among Written that the run stored one by one.
func (a *Authorship) Loose() map[string]bool { return a.loose }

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
	return stamp.Is(unix.S_IFREG) && born >= a.started && !a.writes.Put(path)
}
