package broker

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/gitpath"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// mover judges everything that a rename moves. Both paths are locked with all that lies below them,
// so no sandbox can add to a folder between its listing and its move.
type mover struct {
	*request
	change *Change
	// tree is the file tree after the move that is being judged.
	tree *outlook
	// offers are what the rename does to protected paths.
	offers offers
}

var errStop = errors.New("stop listing")

func (r *request) mayRename(c *Change) error {
	m, from, to := &mover{request: r, change: c}, c.From, c.Entry
	source, err := from.stat()
	if err != nil {
		return err
	}
	target, err := to.stat()
	replaces, exchange := err == nil, c.Op == Exchange
	if !replaces && (exchange || !errors.Is(err, unix.ENOENT)) {
		return err
	}
	sourceKind, targetKind := kindOf(&source), kindOf(&target)
	var why *refusal
	if replaces && sourceKind == kindFile && targetKind == kindFile && !exchange && m.drafts.has(from.Path) {
		m.tree = &outlook{added: to.Path, moved: from.Path}
		if why = m.arrive(from.Path, to.Path, kindFile); why == nil {
			why, err = m.mayMoveHidden(from.dir.fd, from.Name, from.Path, to.Path)
		}
		if why == nil && err == nil {
			why, err = m.offerMove(from.dir.fd, from.Name, from.Path, to.Path, kindFile)
		}
	} else {
		why, err = m.judgeMove(from, to, sourceKind)
		if why == nil && err == nil && exchange {
			why, err = m.judgeMove(to, from, targetKind)
		}
	}
	if replaces && !exchange && why == nil {
		if why = m.mayReplaceHidden(to.Path, &target); why != nil {
			err = nil // a copy would be refused as well
		}
	}
	if err != nil {
		return err
	}
	if why == nil && replaces {
		why = m.redirect("delete", to.Path, targetKind)
	}
	if why == nil && len(m.offers.list) == 0 {
		return nil
	}
	switch {
	case exchange && why == nil:
		why = m.offers.list[0].refusal() // no tool saves a file so
	case exchange:
	case sourceKind != kindFolder && (from.slash || to.slash), sourceKind == kindFolder && replaces && targetKind != kindFolder:
		return unix.ENOTDIR
	case sourceKind != kindFolder && replaces && targetKind == kindFolder:
		return unix.EISDIR
	}
	if why == nil {
		m.hearing.moved = from.Path
		return m.vet(to.dir.fd, m.offers.list...)
	}
	return m.refuse(why, to.dir.fd)
}

func (m *mover) judgeMove(from, to *Entry, k kind) (*refusal, error) {
	// Where Landlock lets the command write, a call that we left to the kernel can add an entry at any
	// time, so a listing proves nothing. With namespaces the two places are different mounts anyway.
	if k == kindFolder && m.cfg.Backstop && m.direct(from.Path) && !m.direct(to.Path) && m.create(to.Path, k) == nil {
		return nil, unix.EXDEV
	}
	m.tree = &outlook{added: to.Path, moved: from.Path}
	if why, err := m.judgeTree(from.dir.fd, from.Name, from.Path, to.Path, k); why != nil || err != nil {
		return why, err
	}
	awakened, err := m.awakened(to, m.tree)
	m.offers.list = append(m.offers.list, awakened...)
	return nil, err
}

// judgeTree judges the entry name in dir, and all that it holds, going from one path to another.
func (m *mover) judgeTree(dir int, name, from, to string, k kind) (*refusal, error) {
	if why := m.move(from, to, k); why != nil {
		return why, nil
	}
	if why, err := m.mayMoveHidden(dir, name, from, to); why != nil || err != nil {
		return why, err
	}
	why, err := m.offerMove(dir, name, from, to, k)
	if why != nil || err != nil || k != kindFolder || m.staysPrivate(from, to) {
		return why, err
	}
	if err := m.mayBecomeWorkTree(to, from, nil, dir); err != nil {
		return nil, err
	}
	err = eachEntry(dir, name, func(dir int, name string, k kind) (err error) {
		m.change.Carried = append(m.change.Carried, join(to, name))
		if why, err = m.judgeTree(dir, name, join(from, name), join(to, name), k); why != nil {
			return errStop
		}
		return err
	})
	switch {
	case why != nil:
		return why, nil
	case errors.Is(err, unix.EACCES):
		return builtIn("delete", from, "a folder that cannot be listed may hold a protected path"), nil
	}
	return nil, err
}

// staysPrivate reports that no rule can object to anything below a folder that moves.
func (m *mover) staysPrivate(from, to string) bool {
	return m.whole.InPrivate(from) && m.whole.InPrivate(to) && (rules{plan: m.whole}).movesFreely(from, to)
}

// offerMove notes what one entry's move does to a protected path, at either end.
func (m *mover) offerMove(dir int, name, from, to string, k kind) (*refusal, error) {
	source, err := m.guardOf(from, k, &outlook{})
	if err != nil {
		return nil, err
	}
	target, err := m.guardOf(to, k, m.tree)
	if err != nil || source == nil && target == nil || m.staysInGitFolder(source, target, from, to) {
		return nil, err
	}
	if target != nil && m.cfg.Backstop && m.direct(from) {
		return nil, unix.EXDEV // there a call that we left to the kernel could open the sealed copy
	}
	defer m.closeFrom(len(m.opened))
	n, err := m.newNode(openHandle(dir, name, unix.O_NOFOLLOW, 0))
	if err != nil {
		return nil, err
	}
	moved, modified, err := m.contentOf(n)
	if source != nil {
		if err != nil || m.read(from) != nil || m.offers.add(source.offer(from, moved, wire.Content{})) != nil {
			return withCause(source.refusal("delete", from), err), nil
		}
	}
	if target == nil {
		return nil, nil
	}
	var held wire.Content
	if err == nil && to == m.change.Entry.Path {
		m.change.Entry.file = nil
		held, err = m.heldBy(m.change.Entry)
		m.change.Entry.file = nil // its handle is about to be closed
	}
	o := target.offer(to, held, settled(held, moved))
	o.exposed, o.modified = from, modified
	if source != nil {
		o.From = from
	}
	special := k == kindFile && !moved.Is(unix.S_IFREG)
	if err != nil || special || m.read(to) != nil || m.offers.add(o) != nil {
		return withCause(target.refusal("write", to), err), nil
	}
	return nil, nil
}

// staysInGitFolder reports that a file moves together with its git folder, and means the same afterwards.
// What a pointer leads to depends on where it lies.
func (m *mover) staysInGitFolder(source, target *guard, from, to string) bool {
	if source == nil || target == nil || source.role != target.role || !abspath.Within(m.tree.moved, source.gitFolder) ||
		source.role != gitpath.Config && source.role != gitpath.Hook && source.role != gitpath.Alternates {
		return false
	}
	fromList, fromFacts := m.whole.ProtectedBy(from)
	toList, toFacts := m.whole.ProtectedBy(to)
	return !fromList && !fromFacts && !toList && !toFacts && from[len(source.gitFolder):] == to[len(target.gitFolder):]
}
