// Package broker performs, for a confined command, the file changes that the plan allows.
//
// Every call takes the same steps, and each file here is one of them:
//
//  1. Decode (calls.go). The arguments are copied out of the caller once, so nothing that it
//     changes afterwards matters.
//  2. Resolve (resolve.go, node.go). Paths become handles, so a link that is swapped later leads nowhere new.
//  3. Hold (entry.go, lock.go). The kernel gives the handles' real paths, under a lock that keeps
//     every broker from moving them.
//  4. Judge the name (judge.go, judge_names.go). The call is now a Change, and the plan decides on those paths.
//  5. Judge the content, where the name is protected (judge_content.go, judge_gitfolders.go, judge_wired.go). A program
//     that writes such a file gets a stand-in (standin.go), and a judged copy lands (content.go).
//  6. Apply (change.go). The Observer hears of it, and it is made on the handles that were judged.
//
// Where a read deny lies inside a grant, it also opens each file that is read (read.go).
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
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/redirect"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Config describes the sandbox that the broker serves.
type Config struct {
	Plan *policy.Plan
	// Masks are the paths that a read mask covers.
	Masks []string
	// Backstop says that Landlock confines the callers, and TruncateRight that it governs truncation.
	Backstop, TruncateRight bool
	// JudgesReads says that opens for reading are trapped too. IsMember then tells the sandbox's processes.
	JudgesReads bool
	IsMember    func(pid int) bool
	// ExactBind says that no bind may be left to the kernel, because the network is the host's.
	ExactBind bool
	// OwnMounts says that the sandbox has a mount namespace, so no inherited file lies on its mounts.
	OwnMounts bool
	// Redirects do the work of mounts where there are none, or are nil.
	Redirects *redirect.Table
	// Lock is a file that all of the user's brokers share and no command can open.
	// Without it, calls are ordered only within this sandbox.
	Lock     *os.File
	Observer Observer
	// Ask puts a request to the launcher, and has await wait for the answer.
	Ask func(await func(done <-chan struct{}) bool, request wire.Request) wire.Answer
}

// Broker answers the calls that change files.
type Broker struct {
	current  atomic.Pointer[regime]
	cfg      Config
	setUp    func() error
	ownFDs   int // our /proc/self/fd
	mounts   sync.Map
	inHome   homeMounts
	drafts   drafts
	made     made
	standIns standIns
	spent    spentFile
	wiring   atomic.Pointer[wiring]
	// umaskSet is when umask(2) was last called.
	umaskSet atomic.Int64

	mu   sync.Mutex
	idle []*request
}

// New makes no system call: a command that changes nothing costs nothing.
func New(cfg Config) *Broker {
	b := &Broker{cfg: cfg}
	b.Replan(cfg.Plan)
	b.setUp = sync.OnceValue(b.openOwnFiles)
	return b
}

// regime is all that follows from one plan.
type regime struct {
	// rules judge names as if nothing were protected. Where whole says that it is, content decides too.
	rules
	whole *policy.Plan
	// aliases and secrets know the other names of files that may not be written, and read.
	aliases, secrets aliases
	// judged and divided are the trees that hold something which may not be read.
	judged, divided []string
}

// Replan has later calls judged by another plan. A call under way keeps the one that it began with.
func (b *Broker) Replan(plan *policy.Plan) {
	next := &regime{rules: newRules(plan.WithoutProtection(), b.cfg.Masks), whole: plan, aliases: aliases{plan: plan, class: policy.Write}}
	if next.judgesReads = b.cfg.JudgesReads; next.judgesReads {
		next.secrets.plan, next.secrets.class, next.judged, next.divided = plan, policy.Read, plan.Enforcement().Judged, plan.Divided()
	}
	b.current.Store(next)
}

func (b *Broker) openOwnFiles() (err error) {
	if b.cfg.Lock == nil {
		fd, err := unix.MemfdCreate("paddock-broker", unix.MFD_CLOEXEC)
		if err != nil {
			return err
		}
		b.cfg.Lock = os.NewFile(uintptr(fd), "broker lock")
	}
	if b.ownFDs, err = unix.Open("/proc/self/fd", unix.O_PATH|unix.O_CLOEXEC, 0); err != nil {
		return err
	}
	return b.openSpent()
}

// Handlers returns a handler for each call that changes files, by system call number.
func (b *Broker) Handlers() map[int32]notify.Handler {
	calls := commonCalls()
	maps.Copy(calls, legacyCalls())
	handlers := make(map[int32]notify.Handler, len(calls))
	for nr, op := range calls {
		handlers[nr] = func(c *notify.Call) notify.Reply { return b.handle(c, op) }
	}
	for nr, op := range standInCalls() {
		handlers[nr] = func(c *notify.Call) notify.Reply {
			if len(b.standIns.all()) == 0 {
				return notify.Continue()
			}
			return b.handle(c, op)
		}
	}
	if b.cfg.Redirects != nil {
		b.addLookups(handlers)
	}
	return handlers
}

// operation carries out one call. It returns errContinue to leave the call to Landlock.
type operation func(*request) error

var errContinue = errors.New("left to the kernel")

// request is the state of one call. It is reused, with its lock descriptor.
type request struct {
	*Broker
	*regime
	// call is nil where a stand-in is settled and no caller waits.
	call    *notify.Call
	hearing hearing
	reply   notify.Reply // on success
	opened  []int        // closed when the call ends
	lock    pathLock
	// redirected says that the kernel would take the path to mean another file than we do.
	redirected bool
	// Guesses about the next call: where its path starts, and that its file is new.
	lastBase   string
	lastWasNew bool
	lastUmask  knownUmask
	buffer     [unix.PathMax]byte
}

func (b *Broker) handle(c *notify.Call, op operation) notify.Reply {
	b.sweep()
	b.made.settle()
	r, err := b.begin(c)
	if err != nil {
		return notify.Error(err)
	}
	defer b.end(r)
	switch err := r.repeat(func() error { return op(r) }); {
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
		r.regime, r.call, r.reply, r.redirected = b.current.Load(), c, notify.Reply{}, false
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
	r := &request{Broker: b, regime: b.current.Load(), call: c, lock: pathLock{fd: fd}}
	r.lock.stalled = r.reportStall
	return r, nil
}

func (b *Broker) end(r *request) {
	const maxIdle = 16
	r.lock.release()
	r.closeFrom(0)
	r.hearing = hearing{}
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
