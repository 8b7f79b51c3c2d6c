// Package notify answers the system calls that a seccomp filter hands to a listener.
package notify

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/threads"
)

// Handler decides one call. It runs on a worker's thread and may block. The Call is reused afterwards.
type Handler func(*Call) Reply

// Config says how to answer.
type Config struct {
	// Prepare runs first on each worker's locked thread.
	Prepare func() error
	// Handlers is keyed by system call number. A call without one fails with ENOSYS.
	Handlers map[int32]Handler
}

// ErrNoCallers is Serve's error once every thread under the filter has ended.
var ErrNoCallers = errors.New("no process uses the seccomp filter any more")

const (
	// patience is how long a call waits behind a slow one before another worker starts.
	patience = 4 * time.Millisecond
	// maxWorkers stays below the Go runtime's fatal limit of 10,000 threads.
	maxWorkers = 4096
	// maxParked workers are always there when needed, whatever the command does with the user's processes.
	maxParked = 4
	// runtimeThreads is how many the rest of init needs at once.
	runtimeThreads = 3
	maxSetAside    = 4096
)

// pool keeps a single worker receiving, because the kernel wakes every receiver for each call.
// A supervisor adds workers while calls queue up, and they retire as soon as they are spare.
// If no thread can be had, the calls that wait take turns on the workers that there are.
type pool struct {
	Config
	listener int

	workers, parked, receiving atomic.Int32
	received                   atomic.Uint64
	asleep                     atomic.Bool // the supervisor
	starved                    atomic.Bool // the last worker that was wanted could not be added
	setAside                   chan *notification
	wake, unpark               chan struct{}
	failed                     chan error
}

// Serve answers calls on listener, and returns only on failure.
func Serve(listener int, c Config) error {
	p := &pool{
		Config: c, listener: listener,
		wake: make(chan struct{}, 1), unpark: make(chan struct{}), failed: make(chan error, 1),
		setAside: make(chan *notification, maxSetAside),
	}
	if err := threads.Reserve(maxParked + runtimeThreads); err != nil {
		return err
	}
	// From Linux 6.6, caller and worker can take turns on one core instead of waking an idle one.
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	p.asleep.Store(true)
	p.addWorker()
	for {
		select {
		case err := <-p.failed:
			return err
		case <-p.wake:
			p.supervise()
		}
	}
}

// supervise returns once calls have stopped coming, so that an idle sandbox has no timer running.
func (p *pool) supervise() {
	for len(p.failed) == 0 {
		seen := p.received.Load()
		time.Sleep(patience)
		stalled := p.received.Load() == seen
		if p.receiving.Load() == 0 {
			if stalled || p.poll()&unix.POLLIN != 0 {
				p.addWorker()
			}
			continue
		}
		if stalled {
			p.asleep.Store(true)
			busy := p.receiving.Load() == 0 // a call that came just now may have missed the flag
			if !busy || !p.asleep.CompareAndSwap(true, false) {
				return
			}
		}
	}
}

func (p *pool) poll() int16 {
	fds := []unix.PollFd{{Fd: int32(p.listener), Events: unix.POLLIN}}
	if _, err := unix.Poll(fds, 0); err != nil {
		return 0
	}
	return fds[0].Revents
}

func (p *pool) addWorker() {
	p.starved.Store(false)
	p.receiving.Add(1)
	select {
	case p.unpark <- struct{}{}:
		return
	default:
	}
	if workers := p.workers.Load(); workers >= maxWorkers || workers >= maxParked && !threads.Spare(runtimeThreads) {
		p.receiving.Add(-1)
		p.starved.Store(true)
		return
	}
	p.workers.Add(1)
	go func() {
		runtime.LockOSThread() // never unlocked: the thread's changed state must end with it
		defer p.workers.Add(-1)
		if err := p.work(); err != nil {
			select {
			case p.failed <- err:
			default:
			}
		}
	}()
}

// notification is struct seccomp_notif.
type notification struct {
	id         uint64
	pid, flags uint32
	nr         int32
	arch       uint32
	ip         uint64
	args       [6]uint64
}

func (p *pool) work() error {
	if p.Prepare != nil {
		if err := p.Prepare(); err != nil {
			return fmt.Errorf("prepare a seccomp worker: %w", err)
		}
	}
	call := newCall(p)
	defer call.forget()
	for resumed := (*notification)(nil); ; {
		if resumed != nil {
			call.take(resumed)
		} else if err := p.receive(call); err != nil {
			return err
		}
		reply := Error(unix.ENOSYS)
		if handle := p.Handlers[call.Nr]; handle != nil {
			reply = handle(call)
		}
		if err := p.answer(call, reply); err != nil {
			return fmt.Errorf("answer a seccomp notification: %w", err)
		}
		needed := p.receiving.CompareAndSwap(0, 1)
		if resumed = nil; !needed {
			resumed, needed = p.park()
		}
		if !needed {
			return nil
		}
	}
}

// answer sends the reply, unless the call is to be handled again.
func (p *pool) answer(c *Call, reply Reply) error {
	if c.yielded {
		select {
		case p.setAside <- &notification{id: c.id, pid: uint32(c.Pid), nr: c.Nr, args: c.Args}:
			return nil
		default:
			reply = Error(unix.EAGAIN)
		}
	}
	return c.send(reply)
}

// crowded reports whether a call is waiting for a worker that cannot be added.
func (p *pool) crowded() bool {
	return len(p.setAside) > 0 || p.starved.Load() && p.receiving.Load() == 0
}

func (c *Call) take(n *notification) {
	c.id, c.Pid, c.Nr, c.Args, c.yielded = n.id, int(n.pid), n.nr, n.args, false
}

func (p *pool) receive(c *Call) error {
	for {
		var n notification
		switch _, errno := ioctl(p.listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)); errno {
		case 0:
			p.receiving.Add(-1)
			p.received.Add(1)
			if p.asleep.CompareAndSwap(true, false) {
				p.wake <- struct{}{}
			}
			c.take(&n)
			return nil
		case unix.ENOENT: // a signal took the call back
			if p.poll()&unix.POLLHUP != 0 {
				return ErrNoCallers
			}
		default:
			return fmt.Errorf("receive a seccomp notification: %w", errno)
		}
	}
}

// park waits until the worker is needed again: for a call that was set aside, or else to receive.
// It is not needed if enough others are waiting.
func (p *pool) park() (resumed *notification, needed bool) {
	defer p.parked.Add(-1)
	if p.parked.Add(1) > maxParked {
		return nil, false
	}
	select {
	case resumed = <-p.setAside:
	case <-p.unpark:
	}
	return resumed, true
}
