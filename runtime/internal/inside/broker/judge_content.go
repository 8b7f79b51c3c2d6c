package broker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/gitpath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/content"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// A change that the names permit may still touch a protected path. Then its content decides, and the
// launcher judges that. It may take long, so no lock is held meanwhile. With a yes the call starts
// again, and goes through only if it finds, under the lock, the very content that was permitted.

// errAgain has a call start again from its arguments.
var errAgain = errors.New("start again")

// errNeedless is for content that is left out, while its writer may be told that it has landed.
var errNeedless = fmt.Errorf("left out: %w", unix.EACCES)

// repeat runs a step until it no longer asks to start again.
func (r *request) repeat(step func() error) error {
	const rounds = 16 // only a caller that keeps changing what it offers needs more than three
	for range rounds {
		first := len(r.opened)
		if err := step(); !errors.Is(err, errAgain) {
			return err
		}
		r.lock.release()
		r.closeFrom(first)
	}
	return unix.EBUSY
}

// guard says why a path is judged by its content.
type guard struct {
	decision  policy.Decision
	role      gitpath.Role
	gitFolder string
}

func (g *guard) refusal(op, path string) *refusal { return &refusal{op, path, g.decision} }

// guardOf returns nil for a path that an entry of that kind can take or leave whatever it holds.
func (r *request) guardOf(path string, k kind, tree *outlook) (*guard, error) {
	g := guard{decision: r.whole.Check(policy.Write, path)}
	if g.decision.Protected && k == kindFolder {
		g.decision = r.whole.CheckMkdir(path)
	}
	if g.role, g.gitFolder = tree.roleOf(path, k); tree.err != nil {
		return nil, tree.err
	}
	switch {
	case g.decision.Protected:
		if g.role == gitpath.None {
			g.role, g.gitFolder = gitpath.RoleOf(path, r.whole.ExpectsGitFolder)
		}
	case g.role != gitpath.None && r.whole.JudgesContent(path):
		g.decision = policy.GitControl()
	case k != kindFolder && r.whole.IsMemberManifest(path):
		g.decision = policy.MemberManifest()
	default:
		wired, err := r.wiredAt(path, k)
		if wired == nil || !r.whole.JudgesContent(path) {
			return nil, err
		}
		g.decision = policy.Wired(*wired)
	}
	return &g, nil
}

// offer is a change to one protected path.
type offer struct {
	wire.ContentChange
	decision policy.Decision
	// exposed is where the new content lies now, if a sandbox could have that file open or linked.
	exposed  string
	modified time.Time
}

func (g *guard) offer(path string, before, after wire.Content) offer {
	return offer{
		ContentChange: wire.ContentChange{Path: path, Old: before, New: after, Role: g.role, GitFolder: g.gitFolder},
		decision:      g.decision,
	}
}

func (o *offer) refusal() *refusal {
	if o.New.Absent() {
		return &refusal{"delete", o.Path, o.decision}
	}
	return &refusal{"write", o.Path, o.decision}
}

// hearing is what a call has asked the launcher, and was told.
type hearing struct {
	// writer is the caller, unless the call settles another process's stand-in.
	writer    *writer
	manner    wire.Manner
	moved     string
	permitted []wire.ContentChange
	answer    wire.Answer
}

// vet returns nil if the launcher has permitted exactly these offers, whose paths must be held.
// near is a handle on the folder that the call works in.
func (r *request) vet(near int, offers ...offer) error {
	if len(offers) == 0 {
		return nil
	}
	h := &r.hearing
	if restored := h.answer.Restore; restored != nil && offers[0].Old.Absent() {
		h.answer.Restore = nil
		return cmp.Or(r.putAt(offers[0].Path, *restored, time.Time{}), errAgain)
	}
	if slices.EqualFunc(offers, h.permitted, func(o offer, c wire.ContentChange) bool { return sameChange(o.ContentChange, c) }) {
		for _, o := range offers {
			if o.Role == gitpath.Pointer && o.New.Is(unix.S_IFREG) {
				if err := r.mayBecomeWorkTree(o.Path, o.exposed, o.New.Data, near); err != nil {
					return err
				}
			}
		}
		return r.seal(offers)
	}
	changes := make([]wire.ContentChange, len(offers))
	for i, o := range offers {
		changes[i] = o.ContentChange
	}
	r.lock.release()
	who := r.writer()
	h.answer = r.cfg.Ask(r.await, wire.Request{
		Program: who.program,
		Changes: &wire.Changes{List: changes, Moved: h.moved, Writer: who.Writer, Manner: h.manner},
	})
	h.answer.Remedy = content.WithoutURLSecrets(h.answer.Remedy) // it may quote a setting, and the sandbox hears it
	switch {
	case h.answer.Permitted:
		h.permitted = changes
		return errAgain
	case h.answer.Restore != nil:
		return errAgain
	case h.answer.Hushed && h.answer.Remedy == "":
		return errNeedless
	case h.manner == wire.Trial:
		return unix.EACCES
	}
	why := offers[min(max(h.answer.Refused, 0), len(offers)-1)].refusal()
	why.decision.Remedy = cmp.Or(h.answer.Remedy, why.decision.Remedy)
	return r.refuse(why, near)
}

