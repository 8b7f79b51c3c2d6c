package history

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
)

// tree reaches the host's files one name at a time, by handles, so that it follows no link that a run
// may have left, at any length of path. It keeps the way to the last folder open.
type tree struct {
	way []openFolder
	// unlock, if set, lets the owner into a folder that is closed to them.
	unlock func(*slot) error
	// unlocked has the modes that those folders had, which stat still gives.
	unlocked map[*slot]uint32
}

type openFolder struct {
	slot *slot
	fd   int
}

func (t *tree) close() { t.leave(0) }

func (t *tree) leave(depth int) {
	for _, folder := range t.way[depth:] {
		unix.Close(folder.fd)
	}
	t.way = t.way[:depth]
}

// folder returns a handle that is good until the next call. A link gives ENOTDIR.
func (t *tree) folder(s *slot) (int, error) {
	for depth := len(t.way); depth > 0; depth-- {
		if t.way[depth-1].slot == s {
			t.leave(depth)
			return t.way[depth-1].fd, nil
		}
	}
	fd := -1
	open := func(dir int, name string) (err error) {
		fd, err = unix.Openat(dir, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		return err
	}
	var err error
	if s.parent == nil {
		err = open(unix.AT_FDCWD, "/")
	} else {
		err = t.in(s, open)
	}
	if err == nil {
		t.way = append(t.way, openFolder{s, fd})
	}
	return fd, err
}

// in calls use with a slot's folder and name, and once more if that took unlocking the folder.
func (t *tree) in(s *slot, use func(dir int, name string) error) error {
	for unlocked := t.unlock == nil; ; unlocked = true {
		dir, err := t.folder(s.parent)
		if err != nil {
			return err
		}
		if err = use(dir, s.name); unlocked || !errors.Is(err, unix.EACCES) || t.unlock(s.parent) != nil {
			return err
		}
	}
}

// stat describes what is at a slot. Nothing is there if no folders lead to it.
func (t *tree) stat(s *slot) (state journal.State, err error) {
	err = t.in(s, func(dir int, name string) (err error) {
		state, err = journal.Stat(dir, name)
		return err
	})
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		err = nil
	}
	if mode, ok := t.unlocked[s]; ok && state.Is(unix.S_IFDIR) {
		state.Mode = mode
	}
	return state, err
}

// list returns the names in a folder.
func (t *tree) list(s *slot) (names []string, err error) {
	err = t.in(&slot{name: ".", parent: s}, func(dir int, name string) error {
		fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		folder := os.NewFile(uintptr(fd), "folder")
		defer folder.Close()
		names, err = folder.Readdirnames(-1)
		return err
	})
	return names, err
}

// at returns the model's slot for a name in s, or else one that is no part of the model.
func (s *slot) at(name string) *slot {
	if kid := s.kids[name]; kid != nil {
		return kid
	}
	return &slot{name: name, parent: s}
}

// expand meets what lies in the folders that the run moved, which the journal does not list. It returns
// the slots of the files that someone has written there since. Those stay where they are.
func (m *model) expand(t *tree) (strays []*slot, err error) {
	if len(m.moved) == 0 {
		return nil, nil
	}
	m.root.walk(func(s *slot) bool {
		if s.now == nil || !s.now.folder || err != nil {
			return false
		}
		if s.now.home == nil || s.now.home == s {
			return true
		}
		names, failure := t.list(s)
		if failure != nil && !errors.Is(failure, unix.ENOENT) && !errors.Is(failure, unix.ENOTDIR) {
			strays = append(strays, s)
		}
		moved := m.firstMove(s, m.last)
		for _, name := range names {
			if name == m.run.draftName() {
				continue
			}
			kid := m.kid(s, name)
			if kid.known && (kid.now == nil || !kid.now.folder || kid.now.first != 0 || kid.now.home == nil) {
				continue
			}
			state, _ := t.stat(kid)
			if other := m.shared[state.ID]; other != nil && !kid.known {
				m.found(kid, other) // what changed it was done through another name
				continue
			}
			if !kid.known && (!state.Exists() || state.Changed > moved && state.Modified > moved && (!state.Is(unix.S_IFDIR) || state.Born > moved)) {
				strays = append(strays, kid)
				continue
			}
			if !kid.known {
				m.found(kid, &thing{folder: state.Is(unix.S_IFDIR)})
			}
			seen := &sighting{State: state}
			_ = t.handle(kid, func(fd int) error { seen.xattrs = journal.ReadXattrs(fd); return nil })
			m.unrecorded[kid.now], kid.now.doubtful = seen, state.Changed > moved
		}
		if m.limit > 0 && m.slots > m.limit {
			err = errTooMany
		}
		return true
	})
	return strays, err
}

// handle calls use with an O_PATH handle on what is at a slot.
func (t *tree) handle(s *slot, use func(fd int) error) error {
	return t.in(s, func(dir int, name string) error {
		fd, err := unix.Openat(dir, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		return use(fd)
	})
}
