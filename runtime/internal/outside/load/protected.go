package load

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
)

// maxVisited bounds the search for links inside protected folders, so a launch stays quick.
const maxVisited = 5000

type inode struct{ device, number uint64 }

// aliases collects the other names of protected content. The broker protects names, so the target
// of a protected link, and a hard link to a protected file, need protecting too.
type aliases struct {
	*loaded
	found    []policy.Protected
	queue    []string
	seen     map[string]bool
	shared   map[inode]string // protected files with several names
	listings map[string][]os.DirEntry
}

func (l *loaded) protectedByLinks() []policy.Protected {
	a := aliases{loaded: l, seen: map[string]bool{}, shared: map[inode]string{}, listings: map[string][]os.DirEntry{}}
	for _, file := range l.files {
		target, links := l.resolver.resolve(file)
		if target != filepath.Join(l.Project, ProjectFile) {
			a.protect("a policy file in use", append(links, target)...)
		}
		a.enqueue(target)
	}
	for _, r := range l.policy.ProtectedRules() {
		l.facts.Locate(r, a.start)
	}
	for i := 0; i < len(a.queue) && i < maxVisited; i++ {
		a.visit(a.queue[i])
	}
	if len(a.shared) > 0 {
		a.findHardLinks()
	}
	return a.found
}

// protect leaves out a link to a folder that holds the project, such as a linked /home: protecting
// a link protects its own name only, and no sandbox writes there.
func (a *aliases) protect(reason string, paths ...string) {
	for _, path := range paths {
		if target, _ := a.resolver.resolve(path); target == path || a.inProject(path) || !abspath.Within(target, a.Project) {
			a.found = append(a.found, policy.Protected{Path: path, Reason: reason})
		}
	}
}

func (a *aliases) enqueue(path string) {
	if !a.seen[path] {
		a.seen[path] = true
		a.queue = append(a.queue, path)
	}
}

func (a *aliases) name(path string) string { return strings.TrimPrefix(path, a.Project+"/") }

// start queues what a protected pattern names. Facts.Links already has the target of its base.
func (a *aliases) start(base, wildcard string) {
	target, links := a.resolver.resolve(base)
	a.protect("a link on the way to "+a.name(base), slices.DeleteFunc(links, func(link string) bool { return link == base })...)
	if wildcard == "" {
		a.enqueue(target)
		return
	}
	// Anything deeper would take a walk of the tree.
	wildcard = strings.TrimPrefix(wildcard, "**/")
	for _, entry := range a.list(target) {
		if doublestar.MatchUnvalidated(wildcard, entry.Name()) {
			a.enqueue(filepath.Join(target, entry.Name()))
		}
	}
}

func (a *aliases) list(dir string) []os.DirEntry {
	entries, known := a.listings[dir]
	if !known {
		if folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0); err == nil {
			entries, _ = folder.ReadDir(-1)
			folder.Close()
		}
		a.listings[dir] = entries
	}
	return entries
}

func (a *aliases) visit(path string) {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
	case info.Mode()&fs.ModeSymlink != 0:
		target, links := a.resolver.resolve(path)
		a.protect(a.name(path)+" links to it", append(slices.DeleteFunc(links, func(link string) bool { return link == path }), target)...)
		a.enqueue(target)
	case info.IsDir():
		if slices.Contains(a.policy.Agents.CheckoutsIn(a.Project), path) || info.Name() == "node_modules" || abspath.Within(path, a.Project) {
			return
		}
		for _, entry := range a.list(path) {
			a.enqueue(filepath.Join(path, entry.Name()))
		}
	default:
		if id, names := identify(info); names > 1 && a.inProject(path) {
			a.shared[id] = path
		}
	}
}

func identify(info fs.FileInfo) (id inode, names int) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return inode{}, 0
	}
	return inode{stat.Dev, stat.Ino}, int(stat.Nlink)
}

// findHardLinks is the one walk of the project, made only when a protected file has a second name.
func (a *aliases) findHardLinks() {
	_ = filepath.WalkDir(a.Project, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || a.seen[path] {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			if id, _ := identify(info); a.shared[id] != "" {
				a.protect("a hard link to "+a.name(a.shared[id]), path)
			}
		}
		return nil
	})
}
