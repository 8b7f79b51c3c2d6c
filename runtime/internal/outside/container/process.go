package container

import (
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	firstExtraFD = 3
	lastSignal   = 64
)

// Process is this process as paddock-oci started it: the stand-in for a command.
type Process struct {
	// Channel carries the request and the answer.
	Channel  *os.File
	Endpoint *os.File
	// Gate and Steward are nil for an exec.
	Gate, Steward *os.File
	// Files are the command's descriptors, from stdin up.
	Files []*os.File
	// Terminal is set if stdin was this process's controlling terminal, and is now free to be the command's.
	Terminal bool
	// Signals yields what the engine sends, once Catching is closed.
	Signals  chan os.Signal
	Catching chan struct{}
}

// Adopt takes over what paddock-oci passed, given the two arguments that it added.
func Adopt(verb, channel string) (*Process, error) {
	fd, err := strconv.Atoi(channel)
	if err != nil || fd < firstExtraFD {
		return nil, fmt.Errorf("%s is for paddock-oci alone", verb)
	}
	// The sandbox has the same user, and this process holds the keys and the endpoint.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("PR_SET_DUMPABLE: %w", err)
	}
	p := &Process{Channel: inherit(fd), Endpoint: inherit(fd + EndpointOffset), Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}}
	if verb == StartVerb {
		p.Gate, p.Steward = inherit(fd+GateOffset), inherit(fd+StewardOffset)
	}
	for extra := firstExtraFD; extra < fd; extra++ {
		p.Files = append(p.Files, inherit(extra))
	}
	p.releaseTerminal()
	p.catchSignals()
	return p, nil
}

func inherit(fd int) *os.File {
	unix.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), "inherited")
}

// releaseTerminal lets the command lead the terminal's session, as it would with
// no policy. Keys and size changes then reach it directly, and only once.
func (p *Process) releaseTerminal() {
	if _, err := unix.IoctlGetInt(0, unix.TIOCGPGRP); err != nil {
		return
	}
	// The kernel sends both to whoever gives a terminal up.
	signal.Ignore(unix.SIGHUP, unix.SIGCONT)
	p.Terminal = unix.IoctlSetInt(0, unix.TIOCNOTTY, 0) == nil
	// Ignoring would be inherited by the command.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGCONT)
}

// catchSignals works in the background, because it takes a millisecond or two.
func (p *Process) catchSignals() {
	p.Signals, p.Catching = make(chan os.Signal, 2*lastSignal), make(chan struct{})
	var passed []os.Signal
	for number := syscall.Signal(1); number <= lastSignal; number++ {
		switch number {
		case unix.SIGCHLD, unix.SIGURG, unix.SIGPIPE: // about this process itself
		default:
			passed = append(passed, number)
		}
	}
	go func() {
		signal.Notify(p.Signals, passed...)
		close(p.Catching)
	}()
}
