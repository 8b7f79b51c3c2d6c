package broker

import (
	"errors"
	"maps"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// made remembers the folders that this run has made, and the files that it has made under hidden names.
// It may change those files. If their folder is its own too, it may also read them, until someone else
// writes to one. What is not remembered counts as the person's.
type made struct {
	mu      sync.Mutex
	entries map[inode]*origin
	// writing holds a descriptor of ours on each file whose last version is not known yet.
	writing map[*origin]int
	pending atomic.Bool
}

type origin struct {
	readable bool
	// watched says that a rule names the file itself, which is then one that a person would fill in.
	watched bool
	// left is the file as the run's last writer left it.
	left version
}

type version struct {
	modified unix.Timespec
	size     int64
}

func versionOf(fd int) version {
	st := unix.Stat_t{Size: -1}
	_ = unix.Fstat(fd, &st)
	return version{st.Mtim, st.Size}
}

const maxMade, maxWriting = 1 << 19, 64

func (m *made) add(st *unix.Statx_t, o *origin) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		m.entries, m.writing = map[inode]*origin{}, map[*origin]int{}
	}
	if len(m.entries) < maxMade {
		m.entries[inodeOf(st)] = o
	}
}

func (m *made) has(st *unix.Statx_t) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.entries[inodeOf(st)] != nil
}

// owns reports whether the run may read a file under a hidden name.
func (m *made) owns(n *node) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	o := m.entries[inodeOf(&n.stat)]
	if o == nil {
		return false
	}
	if _, open := m.writing[o]; o.watched && !open && o.left != versionOf(n.fd) {
		delete(m.entries, inodeOf(&n.stat))
		return false
	}
	return o.readable
}

// reopened hears that the run is about to change a file that it may read.
func (m *made) reopened(r *request, n *node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	o := m.entries[inodeOf(&n.stat)]
	if _, open := m.writing[o]; o == nil || !o.watched || open || len(m.writing) >= maxWriting {
		return
	}
	if fd, err := r.reopen(n.fd, unix.O_RDONLY|unix.O_NONBLOCK); err == nil {
		m.writing[o] = fd
		m.pending.Store(true)
	}
}

// settle notes the version of each file that has no writer any more. Every trapped call begins with it.
func (m *made) settle() {
	if !m.pending.Load() {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.writing, func(o *origin, fd int) bool {
		// The kernel grants a read lease only on a file that nobody can write. It ends with our descriptor.
		if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK); errors.Is(err, unix.EAGAIN) {
			return false
		}
		o.left = versionOf(fd)
		unix.Close(fd)
		return true
	})
	m.pending.Store(len(m.writing) > 0)
}

// createHidden makes a file under a hidden name. Unless its folder is the run's own, the descriptor cannot read.
func (r *request) createHidden(e *Entry, o openArgs) (int, error) {
	own, flags := r.madeAt(e.dir.path), o.flags
	if !own {
		flags = flags&^unix.O_ACCMODE | unix.O_WRONLY
	}
	fd, err := unix.Openat(e.dir.fd, e.Name, flags|unix.O_EXCL|unix.O_CLOEXEC, o.mode)
	// By its descriptor, since the name may be the person's file's by now.
	if n := (&node{fd: fd}); err == nil && statAt(fd, "", &n.stat) == nil {
		r.made.add(&n.stat, &origin{readable: own, watched: own && r.hiddenName(e.dir.path) == nil})
		r.made.reopened(r, n)
	}
	return fd, err
}

// tracked wraps a change so that made hears of it.
func (r *request) tracked(c *Change, do func() error) error {
	if !r.cfg.JudgesReads {
		return do()
	}
	var gone unix.Statx_t
	if c.Op == Remove || c.Op == Rename {
		gone, _ = c.Entry.stat()
	}
	if err := do(); err != nil {
		return err
	}
	if gone.Mask != 0 {
		// The next file may get its number.
		r.made.mu.Lock()
		delete(r.made.entries, inodeOf(&gone))
		r.made.mu.Unlock()
	}
	if c.Op == Create && (c.Type == unix.S_IFDIR || c.Type != unix.S_IFREG && r.hiddenName(c.Entry.Path) != nil) {
		if st, err := c.Entry.stat(); err == nil && uint32(st.Mode&unix.S_IFMT) == c.Type {
			r.made.add(&st, &origin{readable: c.Type == unix.S_IFDIR || r.madeAt(c.Entry.dir.path)})
		}
	}
	return nil
}
