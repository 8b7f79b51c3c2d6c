package broker

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
)

// aliases knows the files that may not be written, or not be read, and have other hard links. The sandbox cannot make
// such a link, but may find one. Nothing is walked until a file with several names is about to change.
type aliases struct {
	plan  *policy.Plan
	class policy.Class

	mu      sync.Mutex
	denied  map[inode]string // to the name that is closed
	walked  time.Time
	cleared map[inode]uint32 // to the link count at which the file was found harmless

	walking sync.Mutex
}

// deniedName returns a name of n that is closed, or a folder that may
// hide one, or "".
func (a *aliases) deniedName(n *node, closed func(path string) *refusal) string {
	if n.is(unix.S_IFDIR) || n.stat.Nlink == 0 || n.stat.Nlink == 1 && !n.deleted {
		return ""
	}
	if name, sure := a.recall(n); sure {
		return name
	}
	a.walking.Lock()
	defer a.walking.Unlock()
	if name, sure := a.recall(n); sure {
		return name
	}
	found := a.walk(closed)
	name := found.denied[inodeOf(&n.stat)]
	// One closed folder must not put the system's libraries in doubt.
	if own := n.stat.Uid != 0 && int(n.stat.Uid) == unix.Geteuid(); own || abspath.WithinAny(a.roots(), n.path) || a.class == policy.Write {
		name = cmp.Or(name, found.closed)
	}
	if name == "" {
		a.clear(inodeOf(&n.stat), n.stat.Nlink)
	}
	return name
}

// recall answers from the last walk, if that still speaks for n.
func (a *aliases) recall(n *node) (name string, sure bool) {
	id := inodeOf(&n.stat)
	a.mu.Lock()
	name, links, walked := a.denied[id], a.cleared[id], a.walked
	a.mu.Unlock()
	if name != "" {
		st, ok := statExactly(name)
		return name, ok && inodeOf(&st) == id
	}
	if n.stat.Nlink <= links {
		return "", true
	}
	// A new link changes the ctime.
	var st unix.Stat_t
	if unix.Fstat(n.fd, &st) != nil || !time.Unix(st.Ctim.Unix()).Before(walked) {
		return "", false
	}
	a.clear(id, n.stat.Nlink)
	return "", true
}

// clear records that a file with this many links has no denied name.
func (a *aliases) clear(id inode, links uint32) {
	const limit = 1 << 16
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.cleared == nil || len(a.cleared) >= limit {
		a.cleared = map[inode]uint32{}
	}
	a.cleared[id] = links
}

// survey is the result of one walk.
type survey struct {
	enters  func(dir string) bool
	forbids func(path string) *refusal
	denied  map[inode]string
	// closed is a folder that could not be searched, perhaps because the command changed its mode.
	closed string
}

func (a *aliases) walk(closed func(string) *refusal) *survey {
	const clockTick = 20 * time.Millisecond // file times lag the clock
	began, s := time.Now().Add(-clockTick), &survey{enters: a.mayHoldClosed, forbids: closed, denied: map[inode]string{}}
	roots := a.roots()
	slices.Sort(roots)
	last := ""
	for _, root := range roots {
		if st, ok := statExactly(root); ok && (last == "" || !abspath.Within(last, root)) {
			s.visit(unix.AT_FDCWD, root, root, kindOf(&st))
			last = root
		}
	}
	if s.closed == "" {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.denied, a.walked = s.denied, began
	}
	return s
}

func (a *aliases) roots() []string {
	if a.class == policy.Read {
		return slices.Concat(a.plan.Enforcement().Judged, a.plan.Redacted)
	}
	roots := slices.Concat([]string{a.plan.Project}, a.plan.GitDirs, a.plan.Enforcement().Brokered)
	for _, protected := range a.plan.Protected {
		roots = append(roots, protected.Path)
	}
	return roots
}

func (a *aliases) mayHoldClosed(dir string) bool {
	if a.class == policy.Write {
		return a.plan.DeniedBelow(policy.Write, dir) || a.plan.JudgesContent(dir)
	}
	holds := func(config string) bool { return abspath.Within(dir, config) }
	return dir != "/proc" && dir != "/sys" && (a.plan.DeniedBelow(policy.Read, dir) || slices.ContainsFunc(a.plan.Redacted, holds))
}

func (s *survey) visit(dir int, name, path string, k kind) {
	var st unix.Statx_t
	var err error
	switch {
	case k != kindFolder && s.forbids(path) != nil:
		if err = statAt(dir, name, &st); err == nil {
			s.denied[inodeOf(&st)] = path
		}
	case k == kindFolder && s.enters(path):
		err = eachEntry(dir, name, func(dir int, name string, k kind) error {
			s.visit(dir, name, join(path, name), k)
			return nil
		})
	}
	if err == nil || errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return
	}
	// The command cannot have closed another user's folder, or a read-only one such as a mask.
	if statAt(dir, name, &st) != nil || int(st.Uid) == unix.Geteuid() && !readOnly(dir, name) {
		s.closed = path
	}
}

func readOnly(dir int, name string) bool {
	fd, err := openHandle(dir, name, unix.O_NOFOLLOW, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	fs, err := filesystem(fd)
	return err == nil && fs.Flags&unix.ST_RDONLY != 0
}
