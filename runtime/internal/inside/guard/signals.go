package guard

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/inside/notify"
)

// processGuard lets calls reach the sandbox's own processes only.
type processGuard struct {
	Config
	op string // for the denial log
}

func guardSignals(all handlers, c Config) {
	g := processGuard{c, "signal"}
	all[unix.SYS_KILL] = g.kill
	all[unix.SYS_TKILL] = g.targetIn(0)
	all[unix.SYS_RT_SIGQUEUEINFO] = g.targetIn(0)
	all[unix.SYS_TGKILL] = g.threadOfProcess
	all[unix.SYS_RT_TGSIGQUEUEINFO] = g.threadOfProcess
	all[unix.SYS_PIDFD_SEND_SIGNAL] = g.pidfdSendSignal
	all[unix.SYS_FCNTL] = g.fcntlSetOwner
	all[unix.SYS_IOCTL] = g.ioctlSetOwner(all[unix.SYS_IOCTL])
}

// guardScheduling relies on the filter to refuse the forms for a group or a user.
func guardScheduling(all handlers, c Config) {
	g := processGuard{c, "process"}
	for _, nr := range []int32{
		unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETATTR,
		unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETSCHEDULER,
	} {
		all[nr] = g.targetIn(0)
	}
	all[unix.SYS_SETPRIORITY] = g.targetIn(1)
	all[unix.SYS_IOPRIO_SET] = g.targetIn(1)
}

func (g processGuard) check(pid int) error {
	err := checkMember(pid)
	if errors.Is(err, unix.EPERM) {
		g.Denied(g.op, "pid "+strconv.Itoa(pid), refusal("not a process of this sandbox", ""))
	}
	return err
}

func continueUnless(err error) notify.Reply {
	if err != nil {
		return notify.Error(err)
	}
	return notify.Continue()
}

// targetIn guards a call whose argument names one process or thread. In all
// of them 0 and below mean the caller or an error.
func (g processGuard) targetIn(arg int) notify.Handler {
	return func(c *notify.Call) notify.Reply {
		if pid := c.Int(arg); pid > 0 && pid != c.Pid {
			return continueUnless(g.check(pid))
		}
		return notify.Continue()
	}
}

// threadOfProcess needs to judge only the process: the kernel checks that the thread is its.
func (g processGuard) threadOfProcess(c *notify.Call) notify.Reply {
	if own, err := c.Tgid(); c.Int(0) <= 0 || err == nil && own == c.Int(0) {
		return notify.Continue()
	}
	return continueUnless(g.check(c.Int(0)))
}

func (g processGuard) kill(c *notify.Call) notify.Reply {
	pid, signal := c.Int(0), unix.Signal(c.Int(1))
	switch {
	case pid > 0 && signal == 0:
		return continueUnless(checkMember(pid)) // asking whether it lives is not worth a log line
	case pid > 0:
		return continueUnless(g.check(pid))
	case pid < -1 && checkMember(-pid) == nil:
		return notify.Continue() // a group that the sandbox founded
	}
	caller, found := readProcess(c.Pid)
	own, err := c.Tgid()
	if !found || err != nil || !c.Valid() {
		return notify.Error(unix.ESRCH)
	}
	match := func(p process) bool { return p.group == -pid }
	switch pid {
	case 0:
		match = func(p process) bool { return p.group == caller.group }
	case -1:
		match = func(p process) bool { return p.pid != own }
	}
	defer settle(c)
	return notify.Error(signalMembers(match, signal))
}

// signalMembers stands in for the kernel where a group may hold host processes too.
func signalMembers(match func(process) bool, signal unix.Signal) error {
	const maxRounds = 32
	var result error = unix.ESRCH
	sent := map[int]bool{}
	for range maxRounds {
		batch := members(func(p process) bool { return !sent[p.pid] && match(p) })
		for _, p := range batch {
			sent[p.pid] = true
			if err := unix.Kill(p.pid, signal); result != nil {
				result = err
			}
		}
		// Only SIGKILL chases children forked meanwhile. After any other
		// signal a new child may be a handler's answer to it.
		if len(batch) == 0 || signal != unix.SIGKILL {
			break
		}
	}
	return result
}

// settle waits for a caller that our signal woke to sleep again. Older
// kernels drop a reply that comes sooner, and the call would be repeated.
func settle(c *notify.Call) {
	for range 200 {
		if p, found := readProcess(c.Pid); !found || p.state != 'R' || !c.Valid() {
			return
		}
		time.Sleep(500 * time.Microsecond)
	}
}

func (g processGuard) pidfdSendSignal(c *notify.Call) notify.Reply {
	if c.Int(3) != 0 {
		return notify.Error(unix.EINVAL) // the flags widen the target to a group
	}
	var info *unix.Siginfo
	if c.Args[2] != 0 {
		info = new(unix.Siginfo)
		if err := c.Read(c.Args[2], unsafe.Slice((*byte)(unsafe.Pointer(info)), unsafe.Sizeof(*info))); err != nil {
			return notify.Error(err)
		}
	}
	pid, err := descriptorField(c, c.Int(0), "Pid", 10)
	if err != nil {
		return notify.Error(err)
	}
	if pid <= 0 {
		return notify.Error(unix.ESRCH)
	}
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return notify.Error(err)
	}
	defer unix.Close(pidfd)
	if err := g.check(pid); err != nil {
		return notify.Error(err)
	}
	if !c.Valid() {
		return notify.Error(unix.ESRCH)
	}
	defer settle(c)
	return notify.Error(unix.PidfdSendSignal(pidfd, unix.Signal(c.Int(1)), info, 0))
}

// descriptorField reads a number from the caller's /proc/PID/fdinfo, which
// works where pidfd_getfd does not.
func descriptorField(c *notify.Call, fd int, key string, base int) (int, error) {
	opened, err := c.OpenProc("fdinfo/"+strconv.Itoa(fd), unix.O_RDONLY)
	if err != nil {
		return 0, unix.EBADF
	}
	file := os.NewFile(uintptr(opened), "fdinfo")
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 512))
	if err != nil {
		return 0, unix.EBADF
	}
	_, rest, _ := bytes.Cut(text, []byte("\n"+key+":\t"))
	number, _, _ := bytes.Cut(rest, []byte("\n"))
	value, err := strconv.ParseInt(string(number), base, 0)
	if err != nil {
		return 0, unix.EBADF
	}
	return int(value), nil
}
