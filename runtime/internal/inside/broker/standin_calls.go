package broker

import (
	"bufio"
	"errors"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/gitpath"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/notify"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
	"github.com/paddock-sandbox/paddock/seccomp"
)

// standInCalls are trapped only for the sake of stand-ins, and change nothing themselves.
func standInCalls() map[int32]operation {
	return map[int32]operation{
		unix.SYS_CLOSE: func(r *request) error { return r.close(r.num(0)) },
		unix.SYS_FSTAT: func(r *request) error { return r.fstat(r.num(0), r.arg(1)) },
		sysFstatat: func(r *request) error {
			if p, err := r.call.String(r.arg(1)); err != nil || p != "" || r.num(3)&unix.AT_EMPTY_PATH == 0 {
				return errContinue
			}
			return r.fstat(r.num(0), r.arg(2))
		},
		// The C libraries make this call as a program starts, before a signal handler could interrupt it.
		unix.SYS_SET_TID_ADDRESS: func(*request) error { return errContinue },
	}
}

// openStandIn answers a write-open of a protected path, whose entry must be held.
func (r *request) openStandIn(e *Entry, g *guard, o openArgs) error {
	why := g.refusal("write", e.Path)
	// With a stand-in for a file that it may not read, a program could guess what that holds.
	if o.has(wire.ExactOpen) || !o.canWrite() || r.read(e.Path) != nil || !r.whole.HasJudge(e.Path) && !looksTemporary(e.Path) {
		return r.refuse(why, e.dir.fd)
	}
	held, err := r.heldBy(e)
	// A lock that exists is that of a git outside.
	if err != nil || !held.Absent() && (!held.Is(unix.S_IFREG) || g.role == gitpath.ConfigLock) {
		return r.cannotJudge(why, err, e.dir.fd)
	}
	held = r.asShown(e.Path, held)
	s := &standIn{writer: r.writer(), exclusive: o.exclusive(), mappable: o.reads()}
	start := held
	if held.Absent() {
		if start.Mode, err = r.modeOfNew(e, o); err != nil {
			return err
		}
	} else if s.judged = digestOf(held); unix.Access(procPath(e.file.fd), unix.W_OK) != nil {
		return unix.EACCES
	}
	if o.has(unix.O_TRUNC) {
		start.Data = nil
	}
	if len(r.standIns.all()) >= maxStandIns {
		return unix.ENFILE
	}
	theirs, err := r.makeStandIn(s, start, o)
	if err != nil {
		return err
	}
	s.stderr = r.callersStderr()
	s.path.Store(&e.Path)
	r.addStandIn(s)
	r.hand(theirs, o.has(unix.O_CLOEXEC))
	return nil
}

// callersStderr is nil unless the caller could write there itself.
func (r *request) callersStderr() *os.File {
	fd, err := r.call.File(unix.Stderr)
	if err != nil {
		n, unknown := r.descriptorByProc(unix.Stderr)
		if unknown != nil || !n.alreadyGives(openArgs{flags: unix.O_WRONLY}) {
			return nil
		}
		if fd, err = r.reopen(n.fd, unix.O_WRONLY|unix.O_APPEND|unix.O_NONBLOCK); err != nil {
			return nil
		}
	}
	return os.NewFile(uintptr(fd), "stderr")
}

// modeOfNew also fails an exclusive open as if the stand-ins that have not landed were files.
func (r *request) modeOfNew(e *Entry, o openArgs) (uint32, error) {
	if o.exclusive() {
		// After a close that failed, git tries once more and then checks only the open.
		if last := r.standIns.refused.Swap(nil); last != nil && last.isFor(e.Path) && last.writer.PID == r.writer().PID {
			return 0, unix.EACCES
		}
		if other := r.standIns.at(e.Path); other != nil {
			if unix.Kill(other.writer.PID, 0) == nil {
				return 0, unix.EEXIST
			}
			other.path.Store(nil) // a lock that a killed program left
		}
	}
	umask, err := r.umask()
	return unix.S_IFREG | o.mode&0o777&^uint32(umask), err
}

// makeStandIn sets s.file and s.id, and returns the caller's descriptor.
func (r *request) makeStandIn(s *standIn, start wire.Content, o openArgs) (theirs int, err error) {
	fd, err := unix.MemfdCreate("paddock-stand-in", unix.MFD_CLOEXEC)
	if err != nil {
		return -1, err
	}
	memory := os.NewFile(uintptr(fd), "stand-in")
	defer memory.Close()
	var st unix.Statx_t
	if _, err := memory.Write(start.Data); err != nil {
		return -1, err
	}
	if err := statAt(fd, "", &st); err != nil {
		return -1, err
	}
	ours, err := r.reopen(fd, unix.O_RDONLY)
	if err != nil {
		return -1, err
	}
	s.file, s.id = os.NewFile(uintptr(ours), "stand-in"), inodeOf(&st)
	if theirs, err = r.reopen(fd, o.flags&(unix.O_ACCMODE|unix.O_APPEND|unix.O_NONBLOCK)); err != nil {
		s.file.Close()
		return -1, err
	}
	_ = unix.Fchmod(fd, start.Mode&0o777) // a host can forbid the execute bits, and the content is then refused
	return theirs, nil
}

