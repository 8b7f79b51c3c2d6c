package broker

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

var errTooLarge = fmt.Errorf("content over %d MiB is not judged", wire.MaxContent>>20)

// contentOf makes a private copy of what a file holds. All later steps use the copy, so a sandbox that
// goes on writing the file changes neither what is judged nor what lands.
func (r *request) contentOf(n *node) (c wire.Content, modified time.Time, err error) {
	switch c.Mode = uint32(n.stat.Mode & unix.S_IFMT); c.Mode {
	case unix.S_IFLNK:
		target, err := r.readlink(n.fd, "")
		c.Data = []byte(target)
		return c, modified, err
	case unix.S_IFREG:
		// Without waiting for whoever holds a lease.
		fd, err := r.reopen(n.fd, unix.O_RDONLY|unix.O_NONBLOCK)
		if err != nil {
			return c, modified, err
		}
		defer unix.Close(fd)
		return readContent(fd)
	}
	return c, modified, nil
}

func readContent(fd int) (c wire.Content, modified time.Time, err error) {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return c, modified, err
	}
	if st.Size > wire.MaxContent {
		return c, modified, errTooLarge
	}
	c = wire.Content{Mode: unix.S_IFREG | st.Mode&0o777, Data: make([]byte, st.Size)}
	for have := 0; have < len(c.Data); {
		n, err := unix.Pread(fd, c.Data[have:], int64(have))
		if err != nil {
			return c, modified, err
		}
		if have += n; n == 0 {
			c.Data = c.Data[:have]
		}
	}
	return c, time.Unix(st.Mtim.Unix()), nil
}

// heldBy is the content of an entry, which may be absent.
func (r *request) heldBy(e *Entry) (wire.Content, error) {
	if _, _, err := e.File(); errors.Is(err, unix.ENOENT) {
		return wire.Content{}, nil
	} else if err != nil {
		return wire.Content{}, err
	}
	held, _, err := r.contentOf(e.file)
	return held, err
}

// settled gives a new file the permissions with which it lands. Of a file that exists only the
// execute bits can change, as in git, and no new one is writable by all or closed to its owner.
func settled(before, after wire.Content) wire.Content {
	const execute, read = 0o111, 0o444
	switch {
	case !after.Is(unix.S_IFREG):
	case !before.Is(unix.S_IFREG):
		after.Mode = after.Mode&^unix.S_IWOTH | unix.S_IRUSR
	case (before.Mode^after.Mode)&unix.S_IXUSR == 0:
		after.Mode = before.Mode
	case after.Mode&unix.S_IXUSR == 0:
		after.Mode = before.Mode &^ execute
	default:
		after.Mode = before.Mode | before.Mode&read>>2
	}
	return after
}

// offers collects those of one call, within what init can hold and one message can carry.
type offers struct {
	list  []offer
	bytes int
}

func (all *offers) add(o offer) error {
	const mostBytes, mostFiles = 4 * wire.MaxContent, 1 << 14
	if all.bytes += len(o.Old.Data) + len(o.New.Data); all.bytes > mostBytes || len(all.list) == mostFiles {
		return errTooLarge
	}
	all.list = append(all.list, o)
	return nil
}

// nodeByPath opens a real path. A link on the way fails it, so it cannot be led elsewhere.
func (r *request) nodeByPath(p string) (*node, error) {
	n, err := r.newNode(openHandle(unix.AT_FDCWD, p, unix.O_NOFOLLOW, unix.RESOLVE_NO_SYMLINKS))
	if err == nil {
		n.path = p
	}
	return n, err
}

// entryByPath takes a real path that is held.
func (r *request) entryByPath(p string) (*Entry, error) {
	e := &Entry{request: r, Path: p, Name: path.Base(p)}
	_, err := e.Folder()
	return e, err
}

// land judges content for a real path, and puts it there.
func (r *request) land(p string, content wire.Content, modified time.Time) error {
	return r.repeat(func() error {
		r.lock.release()
		if err := r.lock.take(exclusive, p, p); err != nil {
			return err
		}
		e, err := r.entryByPath(p)
		if err != nil {
			return err
		}
		// The plan may have been replaced since the file was opened.
		if why := cmp.Or(r.create(p, kindFile), r.read(p)); why != nil {
			return r.refuse(why, e.dir.fd)
		}
		tree := &outlook{added: p}
		g, err := r.guardOf(p, kindFile, tree)
		if err != nil {
			return err
		}
		offers, err := r.awakened(e, tree)
		if err != nil {
			return err
		}
		if g == nil {
			if err := r.vet(e.dir.fd, offers...); err != nil {
				return err
			}
			return r.put(e, content, modified)
		}
		held, err := r.heldBy(e)
		if err != nil {
			return r.cannotJudge(g.refusal("write", p), err, e.dir.fd)
		}
		landing := settled(held, r.asMeant(p, held, content))
		if err := r.vet(e.dir.fd, append(offers, g.offer(p, held, landing))...); err != nil || landing.Equal(held) {
			return err
		}
		return r.put(e, landing, modified)
	})
}

// landingPrefix starts the name under which a file is written before it lands. No sandbox may
// create, write or link a file of such a name.
const landingPrefix = ".paddock-landing-"

func isLanding(p string) bool {
	name := p[strings.LastIndexByte(p, '/')+1:]
	return len(name) > len(landingPrefix) && strings.EqualFold(name[:len(landingPrefix)], landingPrefix)
}

func (r *request) putAt(p string, content wire.Content, modified time.Time) error {
	defer r.closeFrom(len(r.opened))
	e, err := r.entryByPath(p)
	if err != nil {
		return err
	}
	return r.put(e, content, modified)
}

// put gives a held entry new content in one step, so that nobody reads half of it. The observer sees
// what it would of an editor: a new file, and a rename. A zero time means now.
func (r *request) put(e *Entry, content wire.Content, modified time.Time) error {
	name, dir := landingPrefix+rand.Text(), e.dir.fd
	draft := func() *Entry { return &Entry{request: r, dir: e.dir, Name: name, Path: join(path.Dir(e.Path), name)} }
	// Filling it is part of this change. The journal would take a later write for someone else's.
	err := r.apply(newFile(draft()), func() error {
		fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
		if err != nil {
			return err
		}
		if err = fill(os.NewFile(uintptr(fd), name), content, modified); err != nil {
			_ = unix.Unlinkat(dir, name, 0) // err says more
		}
		return err
	})
	if err != nil {
		return err
	}
	// From here on the work is finished even if the caller is killed, so that no draft is left.
	call := r.call
	r.call = nil
	defer func() { r.call = call }()
	e.file = nil
	err = r.apply(&Change{Op: Rename, From: draft(), Entry: e}, func() error { return unix.Renameat(dir, name, dir, e.Name) })
	if err != nil {
		_ = r.apply(&Change{Op: Remove, Entry: draft()}, func() error { return unix.Unlinkat(dir, name, 0) }) // err says more
	}
	return err
}

func fill(file *os.File, content wire.Content, modified time.Time) error {
	_, err := file.Write(content.Data)
	// Some file systems have neither modes nor times to set.
	_ = file.Chmod(os.FileMode(content.Mode & 0o777))
	if !modified.IsZero() {
		_ = os.Chtimes(procPath(wire.Descriptor(file)), time.Time{}, modified)
	}
	return errors.Join(err, file.Close())
}
