package broker

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// No sandbox ever has a protected file open for writing. It gets a stand-in, a file in memory that
// starts with the same content. When it has finished, a copy of that is judged and lands or does not.
// Telling when it has finished is guesswork, and safety does not rest on it: whenever a stand-in is
// settled, only judged content lands.

const (
	maxStandIns = 256
	// sweepEvery bounds how long a finished stand-in waits if the sandbox makes no further call.
	sweepEvery = 5 * time.Millisecond
	// parkedFor is how long a temporary file has to be renamed, before it is judged under its own name.
	parkedFor = 5 * time.Second
)

type standIn struct {
	// file is ours, and read-only so that it does not count as a writer.
	file   *os.File
	id     inode
	writer *writer
	// stderr is the writer's, or nil.
	stderr *os.File
	// exclusive says that it was created with O_EXCL, and mappable that it was opened for reading too.
	exclusive, mappable bool

	// path is nil once the file has been removed.
	path atomic.Pointer[string]
	// parked is when it was left, finished, to wait for a rename.
	parked atomic.Pointer[time.Time]

	// mu is held while it is settled, which takes the path lock, so it is never taken under that.
	mu sync.Mutex
	// judged is the content that needs no judging again, and verdict what became of it.
	judged  digest
	verdict error
	retired bool
}

type digest struct {
	mode uint32
	sum  [sha256.Size]byte
}

func digestOf(c wire.Content) digest { return digest{c.Mode, sha256.Sum256(c.Data)} }

// released reports whether no descriptor or mapping can write s any more. Only then does the kernel grant a read lease.
func (s *standIn) released() bool {
	released := true
	if conn, err := s.file.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { // it fails only once s is retired
			if _, err := unix.FcntlInt(fd, unix.F_SETLEASE, unix.F_RDLCK); err != nil {
				released = false
				return
			}
			_, _ = unix.FcntlInt(fd, unix.F_SETLEASE, unix.F_UNLCK) // it ends with the file in any case
		})
	}
	return released
}

// standIns are those that have not been settled for good.
type standIns struct {
	mu sync.Mutex
	// list is replaced, never changed, so that a call can read it without the mutex.
	list     atomic.Pointer[[]*standIn]
	sweeping bool
	// refused is the last exclusive one that was refused.
	refused atomic.Pointer[standIn]
	// handing is held from finding a free descriptor number to filling it.
	handing sync.Mutex
}

func (all *standIns) all() []*standIn {
	if list := all.list.Load(); list != nil {
		return *list
	}
	return nil
}

// at returns the newest stand-in for a path, or nil.
func (all *standIns) at(p string) *standIn {
	for _, s := range slices.Backward(all.all()) {
		if s.isFor(p) {
			return s
		}
	}
	return nil
}

func (s *standIn) isFor(p string) bool {
	own := s.path.Load()
	return own != nil && *own == p
}

func (b *Broker) addStandIn(s *standIn) {
	b.standIns.mu.Lock()
	defer b.standIns.mu.Unlock()
	list := append(slices.Clone(b.standIns.all()), s)
	b.standIns.list.Store(&list)
	if !b.standIns.sweeping {
		b.standIns.sweeping = true
		go b.keepSweeping()
	}
}

// retire needs s.mu.
func (b *Broker) retire(s *standIn) {
	s.retired = true
	s.file.Close()
	s.stderr.Close()
	b.standIns.mu.Lock()
	defer b.standIns.mu.Unlock()
	list := slices.DeleteFunc(slices.Clone(b.standIns.all()), func(other *standIn) bool { return other == s })
	b.standIns.list.Store(&list)
}

// keepSweeping ends with the last stand-in, so that an idle sandbox has no timer running.
func (b *Broker) keepSweeping() {
	for more := true; more; {
		time.Sleep(sweepEvery)
		b.sweep()
		b.standIns.mu.Lock()
		more = len(b.standIns.all()) > 0
		b.standIns.sweeping = more
		b.standIns.mu.Unlock()
	}
}

// sweep settles the stand-ins whose writers have let go of them unseen. Every trapped call begins
// with it, and so does every program, which therefore finds what the one before it wrote.
func (b *Broker) sweep() {
	for _, s := range b.standIns.all() {
		switch since := s.parked.Load(); {
		case since == nil && s.released():
			s.mu.Lock()
			b.finish(s, true)
			s.mu.Unlock()
		case since != nil && (time.Since(*since) > parkedFor || s.path.Load() == nil) && s.mu.TryLock():
			// Whoever has the mutex is renaming it, and may be waiting for the person.
			b.finish(s, false)
			s.mu.Unlock()
		}
	}
}

