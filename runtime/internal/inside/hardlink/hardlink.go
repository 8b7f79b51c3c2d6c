// Package hardlink keeps a change from reaching outside through a hard link. A file that also has a
// name outside the write grants, as pnpm's and uv's have in their stores, is copied before it changes.
package hardlink

import (
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/broker"
)

type inode struct{ device, number uint64 }

func inodeOf(st *unix.Statx_t) inode { return inode{unix.Mkdev(st.Dev_major, st.Dev_minor), st.Ino} }

// Names knows how many names of each hard-linked file lie in the write grants. A count may be too
// low, which costs a copy, and is never too high. The zero value is ready.
type Names struct {
	mutex  sync.Mutex
	inside map[inode]uint32
	// leaving holds the files that are about to lose a name, which counts as gone until the change has failed.
	leaving map[*broker.Change]inode
	// counted says that the grants have been walked, which waits until a file with unknown names is about to change.
	counted bool
}

// Before is the first to hear of a change.
func (n *Names) Before(c *broker.Change, plan *policy.Plan, journal Journal) error {
	switch c.Op {
	case broker.Write, broker.SetMetadata:
		if c.Entry.Private() || !n.isShared(c.Entry, plan) {
			return nil
		}
		return separate(c, journal)
	case broker.Remove, broker.Rename:
		n.expectLoss(c)
	}
	return nil
}

// expectLoss notes the name that a change takes away, if its file has others.
func (n *Names) expectLoss(c *broker.Change) {
	_, st, err := c.Entry.File()
	if err != nil || st.Mode&unix.S_IFMT != unix.S_IFREG || st.Nlink <= 1 {
		return
	}
	if c.Op == broker.Rename {
		// Between two names of one file, a rename does nothing.
		if _, from, err := c.From.File(); err == nil && inodeOf(from) == inodeOf(st) {
			return
		}
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.leaving == nil {
		n.leaving = map[*broker.Change]inode{}
	}
	n.leaving[c] = inodeOf(st)
}

// After counts a name that the sandbox has added or taken away. It follows each Before that returned nil.
func (n *Names) After(c *broker.Change, failure error) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	lost, leaving := n.leaving[c]
	delete(n.leaving, c)
	switch {
	case failure != nil:
	case leaving && n.inside[lost] > 2:
		n.inside[lost]--
	case leaving:
		delete(n.inside, lost)
	case c.Op == broker.Link && c.From != nil && !c.From.Private() && !c.Entry.Private():
		// The description is from before the link.
		if _, st, err := c.From.File(); err == nil {
			if n.inside == nil {
				n.inside = map[inode]uint32{}
			}
			n.inside[inodeOf(st)] = min(max(n.inside[inodeOf(st)], 1), st.Nlink) + 1
		}
	}
}

func (n *Names) isShared(e *broker.Entry, plan *policy.Plan) bool {
	_, st, err := e.File()
	if err != nil || st.Mode&unix.S_IFMT != unix.S_IFREG || st.Nlink <= 1 {
		return false
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if st.Nlink > n.inside[inodeOf(st)] && !n.counted {
		n.inside, n.counted = count(plan), true
	}
	names := st.Nlink
	for _, lost := range n.leaving {
		if lost == inodeOf(st) {
			names++
		}
	}
	return names > n.inside[inodeOf(st)]
}

func count(plan *policy.Plan) map[inode]uint32 {
	names := map[inode]uint32{}
	// By folder and name, so that one seen twice, through a bind mount or because it moved meanwhile, counts once.
	type entry struct {
		folder inode
		name   string
	}
	seen := map[entry]bool{}
	identify := func(info fs.FileInfo) (inode, uint64) {
		st := info.Sys().(*syscall.Stat_t)
		return inode{st.Dev, st.Ino}, uint64(st.Nlink) //nolint:unconvert // It is narrower on arm64.
	}
	folders := map[string]inode{}
	for _, root := range abspath.Outermost(slices.DeleteFunc(slices.Clone(plan.Enforcement().Brokered), plan.InPrivate)) {
		_ = filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
			if err != nil || !d.IsDir() && !d.Type().IsRegular() {
				return nil //nolint:nilerr // Names that cannot be seen count as outside.
			}
			info, err := d.Info()
			if err != nil {
				return nil //nolint:nilerr // As above.
			}
			id, links := identify(info)
			if name := (entry{folders[filepath.Dir(path)], d.Name()}); d.IsDir() {
				folders[path] = id
			} else if links > 1 && !seen[name] && plan.Check(policy.Write, path).Permits() {
				seen[name] = true
				names[id]++
			}
			return nil
		})
	}
	return names
}
