// Package initctl starts a sandbox's init in its namespaces, and is the launcher's hold on it.
package initctl

import (
	"errors"
	"os"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/proctree"
	"github.com/paddock-sandbox/paddock/internal/threads"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// environment holds nothing of the user's. Preemption by signal is off because
// the forking thread's own tgkill would wait for the broker while the world is stopped.
func environment() []string { return []string{"GODEBUG=asyncpreemptoff=1"} }

// Process is the launcher's hold on a started init.
type Process struct {
	*wire.Conn
	pid int
	// lifeline, when closed, makes the keeper end the tree. It is nil without a keeper.
	lifeline *os.File

	mutex  sync.Mutex
	reaped bool
}

// PID is init's id on the host, or its keeper's.
func (p *Process) PID() int { return p.pid }

// Start starts init from the paddock binary. Without a pid namespace nothing would
// end the tree if init were killed, so a keeper process stands above it.
func Start(binary string, namespaces wire.Namespaces, stdio [3]*os.File) (*Process, error) {
	return start(binary, namespaces, stdio, !namespaces.Has(wire.PIDNamespace))
}

func start(binary string, namespaces wire.Namespaces, stdio [3]*os.File, keeper bool) (*Process, error) {
	if err := threads.Reserve(launcherThreads); err != nil {
		return nil, err
	}
	conn, theirs, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	p := &Process{Conn: conn}
	var fds []uintptr
	for _, file := range append(stdio[:], theirs) {
		fds = append(fds, uintptr(wire.Descriptor(file)))
	}
	if !keeper {
		p.pid, err = withExtraSlack(func() (int, error) { return forkInit(binary, namespaces, fds) })
	} else {
		var watched *os.File
		if watched, p.lifeline, err = os.Pipe(); err == nil {
			defer watched.Close()
			p.pid, err = fork(binary, keeperName, namespaces, append(fds, watched.Fd()), nil)
		}
	}
	if err != nil {
		p.release()
		return nil, err
	}
	return p, nil
}

func fork(binary, name string, namespaces wire.Namespaces, fds []uintptr, attributes *syscall.SysProcAttr) (int, error) {
	argv := []string{name, strconv.FormatUint(uint64(namespaces), 10)}
	return syscall.ForkExec(binary, argv, &syscall.ProcAttr{Dir: "/", Env: environment(), Files: fds, Sys: attributes})
}

// Kill ends the whole sandbox at once.
func (p *Process) Kill() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	switch {
	case p.reaped:
	case p.lifeline != nil:
		p.lifeline.Close()
		_ = unix.Kill(p.pid, unix.SIGCONT)
		p.standInForKeeper()
	default:
		_ = unix.Kill(p.pid, unix.SIGKILL)
	}
}

// Wait returns what the sandbox's processes used, when all of them have ended.
func (p *Process) Wait() (usage unix.Rusage) {
	// The id stays ours until it is reaped, so Kill is safe up to that moment.
	awaitExit(p.pid)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.lifeline != nil {
		p.standInForKeeper()
	}
	_, _ = unix.Wait4(p.pid, nil, unix.WNOHANG, &usage)
	p.reaped = true
	p.release()
	return usage
}

// standInForKeeper ends the tree if the keeper has died without doing so.
func (p *Process) standInForKeeper() {
	const killed = 2 // CLD_KILLED
	var info unix.Siginfo
	if unix.Waitid(unix.P_PID, p.pid, &info, unix.WEXITED|unix.WNOWAIT|unix.WNOHANG, nil) == nil && info.Code >= killed {
		proctree.KillOrphans(p.pid)
	}
}

// awaitExit waits for a child to end, and leaves it unreaped.
func awaitExit(pid int) {
	for errors.Is(unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
	}
}

func (p *Process) release() {
	p.Close()
	if p.lifeline != nil {
		p.lifeline.Close()
	}
}
