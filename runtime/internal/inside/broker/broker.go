// Package broker performs, for a confined command, the file changes that the plan allows.
//
// Each handler copies the call's arguments once, resolves them to handles, asks the plan about the
// handles' real paths, and acts on those handles. Nothing the caller changes afterwards matters.
package broker

import (
	"errors"
	"maps"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/notify"
)

// Config describes the sandbox that the broker serves.
type Config struct {
	Plan *policy.Plan
	// Masks are the paths that a read mask covers.
	Masks []string
	// Backstop says that Landlock confines the callers, and TruncateRight that it governs truncation.
	Backstop, TruncateRight bool
	// ExactBind says that no bind may be left to the kernel, because the network is the host's.
	ExactBind bool
	// OwnMounts says that the sandbox has a mount namespace, so no inherited file lies on its mounts.
	OwnMounts bool
	// Shm is the folder that stands in for /dev/shm, where no private one can be mounted.
	Shm string
	// Lock is a file that all of the user's brokers share and no command can open.
	// Without it, calls are ordered only within this sandbox.
	Lock *os.File
	// Denied hears of each refusal. op is "read", "write" or "delete".
	Denied func(op, target string, d policy.Decision)
	// Repository hears of each entry, created or moved, that may make its folder a git repository.
	Repository func(path string)
	// RefFile hears of each path that may hold git refs, before the command changes it.
	RefFile func(path string)
}

// Broker answers the calls that change files.
type Broker struct {
	rules
	cfg      Config
	setUp    func() error
	ownFDs   int // our /proc/self/fd
	mounts   sync.Map
	aliases  aliases
	drafts   drafts
	standIns standIns
	// umaskCalls counts the calls of umask(2).
	umaskCalls atomic.Uint64

	mu   sync.Mutex
	idle []*request
}

// New makes no system call: a command that changes nothing costs nothing.
func New(cfg Config) *Broker {
	b := &Broker{cfg: cfg, rules: newRules(cfg.Plan, cfg.Masks)}
	b.aliases.plan, b.refFile = cfg.Plan, cfg.RefFile
	b.setUp = sync.OnceValue(b.openOwnFiles)
	return b
}

func (b *Broker) openOwnFiles() (err error) {
	if b.cfg.Lock == nil {
		fd, err := unix.MemfdCreate("paddock-broker", unix.MFD_CLOEXEC)
		if err != nil {
			return err
		}
		b.cfg.Lock = os.NewFile(uintptr(fd), "broker lock")
	}
	b.ownFDs, err = unix.Open("/proc/self/fd", unix.O_PATH|unix.O_CLOEXEC, 0)
	return err
}

// Handlers returns a handler for each call that changes files, by system call number.
func (b *Broker) Handlers() map[int32]notify.Handler {
	calls := commonCalls()
	maps.Copy(calls, legacyCalls())
	handlers := make(map[int32]notify.Handler, len(calls))
	for nr, op := range calls {
		handlers[nr] = func(c *notify.Call) notify.Reply { return b.handle(c, op) }
	}
	return handlers
}

// operation carries out one call. It returns errContinue to leave the call to Landlock.
type operation func(*request) error

var errContinue = errors.New("left to the kernel")

// request is the state of one call. It is reused, with its lock descriptor.
type request struct {
	*Broker
	call   *notify.Call
	reply  notify.Reply // on success
	opened []int        // closed when the call ends
	lock   pathLock
	// redirected says that the kernel would take the path to mean another file than we do.
	redirected bool
	// Guesses about the next call: where it works, and that its file is new.
	lastFolder string
	lastWasNew bool
	lastUmask  knownUmask
	buffer     [unix.PathMax]byte
}

func (b *Broker) handle(c *notify.Call, op operation) notify.Reply {
	r, err := b.begin(c)
	if err != nil {
		return notify.Error(err)
	}
	defer b.end(r)
	switch err := op(r); {
	case err == nil:
		return r.reply
	case errors.Is(err, errContinue):
		return notify.Continue()
	default:
		return notify.Error(err)
	}
}

func (b *Broker) begin(c *notify.Call) (*request, error) {
	b.mu.Lock()
	if last := len(b.idle) - 1; last >= 0 {
		r := b.idle[last]
		b.idle = b.idle[:last]
		b.mu.Unlock()
		r.call, r.reply, r.redirected = c, notify.Reply{}, false
		return r, nil
	}
	b.mu.Unlock()
	if err := b.setUp(); err != nil {
		return nil, err
	}
	// Locks belong to an open file, so each request needs its own.
	fd, err := b.reopen(int(b.cfg.Lock.Fd()), unix.O_RDWR)
	if err != nil {
		return nil, err
	}
	return &request{Broker: b, call: c, lock: pathLock{fd: fd}}, nil
}

func (b *Broker) end(r *request) {
	const maxIdle = 16
	r.lock.release()
	r.closeFrom(0)
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.idle) < maxIdle {
		b.idle = append(b.idle, r)
	} else {
		unix.Close(r.lock.fd)
	}
}

// keep has a new descriptor closed when the call ends.
func (r *request) keep(fd int, err error) (int, error) {
	if err == nil {
		r.opened = append(r.opened, fd)
	}
	return fd, err
}

func (r *request) closeFrom(first int) {
	for _, fd := range r.opened[first:] {
		unix.Close(fd)
	}
	r.opened = r.opened[:first]
}

// act runs change unless the caller has gone, in which case what we read may be another process's.
func (r *request) act(change func() error) error {
	if !r.call.Valid() {
		return unix.ESRCH
	}
	return change()
}

// actMasked is act under the caller's umask.
func (r *request) actMasked(create func() error) error {
	umask, err := r.umask()
	if err != nil {
		return err
	}
	return r.act(func() error { return r.call.WithUmask(umask, create) })
}

// refuse reports a refusal and returns its errno. near is a handle on the target or its folder.
func (r *request) refuse(why *refusal, near int) error {
	if r.cfg.Denied != nil {
		r.cfg.Denied(why.op, why.target, why.decision)
	}
	if fs, err := filesystem(near); err == nil && fs.Flags&unix.ST_RDONLY != 0 {
		return unix.EROFS
	}
	return unix.EACCES
}
