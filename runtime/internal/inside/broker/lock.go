package broker

import (
	"errors"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/gitpath"
	"github.com/paddock-sandbox/paddock/policy"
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
	// stalled, if set, hears of a path that another broker would not let go of.
	stalled func(path string)
}

// lockPatience is how long another sandbox may keep a path. It needs microseconds, unless it has been stopped.
const lockPatience = 5 * time.Second

// atWork counts this process's calls that hold a lock and wait for none.
var atWork atomic.Int32

func (l *pathLock) set(mode lockMode, s span) error {
	err := unix.FcntlFlock(uintptr(l.fd), unix.F_OFD_SETLK, &unix.Flock_t{Type: int16(mode), Start: s.start, Len: s.length})
	if err == nil && !l.held {
		l.held = true
		atWork.Add(1)
	}
	return err
}

// await asks again and again, because the kernel's own wait has no end. A call of this sandbox's may
// take as long as it needs, as when it keeps a large file for the journal.
func (l *pathLock) await(mode lockMode, s span, path string) error {
	var began time.Time
	for pause := 20 * time.Microsecond; ; pause = min(2*pause, 5*time.Millisecond) {
		if err := l.set(mode, s); !errors.Is(err, unix.EAGAIN) {
			return err
		}
		if began.IsZero() {
			began = time.Now()
		}
		own := int32(0)
		if l.held {
			own = 1
		}
		others := atWork.Add(-own)
		time.Sleep(pause)
		if atWork.Add(own); others == 0 && time.Since(began) > lockPatience {
			if l.stalled != nil {
				l.stalled(path)
			}
			return unix.EBUSY
		}
	}
}

// reportStall puts the cause in the run's log, where the program's own error would not explain it.
func (r *request) reportStall(path string) {
	r.cfg.Observer.Refused(Refusal{Op: "write", Target: path, Decision: policy.Decision{
		Action: policy.Deny, Rule: "another sandbox is in the middle of a change there, and does not go on",
		Remedy: "it may be stopped: continue it, or end it; `paddock ps` lists it",
	}})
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
	return l.set(mode, spanOf(path)) == nil
}

// take waits for two paths, which may be the same, in an order that cannot deadlock.
func (l *pathLock) take(mode lockMode, a, b string) error {
	mode, a = widen(mode, a)
	mode, b = widen(mode, b)
	first, second := spanOf(a), spanOf(b)
	if second.before(first) {
		first, second, a, b = second, first, b, a
	}
	if err := l.await(mode, first, a); err != nil || second.start < first.start+first.length {
		return err
	}
	return l.await(mode, second, b)
}

func (l *pathLock) release() {
	if l.held {
		_ = l.set(unix.F_UNLCK, span{}) // unlocking a whole file cannot fail
		l.held = false
		atWork.Add(-1)
	}
}