func sameChange(a, b wire.ContentChange) bool {
	return a.Path == b.Path && a.From == b.From && a.Role == b.Role && a.GitFolder == b.GitFolder && a.Old.Equal(b.Old) && a.New.Equal(b.New)
}

func (r *request) await(done <-chan struct{}) bool {
	if r.call == nil {
		<-done
		return true
	}
	return r.call.Await(done)
}

// seal puts the judged copy in the place of each file that is about to become protected. A descriptor,
// mapping or hard link that a sandbox has kept then leads to a file that no longer matters. The lock
// keeps it from getting a new one before the call is done.
func (r *request) seal(offers []offer) error {
	for _, o := range offers {
		if o.exposed != "" && o.New.Is(unix.S_IFREG) {
			if err := r.putAt(o.exposed, o.New, o.modified); err != nil {
				return err
			}
		}
	}
	return nil
}

// judgeNewContent judges what a Create or Link adds, and what a folder holds if that makes it a git folder.
func (r *request) judgeNewContent(c *Change) error {
	e, tree := c.Entry, &outlook{added: c.Entry.Path}
	g, err := r.guardOf(e.Path, kindOfType(c.Type), tree)
	if err != nil || g == nil && !gitpath.IsMarker(e.Name) && !gitpath.IsDotGit(e.Path) {
		return err
	}
	if err := vacant(e); err != nil {
		return err
	}
	if c.Type == unix.S_IFDIR {
		if err := r.mayBecomeWorkTree(e.Path, "", nil, e.dir.fd); err != nil {
			return err
		}
	}
	offers, err := r.awakened(e, tree)
	if err != nil {
		return err
	}
	if g != nil {
		added := wire.Content{Mode: c.Type, Data: []byte(c.target)}
		if c.Op == Link {
			if added, _, err = r.contentOf(c.source); err != nil {
				return r.cannotJudge(g.refusal("write", e.Path), err, e.dir.fd)
			}
			// The protected name gets a copy, since the source stays writable.
			if added = settled(wire.Content{}, added); added.Is(unix.S_IFREG) {
				c.instead = &added
			}
		}
		if c.instead == nil && !added.Is(unix.S_IFDIR) && !added.Is(unix.S_IFLNK) || e.slash && !added.Is(unix.S_IFDIR) {
			return r.refuse(g.refusal("write", e.Path), e.dir.fd)
		}
		offers = append(offers, g.offer(e.Path, wire.Content{}, added))
	}
	return r.vet(e.dir.fd, offers...)
}

// judgeRemovedContent judges the removal of an entry that the names let go.
func (r *request) judgeRemovedContent(e *Entry, wantFolder bool) error {
	// A symlink is guarded wherever a file or folder is, so most calls need not look at the entry.
	if g, err := r.guardOf(e.Path, kindSymlink, &outlook{}); g == nil {
		return err
	}
	_, st, err := e.File()
	if err != nil {
		return err
	}
	g, err := r.guardOf(e.Path, kindOf(st), &outlook{})
	if g == nil {
		return err
	}
	if err := removable(e, kindOf(st), wantFolder); err != nil {
		return err
	}
	held, _, err := r.contentOf(e.file)
	if err != nil {
		return r.cannotJudge(g.refusal("delete", e.Path), err, e.dir.fd)
	}
	return r.vet(e.dir.fd, g.offer(e.Path, held, wire.Content{}))
}

// cannotJudge refuses a change whose content could not be read.
func (r *request) cannotJudge(why *refusal, cause error, near int) error {
	return r.refuse(withCause(why, cause), near)
}

func withCause(why *refusal, cause error) *refusal {
	if errors.Is(cause, errTooLarge) {
		why.decision.Remedy = errTooLarge.Error() + "; make this change outside the sandbox"
	}
	return why
}

// judgeMode lets a protected file's execute bits change if the result is permitted, and no other bit.
// The launcher judges a folder's mode.
func (r *request) judgeMode(n *node, g *guard, mode uint32) error {
	const execute = 0o111
	changed := mode ^ uint32(n.stat.Mode&0o7777)
	if changed == 0 {
		return nil
	}
	why := g.refusal("write", n.path)
	if n.is(unix.S_IFDIR) {
		return r.vet(n.fd, g.offer(n.path, wire.Content{Mode: uint32(n.stat.Mode)}, wire.Content{Mode: unix.S_IFDIR | mode}))
	}
	if changed&^execute != 0 || !n.is(unix.S_IFREG) || r.read(n.path) != nil {
		return r.refuse(why, n.fd)
	}
	held, _, err := r.contentOf(n)
	if err != nil {
		return r.cannotJudge(why, err, n.fd)
	}
	return r.vet(n.fd, g.offer(n.path, held, wire.Content{Mode: unix.S_IFREG | mode&0o777, Data: held.Data}))
}

// truncateGuarded lands what truncating a protected file would leave.
func (r *request) truncateGuarded(n *node, g *guard, length int64) error {
	held, _, err := r.contentOf(n)
	if length > wire.MaxContent {
		err = errTooLarge
	}
	if err != nil {
		return r.cannotJudge(g.refusal("write", n.path), err, n.fd)
	}
	data := make([]byte, length)
	copy(data, r.asShown(n.path, held).Data)
	return r.land(n.path, wire.Content{Mode: held.Mode, Data: data}, time.Time{})
}
