package broker

import (
	"errors"

	"golang.org/x/sys/unix"
)

// mover judges everything that a rename moves. Both paths are locked with all that lies below them,
// so no sandbox can add to a folder between its listing and its move.
type mover struct {
	*request
	change *Change
}

var errStop = errors.New("stop listing")

func (r *request) mayRename(c *Change) error {
	m, from, to := mover{r, c}, c.From, c.Entry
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
		why = m.arrive(from.Path, to.Path, kindFile)
	} else {
		why, err = m.judgeMove(from, to, sourceKind)
		if why == nil && err == nil && exchange {
			why, err = m.judgeMove(to, from, targetKind)
		}
		if err != nil {
			return err
		}
	}
	if why == nil && replaces {
		why = m.redirect("delete", to.Path, targetKind)
	}
	if why == nil {
		return nil
	}
	switch {
	case exchange:
	case sourceKind != kindFolder && (from.slash || to.slash), sourceKind == kindFolder && replaces && targetKind != kindFolder:
		return unix.ENOTDIR
	case sourceKind != kindFolder && replaces && targetKind == kindFolder:
		return unix.EISDIR
	}
	return m.refuse(why, to.dir.fd)
}

func (m *mover) judgeMove(from, to *Entry, k kind) (*refusal, error) {
	// Where Landlock lets the command write, a call that we left to the kernel can add an entry at any
	// time, so a listing proves nothing. With namespaces the two places are different mounts anyway.
	if k == kindFolder && m.cfg.Backstop && m.direct(from.Path) && !m.direct(to.Path) && m.create(to.Path, k) == nil {
		return nil, unix.EXDEV
	}
	return m.judgeTree(from.dir.fd, from.Name, from.Path, to.Path, k)
}

// judgeTree judges the entry name in dir, and all that it holds, going from one path to another.
func (m *mover) judgeTree(dir int, name, from, to string, k kind) (*refusal, error) {
	why := m.move(from, to, k)
	if why != nil || k != kindFolder || m.movesFreely(from, to) {
		return why, nil
	}
	err := eachEntry(dir, name, func(dir int, name string, k kind) (err error) {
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
