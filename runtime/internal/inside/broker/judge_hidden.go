package broker

import (
	"errors"
	"path"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
)

// What a read deny means for changes, where the broker judges reads. A hidden file can be removed, and
// moved to another hidden name. It cannot be changed, and nothing may lead to its being read, in this
// run or a later one.

// mayAddHidden refuses a new entry in a hidden folder of the person's, where it could be taken for theirs.
func (r *request) mayAddHidden(p string) *refusal {
	if !r.cfg.JudgesReads {
		return nil
	}
	why, dir := r.hiddenName(p), path.Dir(p)
	if why == nil || why.decision.Liftable() || r.hiddenName(dir) == nil || r.madeAt(dir) {
		return nil
	}
	return &refusal{"write", p, why.decision}
}

func (r *request) madeAt(p string) bool {
	st, ok := statExactly(p)
	return ok && r.made.has(&st)
}

// judgeHiddenFile is the part of judgeFile that read rules have.
func (r *request) judgeHiddenFile(n *node, read, write bool) *refusal {
	if !r.cfg.JudgesReads {
		if read {
			return r.read(n.path)
		}
		return nil
	}
	why := r.hidden(n)
	switch {
	case why == nil && write:
		r.made.reopened(r, n)
	case why == nil, !read && (n.deleted || why.decision.Liftable() || r.made.has(&n.stat)):
	case write:
		return &refusal{"write", n.path, why.decision}
	default:
		return why
	}
	return nil
}

// mayLinkHidden has programs copy where a link would join a hidden name to a readable one.
func (r *request) mayLinkHidden(from, to *Entry) error {
	if r.cfg.JudgesReads && (r.closedToReading(to.Path) != nil && !r.plan.Redacts(to.Path) || from != nil && r.made.has(&from.file.stat) && r.hiddenName(from.Path) != nil) {
		return unix.EXDEV
	}
	return nil
}

// mayMoveHidden judges one entry of a rename. EXDEV has the program copy instead.
func (m *mover) mayMoveHidden(dir int, name, from, to string) (*refusal, error) {
	if !m.cfg.JudgesReads {
		return nil, nil
	}
	if m.plan.Redacts(from) {
		return builtIn("delete", from, "a config that holds a credential (built in)"), nil
	}
	carried := from != m.change.From.Path && from != m.change.Entry.Path
	if why := m.mayAddHidden(to); why != nil && !carried {
		return why, nil
	}
	// The folder that it comes to lie in can become a virtual environment later.
	was, will := m.hiddenIf(from, func(string) bool { return false }), m.hiddenIf(to, func(marker string) bool { return path.Dir(marker) != to })
	if was == nil && will == nil {
		return nil, nil
	}
	defer m.closeFrom(len(m.opened))
	n, err := m.newNode(openHandle(dir, name, unix.O_NOFOLLOW, 0))
	if err != nil {
		return nil, err
	}
	n.path = from
	readable := was == nil || m.hidden(n) == nil
	switch {
	case will == nil && !readable:
		return was, nil
	case will == nil, !readable, will.decision.Liftable():
		return nil, nil
	case was != nil && (carried || n.is(unix.S_IFDIR) || m.madeAt(path.Dir(to))):
		return nil, nil
	}
	// Whoever has the file open would read what the person later writes to it.
	return nil, unix.EXDEV
}

// mayReplaceHidden keeps a rename from taking the place of a hidden file of the person's.
func (r *request) mayReplaceHidden(p string, st *unix.Statx_t) *refusal {
	if !r.cfg.JudgesReads || r.made.has(st) {
		return nil
	}
	if why := r.hiddenName(p); why != nil && !why.decision.Liftable() {
		return &refusal{"write", p, why.decision}
	}
	return nil
}

// mayRemoveHidden keeps a denied name for as long as it hides a file that has a readable one too.
func (r *request) mayRemoveHidden(e *Entry) error {
	if !r.cfg.JudgesReads {
		return nil
	}
	why := r.closedToReading(e.Path)
	if why == nil {
		return nil
	}
	if _, _, err := e.File(); err != nil {
		return err
	}
	n := e.file
	switch {
	case r.made.has(&n.stat):
		return nil
	case n.is(unix.S_IFLNK):
		// Only a link that a rule names hides its target, and not those in a hidden folder.
		target := abspath.Real(e.Path)
		if _, exists := statExactly(target); !exists || target == e.Path || r.read(target) != nil || r.read(e.dir.path) != nil {
			return nil
		}
	case !n.is(unix.S_IFREG) || n.stat.Nlink <= 1 || isEmpty(n) || !r.hasReadableName(n):
		return nil
	}
	why.op, why.decision.Rule = "delete", why.decision.Rule+", and that also hides another name of this file"
	return r.refuse(why, e.dir.fd)
}

// hasReadableName walks the judged trees. It is for the rare hidden file that has several names.
func (r *request) hasReadableName(n *node) bool {
	var visit func(dir int, name, p string, k kind) error
	visit = func(dir int, name, p string, k kind) error {
		var st unix.Statx_t
		switch {
		case k == kindFile && statAt(dir, name, &st) == nil && inodeOf(&st) == inodeOf(&n.stat) && r.closedToReading(p) == nil:
			return errStop
		case k != kindFolder || !r.plan.ReadableBelow(p):
			return nil
		}
		err := eachEntry(dir, name, func(dir int, name string, k kind) error { return visit(dir, name, join(p, name), k) })
		if errors.Is(err, unix.EACCES) && r.plan.Check(policy.Write, p).Permits() || errors.Is(err, errStop) {
			return errStop // the command may have closed the folder itself
		}
		return nil
	}
	for _, root := range abspath.Outermost(append([]string{r.plan.Project}, r.judged...)) {
		if visit(unix.AT_FDCWD, root, root, kindFolder) != nil {
			return true
		}
	}
	return false
}
