package gate

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/gitpath"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

const (
	maxFolderEntries = 1 << 20
	maxStatesPerFile = 1000
	maxAllKeptBytes  = 16 * maxKeptBytes
)

// workTree follows the protected files that can be found without walking the project.
type workTree struct {
	rules     rules
	sha256    bool
	checkouts []gitrepo.Checkout
	// elsewhere is set only where a broker guards the project.
	elsewhere elsewhere
	// before is the files at launch. It is kept only where no broker guards them.
	before map[string]file
	// states is what each file has been seen to hold during the run.
	states map[string][]file
	// kept counts the bytes of content that were read to be remembered.
	kept int
	// repositories are the new parts of repositories that a walk came across.
	repositories []string
}

func newWorkTree(r rules, checkouts []gitrepo.Checkout) *workTree {
	return &workTree{rules: r, checkouts: checkouts, sha256: len(checkouts) > 0 && checkouts[0].SHA256}
}

// judged is the path by which the rules know a file, which differs for those of other worktrees.
func (t *workTree) judged(path string) string {
	return t.elsewhere.inProject(t.rules.plan.Project, path)
}

// each visits the protected files, and the folders in which more could appear.
func (t *workTree) each(onFile func(path string), onFolder func(path string)) {
	listings := map[string][]fs.DirEntry{}
	var visit func(path string, pattern []string)
	visit = func(path string, pattern []string) {
		s, ok := stampOf(path)
		switch {
		case !ok:
		case !s.is(unix.S_IFDIR):
			if judged := t.judged(path); t.rules.protected(judged) || s.is(unix.S_IFLNK) && t.rules.anchors(judged) {
				onFile(path)
			}
		case len(pattern) > 0 && !isWildcard(pattern[0]):
			onFolder(path)
			visit(filepath.Join(path, pattern[0]), pattern[1:])
		case len(pattern) > 0 || t.rules.protected(t.judged(path)):
			onFolder(path)
			entries, listed := listings[path]
			if !listed {
				entries, _, _ = gitrepo.List(path, maxFolderEntries)
				listings[path] = entries
			}
			for _, entry := range entries {
				if len(pattern) == 0 {
					visit(filepath.Join(path, entry.Name()), nil)
				} else if matchesName(pattern[0], entry.Name()) {
					visit(filepath.Join(path, entry.Name()), pattern[1:])
				}
			}
		}
	}
	others := append(t.elsewhere.dirs(), t.rules.plan.Worktrees...)
	for _, place := range t.rules.places() {
		visit(place.dir, place.pattern)
		if place.dir == t.rules.plan.Project && !slices.Contains(place.pattern, ".git") {
			for _, dir := range others {
				visit(dir, place.pattern)
			}
		}
	}
}

// covers reports whether each would visit a protected path if it existed.
func (t *workTree) covers(path string) bool {
	return slices.ContainsFunc(t.rules.places(), func(p place) bool {
		rest, ok := strings.CutPrefix(path+"/", p.dir+"/")
		names := strings.Split(rest, "/")
		return ok && len(names) > len(p.pattern) && slices.EqualFunc(p.pattern, names[:len(p.pattern)], matchesName)
	})
}

func (t *workTree) read(known func(path string) file, onFolder func(string)) map[string]file {
	files := map[string]file{}
	t.each(func(path string) {
		if now, _ := stampOf(path); now == known(path).stamp {
			files[path] = known(path)
			return
		}
		f := readFile(path, t.sha256)
		if t.kept += len(f.content); t.kept > maxAllKeptBytes {
			f.content = ""
		}
		files[path] = f
	}, onFolder)
	return files
}

func (t *workTree) remember() {
	t.before = t.read(func(string) file { return file{} }, func(string) {})
}

// look adds what the files hold now to their states.
func (t *workTree) look(onFolder func(string)) {
	latest := func(path string) file {
		if states := t.states[path]; len(states) > 0 {
			return states[len(states)-1]
		}
		return file{}
	}
	if t.elsewhere.common != "" {
		onFolder(t.elsewhere.common)
		onFolder(t.elsewhere.registry())
		t.elsewhere.discover(t.rules, t.checkouts)
	}
	now, first := t.read(latest, onFolder), t.states == nil
	if first {
		t.states = map[string][]file{}
	}
	for path := range now {
		if !first && t.states[path] == nil {
			t.states[path] = []file{{}}
		}
	}
	for _, path := range slices.Concat(slices.Collect(maps.Keys(now)), slices.Collect(maps.Keys(t.states))) {
		if states := t.states[path]; now[path] != latest(path) {
			t.states[path] = append(states[max(0, len(states)-maxStatesPerFile):], now[path])
		}
	}
}

func (t *workTree) earlier(path string) []file { return t.states[path] }

const unattributed = "; without the write broker the gate cannot tell who did it"

// report lists the protected files that changed in a run that no broker guarded.
func (t *workTree) report(found *findings, since unix.Timespec, walk bool) {
	changed := func(path, verb string) {
		found.violation(path, "work tree", verb+"; "+t.rules.reason(path)+unattributed)
	}
	now := t.read(func(path string) file { return t.before[path] }, func(string) {})
	for path, f := range now {
		if t.before == nil && f.stamp.Changed >= since.Nano() {
			changed(path, "changed")
		} else if t.before != nil && f.version != t.before[path].version {
			changed(path, change{from: t.before[path].version, to: f.version}.verb())
		}
	}
	for path := range t.before {
		if _, kept := now[path]; !kept {
			changed(path, "deleted")
		}
	}
	if !walk {
		return
	}
	project := t.rules.plan.Project
	_ = filepath.WalkDir(project, func(path string, entry fs.DirEntry, err error) error {
		_, listed := now[path]
		switch {
		case err != nil:
		case entry.Name() == ".git":
			if bornSince(path, since) {
				t.repositories = append(t.repositories, path)
			}
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && !listed && t.rules.protected(path) && changedSince(path, since):
			changed(path, "changed")
		case gitpath.MayMakeRepository(path) && bornSince(path, since):
			t.repositories = append(t.repositories, path)
		}
		return nil
	})
}

func bornSince(path string, since unix.Timespec) bool { return birth(path) > since.Nano() }

// birth is 0 where the file system does not say.
func birth(path string) int64 {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &stat) != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return stat.Btime.Sec*1e9 + int64(stat.Btime.Nsec)
}
