package broker

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/policy"
)

// git replaces a config file by renaming NAME.lock over it, so the lock is protected too: a command
// that could swap it would have git outside install its content. But `git submodule update` and
// `git branch -m` rewrite the config even when nothing changes, and give up if they cannot.
// They get a lock that exists only in memory, whose rename succeeds if it would change nothing.

const lockSuffix = ".lock"

// standIns are those locks.
type standIns struct {
	mu    sync.Mutex
	files map[standInKey]*os.File
}

// standInKey has the process, so that a killed git leaves no lock in the next one's way.
type standInKey struct {
	path string
	tgid int
}

// swap stores a file, or nothing if it is nil, and returns the one before for the caller to close.
func (s *standIns) swap(key standInKey, file *os.File) *os.File {
	const limit = 64
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.files[key]
	if delete(s.files, key); file == nil {
		return before
	}
	if s.files == nil || len(s.files) >= limit {
		for _, abandoned := range s.files {
			abandoned.Close()
		}
		s.files = map[standInKey]*os.File{}
	}
	s.files[key] = file
	return before
}

// configLock reports whether a path is the lock of a protected config file, and gives the caller's key to it.
func (r *request) configLock(path string) (key standInKey, ok bool) {
	listed := func(path string) bool {
		return slices.ContainsFunc(r.plan.Protected, func(p policy.Protected) bool { return p.Path == path })
	}
	config, ok := strings.CutSuffix(path, lockSuffix)
	if !ok || !listed(path) || !listed(config) || r.write(path) == nil {
		return key, false
	}
	tgid, err := r.call.Tgid()
	return standInKey{path, tgid}, err == nil
}

func (r *request) createStandIn(key standInKey, o openArgs) error {
	fd, err := unix.MemfdCreate("git config lock", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	err = r.give(o)(r.reopen(fd, unix.O_RDWR))
	r.standIns.swap(key, os.NewFile(uintptr(fd), key.path)).Close()
	return err
}

// takeStandIn removes and returns the caller's stand-in at a path, or nil.
func (r *request) takeStandIn(path string) *os.File {
	if key, ok := r.configLock(path); ok {
		return r.standIns.swap(key, nil)
	}
	return nil
}

// standInAt finds a stand-in for a change of mode, which git makes by name.
func (r *request) standInAt(at int, addr uint64) (*node, error) {
	e, err := r.entryAt(at, addr)
	if err != nil || !strings.HasSuffix(e.Name, lockSuffix) || r.locate(e.dir) != nil {
		return nil, unix.ENOENT
	}
	key, ok := r.configLock(join(e.dir.path, e.Name))
	r.standIns.mu.Lock()
	defer r.standIns.mu.Unlock()
	if file := r.standIns.files[key]; ok && file != nil {
		return r.newNode(r.reopen(int(file.Fd()), unix.O_PATH))
	}
	return nil, unix.ENOENT
}

// commitStandIn judges the rename of a stand-in over its config. Neither outcome touches the disk.
func (r *request) commitStandIn(lock *os.File, config *Entry) error {
	defer lock.Close()
	why := r.write(config.Path)
	if why == nil {
		why = r.write(config.Path + lockSuffix)
	}
	// Without the right to read, the answer would tell what a hidden file holds.
	if !r.callerIsGitConfig() && r.read(config.Path) == nil && r.holdsSame(config, lock) {
		return nil
	}
	return r.refuse(why, config.dir.fd)
}

// callerIsGitConfig is for installers of hooks. husky stops quietly if `git config` fails,
// and otherwise goes on to rewrite its protected folder, which fails `npm install`.
func (r *request) callerIsGitConfig() bool {
	fd, err := r.keep(r.call.OpenProc("cmdline", unix.O_RDONLY))
	if err != nil {
		return false
	}
	n, _ := unix.Read(fd, r.buffer[:])
	return bytes.Contains(r.buffer[:max(n, 0)], []byte("\x00config\x00"))
}

func (r *request) holdsSame(e *Entry, other io.Reader) bool {
	const limit = 4 << 20
	n, err := r.newNode(openHandle(e.dir.fd, e.Name, unix.O_NOFOLLOW, 0))
	if err != nil || !n.is(unix.S_IFREG) {
		return false
	}
	fd, err := r.reopen(n.fd, unix.O_RDONLY)
	if err != nil {
		return false
	}
	file := os.NewFile(uintptr(fd), e.Path)
	defer file.Close()
	held, err := io.ReadAll(io.LimitReader(file, limit))
	if err != nil || len(held) == limit {
		return false
	}
	offered, err := io.ReadAll(io.LimitReader(other, int64(len(held))+1))
	return err == nil && bytes.Equal(held, offered)
}
