package notify

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// procFiles keeps the last caller's handles open, since calls come in runs from one thread.
// They name the thread and not its number, so they fail once it has ended.
type procFiles struct {
	pid                int
	dir, status, pidfd int
}

func noCaller() procFiles { return procFiles{dir: -1, status: -1, pidfd: -1} }

func (c *Call) forget() {
	for _, fd := range [...]int{c.caller.dir, c.caller.status, c.caller.pidfd} {
		if fd >= 0 {
			unix.Close(fd)
		}
	}
	c.caller = noCaller()
}

// withCaller runs use, and again with fresh handles if the kept ones may be of an ended thread.
func (c *Call) withCaller(use func(*procFiles) (int, error)) (int, error) {
	if c.caller.pid == c.Pid {
		n, err := use(&c.caller)
		if !errors.Is(err, unix.ESRCH) && !errors.Is(err, unix.ENOENT) {
			return n, err
		}
	}
	c.forget()
	c.caller.pid = c.Pid
	return use(&c.caller)
}

func (p *procFiles) open(name string, flags int) (int, error) {
	if p.dir < 0 {
		dir, err := unix.Open("/proc/"+strconv.Itoa(p.pid), unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return -1, err
		}
		p.dir = dir
	}
	return unix.Openat(p.dir, name, flags|unix.O_CLOEXEC, 0)
}

// OpenProc opens an entry of the calling thread's folder in /proc, such as "cwd" or "fd/3".
func (c *Call) OpenProc(name string, flags int) (int, error) {
	return c.withCaller(func(p *procFiles) (int, error) { return p.open(name, flags) })
}

// ReadlinkProc reads a link in the calling thread's folder in /proc.
func (c *Call) ReadlinkProc(name string) (string, error) {
	n, err := c.withCaller(func(p *procFiles) (int, error) {
		if p.dir < 0 {
			fd, err := p.open(".", unix.O_PATH)
			if err != nil {
				return 0, err
			}
			unix.Close(fd)
		}
		return unix.Readlinkat(p.dir, name, c.buffer[:])
	})
	if err != nil {
		return "", err
	}
	return string(c.buffer[:n]), nil
}

// Tgid is the caller's process id.
func (c *Call) Tgid() (int, error) {
	status, err := c.status()
	tgid, ok := statusField(status, "Tgid", 10)
	if !ok {
		return 0, cmp.Or(err, error(unix.ESRCH))
	}
	return int(tgid), nil
}

// Umask returns the caller's file mode mask, and whether it has no other thread that could change it.
func (c *Call) Umask() (umask int, alone bool, err error) {
	status, err := c.status()
	value, ok := statusField(status, "Umask", 8)
	if !ok {
		return -1, false, cmp.Or(err, error(unix.ESRCH))
	}
	threads, ok := statusField(status, "Threads", 10)
	return int(value), ok && threads == 1, nil
}

func (c *Call) status() ([]byte, error) {
	n, err := c.withCaller(func(p *procFiles) (int, error) {
		if p.status < 0 {
			fd, err := p.open("status", unix.O_RDONLY)
			if err != nil {
				return 0, err
			}
			p.status = fd
		}
		return unix.Pread(p.status, c.buffer[:], 0)
	})
	return c.buffer[:max(n, 0)], err
}

// statusField finds a number in the text of /proc/PID/status. The kernel escapes newlines in the
// first line, the only one that a process chooses.
func statusField(status []byte, key string, base int) (uint64, bool) {
	_, rest, _ := bytes.Cut(status, []byte("\n"+key+":\t"))
	text, _, whole := bytes.Cut(rest, []byte("\n"))
	value, err := strconv.ParseUint(string(text), base, 64)
	return value, whole && err == nil
}

// Program is the name that the caller's process goes by, or "". A process can choose it, so it
// is only for showing to people.
func (c *Call) Program() string {
	tgid, err := c.Tgid()
	if err != nil {
		return ""
	}
	name, _ := os.ReadFile("/proc/" + strconv.Itoa(tgid) + "/comm")
	return string(bytes.TrimSuffix(name, []byte("\n")))
}

// Parent is the process id of the caller's parent, or 0.
func (c *Call) Parent() int {
	status, _ := c.status()
	parent, _ := statusField(status, "PPid", 10)
	return int(parent)
}