// hand gives the caller a stand-in at a number whose close is trapped. Where none can be had, it takes
// the usual number, and the stand-in is settled by a sweep.
func (r *request) hand(fd int, cloexec bool) {
	r.standIns.handing.Lock()
	defer r.standIns.handing.Unlock()
	r.reply = notify.Descriptor(fd, cloexec)
	// A program that has closed one of its standard streams expects the open to take that place.
	if r.freeNumber(unix.Stdin) || r.freeNumber(unix.Stdout) || r.freeNumber(unix.Stderr) {
		return
	}
	// From the top, because another thread may be about to take the lowest free one.
	for number := seccomp.FirstWatched + seccomp.Watched - 1; number >= seccomp.FirstWatched; number-- {
		if id, open := r.inodeAt(number); open && id != r.spent.id {
			continue
		}
		if r.call.Replace(number, fd, cloexec) == nil {
			unix.Close(fd)
			r.reply = notify.Value(int64(number))
		}
		return
	}
}

func (r *request) freeNumber(fd int) bool {
	_, open := r.inodeAt(fd)
	return !open
}

// inodeAt identifies the file behind one of the caller's descriptors.
func (r *request) inodeAt(fd int) (id inode, open bool) {
	handle, err := r.call.OpenProc("fd/"+strconv.Itoa(fd), unix.O_PATH)
	if err != nil {
		return id, !errors.Is(err, unix.ENOENT)
	}
	defer unix.Close(handle)
	var st unix.Statx_t
	_ = statAt(handle, "", &st) // then it is no file of ours
	return inodeOf(&st), true
}

func (r *request) standInAt(fd int) *standIn {
	id, _ := r.inodeAt(fd)
	for _, s := range r.standIns.all() {
		if s.id == id {
			return s
		}
	}
	return nil
}

// close settles a stand-in if this looks like the end of its writing, so that a refusal can be the
// call's error. Leaving a close to the kernel is safe whatever it turns out to close.
func (r *request) close(fd int) error {
	s := r.standInAt(fd)
	if s == nil || !r.endsWriting(s, fd) {
		return errContinue
	}
	if p := s.path.Load(); p == nil || looksTemporary(*p) {
		return errContinue
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	err := r.settle(s, wire.Waiting)
	if err == nil {
		return errContinue
	}
	// A call that we fail is not run, so the stand-in is taken away by putting an empty file in its place.
	_ = r.call.Replace(fd, r.spent.fd, true) // it fails only if the caller has gone
	return err
}

// endsWriting is false for a shell that closes the original of a redirection, for a child that tidies
// up what it has inherited, and for a program that goes on through a mapping.
func (r *request) endsWriting(s *standIn, closing int) bool {
	if pid, _ := r.call.Tgid(); closing > unix.Stdout && pid != s.writer.PID {
		return false
	}
	descriptors, err := r.keep(r.call.OpenProc("fd", unix.O_PATH))
	if err != nil {
		return false
	}
	err = eachEntry(descriptors, ".", func(_ int, name string, _ kind) error {
		if fd, _ := strconv.Atoi(name); fd != closing && r.standInAt(fd) == s {
			return errStop
		}
		return nil
	})
	return err == nil && (!s.mappable || !r.hasMapped(s))
}

func (r *request) hasMapped(s *standIn) bool {
	fd, err := r.call.OpenProc("maps", unix.O_RDONLY)
	if err != nil {
		return false
	}
	maps := os.NewFile(uintptr(fd), "maps")
	defer maps.Close()
	number := " " + strconv.FormatUint(s.id.number, 10) + " "
	for lines := bufio.NewScanner(maps); lines.Scan(); {
		if line := lines.Text(); strings.Contains(line, "/memfd:") && strings.Contains(line, number) {
			return true
		}
	}
	return false
}

// fstat lands a new file early if it can, and describes what has landed. Git keeps this answer in
// its index, and would otherwise take each protected file that it has checked out to be modified.
func (r *request) fstat(fd int, addr uint64) error {
	s := r.standInAt(fd)
	if s == nil || !s.exclusive {
		return errContinue
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var st unix.Stat_t
	if p := s.path.Load(); p == nil || r.settle(s, wire.Trial) != nil || unix.Lstat(*p, &st) != nil {
		return errContinue
	}
	return r.call.Write(addr, unsafe.Slice((*byte)(unsafe.Pointer(&st)), unsafe.Sizeof(st)))
}

// standInNamed finds a stand-in for a change of metadata by name, as git makes to a lock.
func (r *request) standInNamed(at int, addr uint64) (*node, error) {
	if len(r.standIns.all()) == 0 {
		return nil, unix.ENOENT
	}
	e, err := r.entryAt(at, addr)
	if err != nil || r.locate(e.dir) != nil || e.dir.foreign {
		return nil, unix.ENOENT
	}
	s := r.standIns.at(join(e.dir.path, e.Name))
	if s == nil {
		return nil, unix.ENOENT
	}
	// The file says whether it is still open, so the number cannot have passed to another.
	handle, err := -1, error(unix.ENOENT)
	if conn, closed := s.file.SyscallConn(); closed == nil {
		_ = conn.Control(func(fd uintptr) { handle, err = r.reopen(int(fd), unix.O_PATH) })
	}
	return r.newNode(handle, err)
}

// spentFile is an empty, read-only file that takes the place of a stand-in whose close has failed.
type spentFile struct {
	fd int
	id inode
}

func (b *Broker) openSpent() error {
	fd, err := unix.MemfdCreate("paddock-closed", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return err
	}
	var st unix.Statx_t
	_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_GROW|unix.F_SEAL_WRITE)
	err = errors.Join(err, statAt(fd, "", &st))
	b.spent = spentFile{fd, inodeOf(&st)}
	return err
}
