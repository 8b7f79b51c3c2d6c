package broker

import (
	"bytes"
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

// Device numbers, from the kernel's devices.txt.
const (
	memoryMajor   = 1
	terminalMajor = 5
	ttyMinor      = 0
	ptmxMinor     = 2
	ptyMajor      = 136
)

// openProcFile never opens another process's file: we may inspect more than the caller, ourselves included.
func (r *request) openProcFile(n *node, o openArgs) error {
	if r.landlockGoverns(o) {
		return errContinue
	}
	if _, own := r.inOwnProc(n); !own {
		return r.refuse(builtIn("write", n.path, "not the caller's own entry in /proc"), n.fd)
	}
	return r.openAgain(n, o)
}

// openDevice handles a device that the plan does not name. The launcher grants the usual ones in Landlock.
func (r *request) openDevice(n *node, o openArgs, why *refusal) error {
	major, minor := n.stat.Rdev_major, n.stat.Rdev_minor
	harmless := major == memoryMajor && (minor == 3 || minor == 5 || minor >= 7 && minor <= 9) // null, zero, full, random, urandom
	usual := n.is(unix.S_IFCHR) && (harmless || major == ptyMajor || major == terminalMajor && (minor == ttyMinor || minor == ptmxMinor))
	switch {
	case !usual && !n.alreadyGives(o):
		return r.refuse(why, n.fd)
	case major == ptyMajor && !r.plan.Host.Namespaces && r.ownsPty(n):
		// Landlock withholds the host's /dev/pts, which holds the user's other terminals.
	case r.landlockGoverns(o) && !n.alreadyGives(o):
		return errContinue // only the caller's own open can find or acquire its terminal
	case major == terminalMajor && minor == ttyMinor:
		return r.openTerminal(n, o)
	case major == ptyMajor && !n.alreadyGives(o) && !r.ownsPty(n):
		return r.refuse(why, n.fd)
	}
	return r.openAgain(n, o)
}

// openTerminal opens /dev/tty as the caller would see it.
func (r *request) openTerminal(tty *node, o openArgs) error {
	theirs, err := r.terminalOf(r.call.OpenProc("stat", unix.O_RDONLY))
	if err != nil {
		return err
	}
	ours, err := r.terminalOf(unix.Open("/proc/self/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0))
	switch {
	case err != nil:
		return err
	case theirs == ours:
		return r.openAgain(tty, o)
	case unix.Major(theirs.device) != ptyMajor:
		return unix.ENXIO
	}
	// A terminal inherited from the host has the number of some other pty in a fresh /dev/pts.
	for fd := range 3 {
		if n, err := r.descriptor(fd); err == nil && n.rdev() == theirs.device && n.alreadyGives(o) {
			return r.openAgain(n, o)
		}
	}
	pty, err := r.newNode(openHandle(unix.AT_FDCWD, "/dev/pts/"+strconv.Itoa(int(unix.Minor(theirs.device))), 0, unix.RESOLVE_NO_SYMLINKS))
	if err != nil {
		return unix.ENXIO
	}
	return r.openAgain(pty, o)
}

func (n *node) rdev() uint64 { return unix.Mkdev(n.stat.Rdev_major, n.stat.Rdev_minor) }

// terminal is a controlling terminal. Numbers repeat across instances of /dev/pts, sessions do not.
type terminal struct {
	session string
	device  uint64
}

// terminalOf takes the result of opening /proc/PID/stat.
func (r *request) terminalOf(fd int, err error) (terminal, error) {
	if _, err := r.keep(fd, err); err != nil {
		return terminal{}, err
	}
	n, err := unix.Read(fd, r.buffer[:])
	if err != nil {
		return terminal{}, err
	}
	// After the name: state, parent, group, session, terminal.
	fields := bytes.Fields(r.buffer[bytes.LastIndexByte(r.buffer[:n], ')')+1 : n])
	if len(fields) < 5 {
		return terminal{}, unix.ENXIO
	}
	device, err := strconv.ParseInt(string(fields[4]), 10, 32)
	return terminal{string(fields[3]), uint64(uint32(device))}, err
}

// ownsPty reports whether a located pty is the sandbox's: it is in the sandbox's own /dev/pts,
// or the caller has either end of it open.
func (r *request) ownsPty(pty *node) bool {
	if r.plan.Host.Namespaces && !r.plan.Host.Container && !pty.foreign {
		return true
	}
	fds, err := r.keep(r.call.OpenProc("fdinfo", unix.O_PATH))
	if err != nil {
		return false
	}
	return errors.Is(eachEntry(fds, ".", func(_ int, name string, _ kind) error {
		defer r.closeFrom(len(r.opened))
		if info, err := r.fdinfo(name); err == nil && !pty.foreign && info.number("tty-index", 10) == int64(pty.stat.Rdev_minor) {
			return errStop
		}
		fd, _ := strconv.Atoi(name)
		if n, err := r.descriptor(fd); err == nil && inodeOf(&n.stat) == inodeOf(&pty.stat) && n.alreadyGives(openArgs{flags: unix.O_WRONLY}) {
			return errStop
		}
		return nil
	}), errStop)
}
