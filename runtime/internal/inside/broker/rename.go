package broker

import (
	"errors"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

func (r *request) rename(fromAt int, fromAddr uint64, toAt int, toAddr uint64, flags int) error {
	switch flags {
	case 0, unix.RENAME_NOREPLACE, unix.RENAME_EXCHANGE:
	case unix.RENAME_WHITEOUT, unix.RENAME_WHITEOUT | unix.RENAME_NOREPLACE:
		return unix.EPERM // leaves a device node
	default:
		return unix.EINVAL
	}
	from, err := r.entryAt(fromAt, fromAddr)
	if err != nil {
		return err
	}
	to, err := r.entryAt(toAt, toAddr)
	if err != nil {
		return err
	}
	if from.dir.stat.Mnt_id != to.dir.stat.Mnt_id {
		return unix.EXDEV
	}
	m := mover{request: r}
	if !from.fixed() && !to.fixed() {
		if err := m.judgeRename(from, to, flags); errors.Is(err, errUnchanged) {
			return nil
		} else if err != nil {
			return err
		}
	}
	err = r.act(func() error { return unix.Renameat2(from.dir.fd, from.given(), to.dir.fd, to.given(), uint(flags)) })
	if err != nil {
		return err
	}
	r.drafts.drop(from.path)
	r.drafts.drop(to.path)
	for _, path := range m.repositories {
		r.foundRepository(path)
	}
	return nil
}

// mover judges everything that a rename moves.
type mover struct {
	*request
	repositories []string // the moved entries that may make one
}

func (m *mover) judgeRename(from, to *entry, flags int) error {
	for _, e := range [...]*entry{from, to} {
		if err := m.place(e); err != nil {
			return err
		}
	}
	if err := m.holdPlaced(exclusive, from, to); err != nil {
		return err
	}
	if config, ok := strings.CutSuffix(from.path, lockSuffix); ok && config == to.path && flags == 0 {
		if lock := m.takeStandIn(from.path); lock != nil {
			return m.commitStandIn(lock, to)
		}
	}
	source, err := from.stat()
	if err != nil {
		return err
	}
	target, err := to.stat()
	replaces, exchange := err == nil, flags == unix.RENAME_EXCHANGE
	if !replaces && (exchange || !errors.Is(err, unix.ENOENT)) {
		return err
	}
	sourceKind, targetKind := kindOf(&source), kindOf(&target)
	switch {
	case replaces && flags == unix.RENAME_NOREPLACE:
		return unix.EEXIST
	case from.path == to.path:
		return nil
	case abspath.Within(from.path, to.path), abspath.Within(to.path, from.path):
		return nil // for the kernel to refuse
	}
	var why *refusal
	if replaces && sourceKind == kindFile && targetKind == kindFile && !exchange && m.drafts.has(from.path) {
		why = m.arrive(from.path, to.path, kindFile)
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
		why = m.redirect("delete", to.path, targetKind)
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

func (m *mover) judgeMove(from, to *entry, k kind) (*refusal, error) {
	// Where Landlock lets the command write, a call that we left to the kernel can add an entry at any
	// time, so a listing proves nothing. With namespaces the two places are different mounts anyway.
	if k == kindFolder && m.cfg.Backstop && m.direct(from.path) && !m.direct(to.path) && m.create(to.path, k) == nil {
		return nil, unix.EXDEV
	}
	return m.judgeTree(from.dir.fd, from.name, from.path, to.path, k)
}

var errStop = errors.New("stop listing")

// judgeTree judges the entry name in dir, and all that it holds, going from one path to another.
func (m *mover) judgeTree(dir int, name, from, to string, k kind) (*refusal, error) {
	if gitrepo.MayMakeRepository(to) {
		m.repositories = append(m.repositories, to)
	}
	why := m.move(from, to, k)
	if why != nil || k != kindFolder || m.movesFreely(from, to) {
		return why, nil
	}
	err := eachEntry(dir, name, func(dir int, name string, k kind) (err error) {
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

// drafts are files that this run created where deleting is denied. One may be renamed over another
// file, because that is how editors and sed -i save.
type drafts struct {
	mu    sync.Mutex
	paths map[string]struct{}
}

func (d *drafts) add(path string) {
	const limit = 4096
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.paths == nil || len(d.paths) >= limit {
		d.paths = map[string]struct{}{}
	}
	d.paths[path] = struct{}{}
}

func (d *drafts) has(path string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, ok := d.paths[path]
	return ok
}

func (d *drafts) drop(path string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.paths, path)
}
