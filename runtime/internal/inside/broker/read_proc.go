package broker

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// What a process may open in /proc depends on who it is, and init may open more than its callers:
// its own memory, and without namespaces that of the person's other processes.

// publicEntries are those of a process's folder that the kernel opens for anyone.
const publicEntries = ` stat statm status cmdline comm cgroup cpuset limits mounts mountinfo net attr children task
	oom_adj oom_score oom_score_adj loginuid sessionid wchan sched schedstat uid_map gid_map `

// readProcFile opens a located file of /proc. An id that is used again does no harm: the handle stays with the process that has ended.
func (r *request) readProcFile(n *node, o openArgs) error {
	rest, inProc := strings.CutPrefix(n.path+"/", "/proc/")
	pid, entry, ofProcess := cutProcess(rest)
	if !inProc {
		return unix.EACCES
	}
	if !ofProcess || entry == "" || slices.Contains(strings.Fields(publicEntries), entry) {
		return r.openAgain(n, o)
	}
	if _, own := r.inOwnProc(n); own {
		return r.openAgain(n, o)
	}
	if !r.cfg.IsMember(pid) {
		return unix.EACCES
	}
	return withoutCapabilities(func() error { return r.openAgain(n, o) })
}

// cutProcess takes a path below /proc, and returns its process and the first name in that one's folder or a thread's.
func cutProcess(rest string) (pid int, entry string, ok bool) {
	names := strings.Split(rest+"////", "/")
	pid, err := strconv.Atoi(names[0])
	if names[1] == "task" && names[3] != "" {
		return pid, names[3], err == nil
	}
	return pid, names[1], err == nil
}

// followOthersLink follows a link in the folder of another process of the sandbox. That is the
// kernel's business where a call can be left to it.
func (w *walker) followOthersLink(dir *node, name string) error {
	rest, inProc := strings.CutPrefix(dir.path, "/proc/")
	if pid, _, ok := cutProcess(rest); !w.cfg.JudgesReads || dir.foreign || !inProc || !ok || !w.cfg.IsMember(pid) {
		return errOthersLink
	}
	return withoutCapabilities(func() (err error) {
		w.at, err = w.newNode(openHandle(dir.fd, name, 0, 0))
		return err
	})
}

// withoutCapabilities runs do with this thread's one capability set aside. With it, init could open the
// memory of a process that cannot be dumped, such as its own child before that has started a program.
func withoutCapabilities(do func() error) error {
	header, held := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	none := held
	none[0].Effective, none[1].Effective = 0, 0
	if err := unix.Capset(&header, &none[0]); err != nil {
		return err
	}
	defer unix.Capset(&header, &held[0]) //nolint:errcheck // Without it, the thread can only do less.
	return do()
}