// Flush settles every stand-in. It is for when the sandbox's processes have ended.
func (b *Broker) Flush() {
	for _, s := range b.standIns.all() {
		s.mu.Lock()
		b.finish(s, false)
		s.mu.Unlock()
	}
}

// finish settles a stand-in whose writer has gone on, and retires it unless it is parked. It needs s.mu.
func (b *Broker) finish(s *standIn, mayPark bool) {
	if s.retired || mayPark && s.parked.Load() != nil {
		return
	}
	if r, err := b.begin(nil); err == nil {
		defer b.end(r)
		if p := s.path.Load(); mayPark && p != nil && looksTemporary(*p) && r.settle(s, wire.Trial) != nil {
			now := time.Now()
			s.parked.Store(&now)
			return
		}
		_ = r.settle(s, wire.Late) // the writer has been told, as far as it can be
	}
	b.retire(s)
}

// settle lands what a stand-in holds now, if that is permitted. It needs s.mu.
func (r *request) settle(s *standIn, manner wire.Manner) error {
	p := s.path.Load()
	if p == nil || s.retired {
		return nil
	}
	content, modified, err := readContent(wire.Descriptor(s.file))
	offered := digestOf(content)
	if offered == s.judged && (err == nil || s.verdict != nil) {
		return s.verdict
	}
	r.hearing = hearing{writer: s.writer, manner: manner}
	if err == nil {
		err = r.land(*p, content, modified)
	} else if manner != wire.Trial {
		err = r.cannotJudge(builtIn("write", *p, "protected"), err, -1)
	}
	r.lock.release()
	if err != nil && manner == wire.Trial {
		return err
	}
	s.judged, s.verdict = offered, err
	if err == nil {
		return nil
	}
	// Git, which creates files so, does not always look at the result of a close.
	if manner == wire.Late || s.exclusive {
		s.explain(*p, cmp.Or(r.hearing.answer.Remedy, err.Error()))
	}
	if r.hearing.answer.Hushed {
		s.verdict = nil
	} else if s.exclusive {
		r.standIns.refused.Store(s)
	}
	return s.verdict
}

// explain tells of a refusal where the writer's own errors go, since no call is left that could fail.
func (s *standIn) explain(p, reason string) {
	if s.stderr == nil {
		return
	}
	// A full pipe must not hold up the broker.
	ready := []unix.PollFd{{Fd: int32(wire.Descriptor(s.stderr)), Events: unix.POLLOUT}}
	if _, err := unix.Poll(ready, 0); err == nil && ready[0].Revents == unix.POLLOUT {
		line := "paddock: " + printable.Text(p+" is protected and was not changed: "+reason) + "\n"
		_, _ = unix.Write(int(ready[0].Fd), []byte(line)) // the denial is in the log as well
	}
}

// looksTemporary guesses that a file is written only to be renamed, as git's locks and the drafts of
// editors and sed are. Such a stand-in is parked when it is closed, and judged under the name that it gets.
func looksTemporary(p string) bool {
	name := strings.ToLower(path.Base(p))
	const sedName = "sedXXXXXX"
	_, tail, _ := strings.Cut(name[1:], ".")
	numbered := len(path.Ext(tail)) > 4 && strings.Trim(path.Ext(tail), ".0123456789") == ""
	return strings.HasSuffix(name, ".lock") || strings.HasSuffix(name, "~") || strings.Contains(name, ".tmp") || numbered ||
		strings.HasPrefix(name, "tmp") || strings.HasPrefix(name, "sed") && len(name) == len(sedName) && tail == ""
}

// standInFor returns the stand-in that a program takes to be at a path where there is no file, or nil.
func (r *request) standInFor(e *Entry) *standIn {
	s := r.standIns.at(e.Path)
	if s == nil {
		return nil
	}
	if _, err := e.stat(); !errors.Is(err, unix.ENOENT) {
		return nil
	}
	return s
}

// renameStandIn lands a stand-in under another name, which it keeps for what is still written to it.
func (r *request) renameStandIn(s *standIn, to *Entry) error {
	r.lock.release()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.retired {
		return errAgain
	}
	content, modified, err := readContent(wire.Descriptor(s.file))
	if err != nil {
		return r.cannotJudge(builtIn("write", to.Path, "protected"), err, to.dir.fd)
	}
	if err := r.land(to.Path, content, modified); err != nil && !errors.Is(err, errNeedless) {
		if remedy := r.hearing.answer.Remedy; remedy != "" {
			s.explain(to.Path, remedy)
		}
		s.judged, s.verdict = digestOf(content), err // so that it is not proposed under its own name too
		return err
	}
	s.judged, s.verdict = digestOf(content), nil
	s.path.Store(&to.Path)
	if s.parked.Load() != nil {
		r.retire(s)
	}
	return nil
}
