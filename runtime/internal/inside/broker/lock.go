package broker

import (
	"errors"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/gitpath"
)

// span is the byte range of the lock file that stands for a path and everything below it.
type span struct{ start, length int64 }

// spanOf gives each component a slot within its parent's span, so that the spans of two paths overlap
// whenever one lies below the other. A collision, or a path too deep to have its own slot, only makes
// a call wait for another. Brokers of different versions must agree on this function.
func spanOf(path string) span {
	const slotBits, fnvOffset, fnvPrime = 4, 2166136261, 16777619
	const lowerCase = 0x20 // some file systems ignore case
	s := span{length: 1 << 60}
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || s.length == 1 {
			continue
		}
		hash := uint32(fnvOffset)
		for i := range len(name) {
			hash = (hash ^ uint32(name[i]|lowerCase)) * fnvPrime
		}
		s.length >>= slotBits
		s.start += int64((hash*fnvPrime)>>(32-slotBits)) * s.length
	}
	return s
}

func (s span) before(t span) bool {
	return s.start < t.start || s.start == t.start && s.length > t.length
}

// lockMode is shared for adding a name, and exclusive for taking one away.
type lockMode int16

const (
	shared    lockMode = unix.F_RDLCK
	exclusive lockMode = unix.F_WRLCK
)

// pathLock keeps a path's meaning still between a check and the change, against every broker that
// shares the file. Calls on unrelated paths do not wait, and the kernel frees a dead broker's locks.
type pathLock struct {
	fd   int
	held bool
}

func (l *pathLock) set(command int, mode lockMode, s span) error {
	for {
		err := unix.FcntlFlock(uintptr(l.fd), command, &unix.Flock_t{Type: int16(mode), Start: s.start, Len: s.length})
		if !errors.Is(err, unix.EINTR) {
			l.held = l.held || err == nil
			return err
		}
	}
}

// widen has a name that can make its folder a git folder or a work tree lock that whole folder.
func widen(mode lockMode, p string) (lockMode, string) {
	if dir, name := path.Split(p); gitpath.IsDotGit(name) || gitpath.IsMarker(name) && !gitpath.IsDotGit(strings.TrimSuffix(dir, "/")) {
		return exclusive, dir
	}
	return mode, p
}

func (l *pathLock) try(mode lockMode, path string) bool {
	mode, path = widen(mode, path)
	return l.set(unix.F_OFD_SETLK, mode, spanOf(path)) == nil
}

// take waits for two paths, which may be the same, in an order that cannot deadlock.
func (l *pathLock) take(mode lockMode, a, b string) error {
	mode, a = widen(mode, a)
	mode, b = widen(mode, b)
	first, second := spanOf(a), spanOf(b)
	if second.before(first) {
		first, second = second, first
	}
	if err := l.set(unix.F_OFD_SETLKW, mode, first); err != nil || second.start < first.start+first.length {
		return err
	}
	return l.set(unix.F_OFD_SETLKW, mode, second)
}

func (l *pathLock) release() {
	if l.held {
		_ = l.set(unix.F_OFD_SETLK, unix.F_UNLCK, span{}) // unlocking a whole file cannot fail
		l.held = false
	}
}
