package broker

import (
	"errors"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Op is what a change does.
type Op int

// The changes that a call can make.
const (
	// Create adds a file, folder, symlink, FIFO or socket under a free name.
	Create Op = iota + 1
	// Link gives the file From a further name.
	Link
	// Write opens a regular file for writing, or truncates it. What the program then does through
	// the descriptor, setting its times included, is part of this change.
	Write
	// SetMetadata changes a mode, an owner, times, extended attributes or flags.
	SetMetadata
	// Remove takes a name away.
	Remove
	// Rename moves From to Entry, in place of whatever is there.
	Rename
	// Exchange swaps From and Entry.
	Exchange
)

// Change is what one trapped call would do to the file tree.
type Change struct {
	Op Op
	// Entry is the name that is made, altered, removed or replaced.
	Entry *Entry
	// From is the source of a Link, Rename or Exchange. A Link's is nil if the file has no name yet.
	From *Entry
	// Type is the S_IFMT part of the mode of what a Create or Link adds. A Remove has S_IFDIR
	// if the call is for a folder.
	Type uint32
	// Truncates says that a Write empties the file or sets its length.
	Truncates bool
	// Opens says that a Create or Write leaves the program a descriptor that can write.
	Opens bool
	// Carried holds the new paths of what lies in a folder that moves, unless it stays among the sandbox's own.
	Carried []string

	// target is a new symlink's, and source the file that a Link is to.
	target string
	source *node
	// instead is a judged copy that lands in place of a Link.
	instead *wire.Content
}

// Observer hears of every change and every refusal. It is called concurrently, on the thread that
// serves the call, and may keep neither a Change nor its handles after it returns.
type Observer interface {
	// Before hears of a permitted change while its paths are locked against every broker, and
	// before anything is done. An error fails the call with that errno. Before may put another
	// file in the place of a Write's or SetMetadata's entry, and must then call Entry.Refresh.
	Before(*Change) error
	// After follows each Before that returned nil, still under the lock. With an error, which is
	// the kernel's, nothing was changed.
	After(*Change, error)
	Refused(Refusal)
}

// Refusal is a call that a rule stopped.
type Refusal struct {
	// Op is "read", "write" or "delete".
	Op, Target string
	Decision   policy.Decision
	// Program is the name that the caller goes by, which it can choose.
	Program string
}

// Entry is a name in a folder. It need not exist. Its handles are O_PATH descriptors, which are
// opened when first asked for and closed when the call ends.
type Entry struct {
	// Path is real: it leads through no symlink.
	Path string
	Name string

	request *request
	dir     *node
	file    *node
	asked   string // the caller's path to dir
	route   route  // to dir
	slash   bool   // the caller's path ended in one
}

// Private reports whether the entry is the sandbox's own, and not the host's.
func (e *Entry) Private() bool { return e.request.plan.InPrivate(e.Path) }

// Folder returns a handle on the folder that holds the entry.
func (e *Entry) Folder() (int, error) {
	if e.dir == nil {
		// The path is locked, so it still leads to the folder in which the file was found.
		dir, err := e.request.newNode(openHandle(unix.AT_FDCWD, path.Dir(e.Path), unix.O_DIRECTORY, unix.RESOLVE_NO_SYMLINKS))
		if err != nil {
			return -1, err
		}
		e.dir = dir
	}
	return e.dir.fd, nil
}

// FolderStat describes the folder as File does the file. It follows Folder.
func (e *Entry) FolderStat() *unix.Statx_t { return &e.dir.stat }

// File returns a handle on what has the name, a symlink itself if it is one, or ENOENT. The
// description holds the type, mode, owner, link count, inode and time of birth.
func (e *Entry) File() (int, *unix.Statx_t, error) {
	if e.file == nil {
		if err := e.Refresh(); err != nil {
			return -1, nil, err
		}
	}
	return e.file.fd, &e.file.stat, nil
}

// Refresh looks the name up again. The change is then applied to what has it now.
func (e *Entry) Refresh() error {
	dir, err := e.Folder()
	if err != nil {
		return err
	}
	file, err := e.request.newNode(openHandle(dir, e.Name, unix.O_NOFOLLOW, 0))
	if err != nil {
		return err
	}
	file.path, e.file = e.Path, file
	return nil
}

// perform is the way of a change to a name, whose entries must be held: judge it, then apply it.
func (r *request) perform(c *Change, do func() error) error {
	if err := r.judge(c); err != nil {
		return err
	}
	if c.instead != nil {
		return r.put(c.Entry, *c.instead, time.Time{})
	}
	return r.apply(c, do)
}

// apply makes a change that has been judged, and shows it to the observer.
func (r *request) apply(c *Change, do func() error) error {
	if c.Op == Create || c.Op == Link {
		// An observer that heard of it would take the file that is there for the command's own.
		if err := vacant(c.Entry); err != nil {
			return err
		}
	}
	return r.act(func() error {
		if err := r.cfg.Observer.Before(c); err != nil {
			return err
		}
		err := r.tracked(c, do)
		r.cfg.Observer.After(c, err)
		r.noticeWiring(c)
		return err
	})
}

// vacant returns EEXIST if anything has the entry's name.
func vacant(e *Entry) error {
	_, err := e.stat()
	switch {
	case err == nil:
		return unix.EEXIST
	case errors.Is(err, unix.ENOENT):
		return nil
	}
	return err
}

// applyMasked is apply under the caller's umask.
func (r *request) applyMasked(c *Change, create func() error) error {
	umask, err := r.umask()
	if err != nil {
		return err
	}
	return r.apply(c, func() error { return r.call.WithUmask(umask, create) })
}

// alter applies a Write or SetMetadata to a file that has been held and judged. do gets the file
// that has the name after the observer has seen it.
func (r *request) alter(c Change, n *node, do func(*node) error) error {
	if n.foreign || n.deleted || c.Op == Write && !n.is(unix.S_IFREG) {
		// Nothing in the tree changes. A pipe or a device may make the call wait, so it holds no lock.
		r.lock.release()
		return r.act(func() error { return do(n) })
	}
	c.Entry = r.entryFor(n)
	return r.apply(&c, func() error { return do(c.Entry.file) })
}

// entryFor is the name under which a file was located.
func (r *request) entryFor(n *node) *Entry {
	return &Entry{request: r, Path: n.path, Name: path.Base(n.path), file: n}
}

// act runs do unless the caller has gone, in which case what we read may be another process's.
func (r *request) act(do func() error) error {
	if r.call != nil && !r.call.Valid() {
		return unix.ESRCH
	}
	return do()
}

// refuse reports a refusal and returns its errno. near is a handle on the target or its folder.
func (r *request) refuse(why *refusal, near int) error {
	r.cfg.Observer.Refused(Refusal{Op: why.op, Target: why.target, Decision: why.decision, Program: r.program()})
	if fs, err := filesystem(near); err == nil && why.op != "read" && fs.Flags&unix.ST_RDONLY != 0 {
		return unix.EROFS
	}
	return unix.EACCES
}
