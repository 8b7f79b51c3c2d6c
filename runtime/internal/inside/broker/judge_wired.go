package broker

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/gitpath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// A repository's config can name files of its work tree, as core.hooksPath does. A launch finds those
// of the project's own. It does not search for other work trees, so the broker asks about each that it meets.

// wiringLife is how long a work tree that was made outside this sandbox can go unnoticed.
const wiringLife = time.Second

// wiring remembers, for a folder, what the work trees around it have wired. It is replaced and
// not emptied, so that a lookup which is under way cannot leave a stale answer in the next.
type wiring struct {
	folders sync.Map // of []policy.Protected
	since   time.Time
}

// noticeWiring follows a change.
func (b *Broker) noticeWiring(c *Change) {
	if len(c.Carried) > 0 || gitpath.IsDotGit(c.Entry.Path) || c.From != nil && gitpath.IsDotGit(c.From.Path) {
		b.wiring.Store(nil)
	}
}

func (b *Broker) currentWiring() *wiring {
	w := b.wiring.Load()
	if w == nil || time.Since(w.since) > wiringLife {
		w = &wiring{since: time.Now()}
		b.wiring.Store(w)
	}
	return w
}

func (r *request) judgesWorkTree(top string) bool {
	return top != "/" && top != r.whole.Project && r.whole.JudgesContent(top)
}

// wiredAround lists what is wired by the work trees that hold dir.
func (r *request) wiredAround(memory *wiring, dir string) ([]policy.Protected, error) {
	stored, _ := memory.folders.Load(dir)
	wired, known := stored.([]policy.Protected)
	if known {
		return wired, nil
	}
	if r.judgesWorkTree(dir) && r.plan.Check(policy.Read, dir).Permits() {
		var err error
		if wired, err = r.wiredAround(memory, path.Dir(dir)); err != nil {
			return nil, err
		}
		var st unix.Statx_t
		// Where this cannot be looked for, nothing can be changed either.
		if statAt(unix.AT_FDCWD, dir+"/.git", &st) == nil {
			own, err := r.askWiring(wire.WorkTree{Top: dir, DotGit: dir + "/.git"})
			if err != nil {
				return nil, err
			}
			wired = slices.Concat(wired, own)
		}
	}
	memory.folders.Store(dir, wired)
	return wired, nil
}

func (r *request) askWiring(tree wire.WorkTree) ([]policy.Protected, error) {
	answer := r.cfg.Ask(r.await, wire.Request{WorkTree: &tree})
	if !answer.Permitted {
		return nil, unix.EACCES
	}
	return answer.Wired, nil
}

// wiredAt returns what makes git obey an entry of that kind at p, or nil. A link on the way would redirect it.
func (r *request) wiredAt(p string, k kind) (*policy.Protected, error) {
	if strings.Contains(p+"/", "/.git/") {
		return nil, nil
	}
	wired, err := r.wiredAround(r.currentWiring(), path.Dir(p))
	for i, w := range wired {
		// Some file systems ignore case.
		if p, named := strings.ToLower(p), strings.ToLower(w.Path); abspath.Within(named, p) || k == kindSymlink && abspath.Within(p, named) {
			return &wired[i], nil
		}
	}
	return nil, err
}

// mayBecomeWorkTree refuses a `.git` at p if git would then obey files that nobody has judged. from is where
// it lies now, if anywhere, and pointer its content if it is a file. The lock on p covers its whole folder.
func (r *request) mayBecomeWorkTree(p, from string, pointer []byte, near int) error {
	top := path.Dir(p)
	if !gitpath.IsDotGit(p) || !r.judgesWorkTree(top) {
		return nil
	}
	wired, err := r.askWiring(wire.WorkTree{Top: top, DotGit: cmp.Or(from, p), Pointer: pointer})
	now := &outlook{}
	for _, w := range wired {
		planted := now.onDisk(w.Path)
		// If the whole work tree moves, its files come along.
		if source := path.Dir(from) + w.Path[len(top):]; from != "" && !planted && now.onDisk(source) {
			guarded, _ := r.wiredAt(source, kindFile)
			planted = guarded == nil && path.Dir(from) != r.whole.Project
		}
		if planted || now.err != nil {
			return r.refuse(&refusal{"write", p, policy.Awakened(w)}, near)
		}
	}
	return err
}
