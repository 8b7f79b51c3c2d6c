package versions

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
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
	// Paths were changed in any way. Those that are true were given content: made, written, linked or moved to.
	Paths map[string]bool
	// Trees were moved into place as folders or made as links, so whatever lies below them may be the run's.
	Trees map[string]bool
	// Files are those that the run made, changed or moved, each with the name that it last gave it.
	Files map[Identity]string
	// Aliased says that the run wrote a file which has further names, so that one of those may have been replaced since.
	Aliased bool

	// Holders are the folders of the files that Files has no room for.
	Holders map[string]bool
	more    overflow
	gitDirs []string

	// folders are those above Paths.
	folders map[string]bool
	// replaced has the files that the run found at the name of an index.
	replaced map[string][]Identity
	// created has the paths of the records whose files the journal has not identified yet.
	created map[int64]string
	started int64
	next    int64
}

func newWrites(started int64, gitDirs []string) *Writes {
	return &Writes{
		Paths: map[string]bool{}, Trees: map[string]bool{}, Files: map[Identity]string{}, Holders: map[string]bool{}, gitDirs: gitDirs,
		folders: map[string]bool{}, replaced: map[string][]Identity{}, created: map[int64]string{}, started: started,
	}
}

// read adds what a journal has gained since the last call.
func (w *Writes) read(dir string) (err error) {
	reader := journal.NewReader(dir)
	defer reader.Close()
	w.next, err = reader.Scan(w.next, func(r *journal.Record) error {
		if !r.Has(journal.ByPerson) {
			w.add(r)
		}
		return nil
	})
	return err
}

func identityIn(s journal.State) Identity { return Identity{s.Inode, s.Born} }

func (w *Writes) add(r *journal.Record) {
	if path, waits := w.created[r.Ref]; r.Kind == journal.Left && waits && r.File.Exists() {
		delete(w.created, r.Ref)
		// A later record may have moved it already.
		if _, moved := w.Files[identityIn(r.File)]; !moved || r.File.Born == 0 {
			w.name(r.File, path)
		}
	}
	if !r.Kind.Changes() {
		return
	}
	w.touch(r.Path, r.Kind != journal.Attr && r.Kind != journal.Remove)
	if r.From != "" && r.Kind != journal.Link {
		w.touch(r.From, r.Kind == journal.Exchange)
	}
	if r.File.Exists() && strings.HasSuffix(r.Path, "/index") {
		w.replaced[r.Path] = append(w.replaced[r.Path], identityIn(r.File))
	}
	w.Aliased = w.Aliased || r.Kind == journal.Write && r.File.Links > 1
	switch r.Kind {
	case journal.Create:
		w.created[r.At] = r.Path
	case journal.Write, journal.Attr:
		w.name(r.File, r.Path)
	case journal.Exchange:
		w.name(r.File, r.From)
		if r.File.Is(unix.S_IFDIR) {
			w.Trees[r.From] = true
		}
		fallthrough
	case journal.Move, journal.Link:
		if w.name(r.Source, r.Path); r.Source.Is(unix.S_IFDIR) {
			w.Trees[r.Path] = true
		}
	}
	// Without a time of birth, the next file would be taken for the one that had its inode before.
	if gone := r.Kind == journal.Remove || r.Kind == journal.Move; gone && r.File.Born == 0 && r.File.Links == 1 {
		delete(w.Files, identityIn(r.File))
	}
}

func (w *Writes) name(file journal.State, path string) {
	id := identityIn(file)
	if _, listed := w.Files[id]; !listed && len(w.Files) >= maxExact && file.Exists() && !file.Is(unix.S_IFDIR) && w.isOrdinary(path) {
		w.more.add(fileFact(id, ""))
		w.more.add(fileFact(id, path))
		if w.Holders[filepath.Dir(path)] = true; file.Is(unix.S_IFLNK) {
			w.more.add(isLink + path)
		}
		return
	}
	if file.Is(unix.S_IFLNK) {
		w.Trees[path] = true
	}
	if file.Exists() && !file.Is(unix.S_IFDIR) {
		w.Files[id] = path
	}
}

func (w *Writes) touch(path string, put bool) {
	if _, listed := w.Paths[path]; listed || len(w.Paths) < maxExact || !w.isOrdinary(path) {
		w.Paths[path] = w.Paths[path] || put
	} else if put {
		w.more.add(wasPut + path)
	} else {
		w.more.add(wasTouched + path)
	}
	for dir := filepath.Dir(path); !w.folders[dir]; dir = filepath.Dir(dir) {
		w.folders[dir] = true
	}
}

// Source returns the name under which the run wrote the file that is now at another path.
func (w *Writes) Source(path string) (name string, wrote bool) {
	if w == nil || len(w.Files) == 0 {
		return "", false
	}
	id := IdentityOf(path)
	if name, wrote = w.Files[id]; !wrote && w.more.has(fileFact(id, "")) && !w.more.has(fileFact(id, path)) {
		return filepath.Dir(path) + "/(another name)", true
	}
	return name, wrote && name != path
}

func (w *Writes) inTree(path string) bool {
	for dir := filepath.Dir(path); dir != "/" && (len(w.Trees) > 0 || w.more.filter != nil); dir = filepath.Dir(dir) {
		if w.Trees[dir] || w.more.has(isLink+dir) {
			return true
		}
	}
	return false
}

// Put reports whether the run may have given a path its content.
func (w *Writes) Put(path string) bool {
	if w == nil || w.Paths[path] || w.more.has(wasPut+path) || w.inTree(path) {
		return true
	}
	_, wrote := w.Source(path)
	return wrote
}

// MayHaveWritten is Put, and also true of what the run removed or gave another mode or time.
func (w *Writes) MayHaveWritten(path string) bool {
	if w == nil {
		return true
	}
	return w.touched(path) || w.Put(path)
}

func (w *Writes) touched(path string) bool {
	_, listed := w.Paths[path]
	return listed || w.more.has(wasPut+path) || w.more.has(wasTouched+path)
}

// Reaches reports whether the run may have changed a path or anything below it.
func (w *Writes) Reaches(path string) bool {
	if w == nil {
		return true
	}
	return w.touched(path) || w.folders[path] || w.inTree(path)
}

// Shares reports whether somebody else is known to have written an index during the run.
func (w *Writes) Shares(index string) bool {
	return w != nil && slices.ContainsFunc(append(w.replaced[index], IdentityOf(index)), func(file Identity) bool {
		_, own := w.Files[file]
		return !own && file.Born > w.started
	})
}
