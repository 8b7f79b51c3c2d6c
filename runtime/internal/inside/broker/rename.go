package broker

import (
	"errors"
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
	err = r.renameWithin(from, to, flags)
	if errors.Is(err, unix.EXDEV) && flags != unix.RENAME_EXCHANGE {
		return r.renameAcross(from, to, flags)
	}
	return err
}

// renameAcross moves a file from another mount to a protected path. Left to itself, mv would begin by
// removing what is there, and so never show the content.
func (r *request) renameAcross(from, to *Entry, flags int) error {
	r.lock.release()
	if from.fixed() || to.fixed() || from.slash || to.slash || r.locate(from.dir) != nil || r.locate(to.dir) != nil ||
		from.dir.foreign || to.dir.foreign || r.holdPlaced(exclusive, from, to) != nil {
		return unix.EXDEV
	}
	source, errSource := r.guardOf(from.Path, kindFile, &outlook{})
	target, _ := r.guardOf(to.Path, kindFile, &outlook{added: to.Path})
	if target == nil || source != nil || errSource != nil || r.move(from.Path, to.Path, kindFile) != nil || r.read(from.Path) != nil ||
		from.Refresh() != nil || !from.file.is(unix.S_IFREG) {
		return unix.EXDEV
	}
	if err := vacant(to); err != nil && flags == unix.RENAME_NOREPLACE {
		return err
	}
	content, modified, err := r.contentOf(from.file)
	if err != nil {
		return r.cannotJudge(target.refusal("write", to.Path), err, to.dir.fd)
	}
	if err := r.land(to.Path, content, modified); err != nil {
		return err
	}
	if err := r.holdPlaced(exclusive, from, from); err != nil {
		return err
	}
	from.file = nil
	return r.perform(&Change{Op: Remove, Entry: from}, func() error { return unix.Unlinkat(from.dir.fd, from.Name, 0) })
}

func (r *request) renameWithin(from, to *Entry, flags int) error {
	if from.dir.stat.Mnt_id != to.dir.stat.Mnt_id {
		return unix.EXDEV
	}
	move := func() error { return unix.Renameat2(from.dir.fd, from.given(), to.dir.fd, to.given(), uint(flags)) }
	if from.fixed() || to.fixed() {
		return r.act(move) // for the kernel to refuse
	}
	if err := r.holdBoth(from, to); err != nil {
		return err
	}
	if s := r.standInFor(from); s != nil && flags != unix.RENAME_EXCHANGE {
		if err := vacant(to); err != nil && flags == unix.RENAME_NOREPLACE {
			return err
		}
		return r.renameStandIn(s, to)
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
	if r.inHome.below(from.Path) && from.Private() || r.inHome.below(to.Path) && to.Private() {
		return unix.EBUSY
	}
	c := &Change{Op: Rename, From: from, Entry: to}
	if flags == unix.RENAME_EXCHANGE {
		c.Op = Exchange
	}
	if err := r.perform(c, func() error { return r.withIndexRestored(from, to, move) }); err != nil {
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
