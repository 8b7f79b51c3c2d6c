package guard

import (
	"bytes"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// process is what the guards need from /proc/PID/stat.
type process struct {
	pid, parent, group int
	state              byte
}

func procPath(pid int) string { return "/proc/" + strconv.Itoa(pid) }

// readProcess also takes a thread's id.
func readProcess(pid int) (process, bool) {
	fd, err := unix.Open(procPath(pid)+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return process{}, false
	}
	defer unix.Close(fd)
	var text [256]byte
	n, err := unix.Read(fd, text[:])
	if err != nil {
		return process{}, false
	}
	return parseStat(pid, text[:n])
}

func parseStat(pid int, text []byte) (process, bool) {
	// A process chooses its name, parentheses and all, so take the last one.
	end := bytes.LastIndexByte(text, ')')
	fields := bytes.Fields(text[end+1:])
	if end < 0 || len(fields) < 4 {
		return process{}, false
	}
	parent, parentErr := strconv.Atoi(string(fields[1]))
	group, groupErr := strconv.Atoi(string(fields[2]))
	return process{pid: pid, parent: parent, group: group, state: fields[0][0]}, parentErr == nil && groupErr == nil
}

// checkMember answers nil for a process or thread that descends from this
// process, ESRCH for none at all, and EPERM for any other, this one included.
func checkMember(pid int) error {
	const maxSteps = 1 << 16
	self, at := os.Getpid(), pid
	for range maxSteps {
		p, found := readProcess(at)
		switch {
		case !found && at == pid:
			return unix.ESRCH
		case !found && unix.Kill(at, 0) != unix.ESRCH:
			return unix.EPERM // hidden by hidepid
		case !found:
			at = pid // an ancestor ended, and its children have a new parent
		case p.parent == self:
			return nil
		case p.parent == 0 && p.state == 'X':
			if at == pid {
				return unix.ESRCH
			}
			at = pid
		case p.parent == 0:
			return unix.EPERM
		default:
			at = p.parent
		}
	}
	return unix.EPERM
}

// members lists the sandbox's processes that match.
func members(match func(process) bool) []process {
	entries, _ := os.ReadDir("/proc") // unreadable, it yields nobody
	var list []process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if p, found := readProcess(pid); found && match(p) && checkMember(pid) == nil {
			list = append(list, p)
		}
	}
	return list
}

func anyProcess(process) bool { return true }
