package broker

import (
	"errors"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/notify"
)

// Where a read deny lies inside a grant, opens for reading come here too. Landlock cannot stand behind
// them, since running a program takes its right to read. So none is ever left to the kernel, where the
// caller could swap the path: init opens each file, and hands over the very one that it judged.
// A handle or a folder gives no content, so O_PATH and O_DIRECTORY are not judged.

func (o openArgs) onlyReads() bool { return !o.writes() && !o.has(unix.O_CREAT) }

// mightReadHidden reports whether Landlock would let an open with these flags read a denied file.
// One that also writes passes it only in the sandbox's own folders, where a rule seldom denies anything.
func (r *request) mightReadHidden(o openArgs) bool {
	denies := func(g policy.Grant) bool { return g.Write && r.plan.DeniesReadsIn(g.Path) }
	return r.cfg.JudgesReads && o.reads() && (!o.canWrite() || slices.ContainsFunc(r.plan.Enforcement().Direct, denies))
}

// openToRead answers an open that changes nothing. It takes no lock: no sandbox can give a hidden file a readable name.
func (r *request) openToRead(at int, addr uint64, o openArgs) error {
	if !r.cfg.JudgesReads || o.has(unix.O_DIRECTORY) {
		return errContinue
	}
	p, err := r.call.String(addr)
	if err != nil {
		return err
	}
	l, err := r.lookupOf(at, p, 0)
	if err != nil {
		return err
	}
	name := path.Base(p)
	if shown, err := r.showIgnores(l, name, o); shown || err != nil {
		return err
	}
	n, route, err := r.find(l, o.flags&unix.O_NOFOLLOW)
	switch {
	case err != nil:
		return err
	case n.is(unix.S_IFLNK):
		return unix.ELOOP
	}
	if err := r.locate(n); err != nil {
		return err
	}
	if n.deleted && route != viaProc && r.hiddenName(n.path) == nil {
		return errAgain
	}
	n.asked = name
	return r.readLocated(n, o)
}

// readLocated opens an existing file for reading only.
func (r *request) readLocated(n *node, o openArgs) error {
	why := outside(n.path)
	if !n.foreign {
		why = r.hidden(n)
	}
	switch {
	case why == nil && n.on(unix.PROC_SUPER_MAGIC):
		return r.readProcFile(n, o)
	case why == nil && n.is(unix.S_IFREG):
		return r.readFile(n, o)
	case why == nil && !n.is(unix.S_IFCHR), n.anonymous(), n.is(unix.S_IFDIR) && r.listable(n):
		return r.openAgain(n, o)
	case n.is(unix.S_IFCHR) && r.masked("read", n.path) == nil:
		return r.openDevice(n, o, why)
	case n.alreadyGives(o):
		return r.openAgain(n, o)
	case n.foreign || why.decision.Liftable() && !abspath.WithinAny(r.judged, n.path):
		return unix.EACCES // as Landlock would, and as quietly: programs probe for much that they do not need
	}
	return r.refuse(why, -1)
}

func (r *request) readFile(n *node, o openArgs) error {
	if shown, err := r.showGitFile(n, o); shown || err != nil {
		return err
	}
	// If the caller has gone, so has whoever would get the file.
	fd, err := r.reopen(n.fd, o.flags&^(unix.O_CREAT|unix.O_NOFOLLOW))
	if err == nil {
		r.reply = notify.ReadOnlyDescriptor(fd, o.has(unix.O_CLOEXEC))
	}
	return err
}

// listable reports whether the names in a hidden folder may be seen, which removing it takes.
func (r *request) listable(dir *node) bool {
	return !dir.foreign && r.masked("read", dir.path) == nil && (r.cfg.OwnMounts || abspath.WithinAny(r.judged, dir.path))
}

// hiddenName says why a path may not be read, whatever lies there.
func (r *request) hiddenName(p string) *refusal {
	return r.hiddenIf(p, func(p string) bool { _, ok := statExactly(p); return ok })
}

