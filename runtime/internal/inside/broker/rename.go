package broker

import (
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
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
	move := func() error { return unix.Renameat2(from.dir.fd, from.given(), to.dir.fd, to.given(), uint(flags)) }
	if from.fixed() || to.fixed() {
		return r.act(move) // for the kernel to refuse
	}
	if err := r.place(from); err != nil {
		return err
	}
	if err := r.place(to); err != nil {
		return err
	}
	if err := r.holdPlaced(exclusive, from, to); err != nil {
		return err
	}
	if config, ok := strings.CutSuffix(from.Path, lockSuffix); ok && config == to.Path && flags == 0 {
		if lock := r.takeStandIn(from.Path); lock != nil {
			return r.commitStandIn(lock, to)
		}
	}
	if _, err := from.stat(); err != nil {
		return err
	}
	if _, err := to.stat(); err == nil && flags == unix.RENAME_NOREPLACE {
		return unix.EEXIST
	}
	if abspath.Within(from.Path, to.Path) || abspath.Within(to.Path, from.Path) {
		return r.act(move) // the kernel does nothing if they are one, and refuses otherwise
	}
	c := &Change{Op: Rename, From: from, Entry: to}
	if flags == unix.RENAME_EXCHANGE {
		c.Op = Exchange
	}
	if err := r.perform(c, move); err != nil {
		return err
	}
	r.drafts.drop(from.Path)
	r.drafts.drop(to.Path)
	return nil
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