func (r *request) hiddenIf(p string, exists func(string) bool) *refusal {
	d := r.plan.CheckRead(p, exists)
	if d.Permits() {
		return r.masked("read", p)
	}
	// With mounts, what is there and outside these trees is what paddock itself has put there.
	if d.Liftable() && r.cfg.OwnMounts && !abspath.WithinAny(r.judged, p) && !abspath.WithinAny(r.divided, p) {
		return nil
	}
	return &refusal{"read", p, d}
}

// hidden says why a located file may not be read.
func (r *request) hidden(n *node) *refusal {
	why := r.hiddenIf(n.path, func(marker string) bool { return r.liesBeside(n, marker) })
	if why == nil && n.is(unix.S_IFREG) && n.asked != "" && n.asked != path.Base(n.path) {
		// An editor may have moved the file aside since it was found.
		if moved := r.hiddenName(join(path.Dir(n.path), n.asked)); moved != nil && moved.decision.File != "" {
			why = moved
		}
	}
	switch {
	case why != nil && r.made.owns(n):
		return nil
	case why != nil:
		return why
	case n.deleted && n.is(unix.S_IFREG) && !r.plan.InPrivate(n.path):
		// Its last name follows its folder's moves, which nothing stops once the file has gone.
		return builtIn("read", n.path, "a removed file, which may have had a denied name (built in)")
	}
	return r.hiddenByOtherName(n)
}

// liesBeside reports whether marker exists in a folder that holds n. By paths alone, a sandbox could
// swap in another folder between two looks.
func (r *request) liesBeside(n *node, marker string) bool {
	defer r.closeFrom(len(r.opened))
	dir, err := r.nodeByPath(path.Dir(marker))
	if err != nil || statAt(dir.fd, path.Base(marker), new(unix.Statx_t)) != nil {
		return false
	}
	found, err := r.newNode(openHandle(dir.fd, "."+n.path[len(dir.path):], unix.O_NOFOLLOW, unix.RESOLVE_NO_SYMLINKS))
	return err == nil && inodeOf(&found.stat) == inodeOf(&n.stat)
}

func (r *request) hiddenByOtherName(n *node) *refusal {
	if !n.is(unix.S_IFREG) || n.stat.Nlink <= 1 && !n.deleted {
		return nil
	}
	name := r.secrets.deniedName(n, r.closedToReading)
	// Package stores link all empty files to one.
	if name == "" || isEmpty(n) {
		return nil
	}
	why := r.closedToReading(name)
	if why == nil {
		return builtIn("read", n.path, "a hard link, and a folder that may hold a denied name for it cannot be searched")
	}
	why.target, why.decision.Rule = n.path, why.decision.Rule+", under another name of this file"
	return why
}

func isEmpty(n *node) bool {
	var st unix.Stat_t
	return unix.Fstat(n.fd, &st) == nil && st.Size == 0
}

// closedToReading says why the file at a path may not be read whole. That a path has no grant says nothing of a file's other names.
func (r *request) closedToReading(p string) *refusal {
	if r.plan.Redacts(p) {
		return builtIn("read", p, "a config that holds a credential (built in)")
	}
	if why := r.hiddenName(p); why != nil && !why.decision.Liftable() {
		return why
	}
	return nil
}

// mayFollow refuses a link with a denied name: the rule is about what that leads to.
func (r *request) mayFollow(link *node) error {
	if len(r.judged) == 0 {
		return nil
	}
	if err := r.locate(link); err != nil || link.foreign {
		return err
	}
	if why := r.hiddenName(link.path); why != nil && why.decision.File != "" && !r.made.has(&link.stat) && !r.leadsToReadable(link.path) {
		return r.refuse(why, -1)
	}
	return nil
}

// leadsToReadable is for a link above an exception.
func (r *request) leadsToReadable(link string) bool {
	return r.read(link) != nil && r.plan.ReadableBelow(link) && !errors.Is(unix.Access(link+"/", unix.F_OK), unix.ENOTDIR)
}
