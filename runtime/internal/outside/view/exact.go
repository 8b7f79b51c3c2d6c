package view

import (
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
)

// BeyondBroker is Masks for a sandbox whose reads the broker judges. It lists what that cannot tell from
// a name, or cannot stop: the targets of denied links, and denied programs, which the kernel opens itself.
// What a deny names outside the project is listed as well, so that it is closed to every change.
func BeyondBroker(plan *policy.Plan, shown []policy.Grant) (masks, programs []string) {
	masks = slices.Concat(plan.Secrets, plan.Off)
	for _, path := range literalDenies(plan) {
		if !abspath.Within(plan.Project, path) {
			masks = append(masks, path)
		}
	}
	walk := exactWalk{plan: plan, closed: masks}
	for _, root := range abspath.Outermost(slices.Clone(plan.Enforcement().Judged)) {
		if info, err := os.Lstat(root); err == nil {
			walk.visit(root, info.Mode().Type(), false)
		}
	}
	return onlyShown(slices.Concat(masks, walk.targets, walk.programs), shown), walk.programs
}

type exactWalk struct {
	plan                      *policy.Plan
	closed, targets, programs []string
}

func (w *exactWalk) visit(path string, kind fs.FileMode, inHidden bool) {
	decision := w.plan.CheckRead(path, Exists)
	denied := !decision.Permits()
	switch {
	case denied && slices.Contains(w.closed, path), path == "/proc", path == "/sys":
	case denied && w.plan.Host.Namespaces && abspath.WithinAny(w.plan.Caches, path) && !w.plan.ReadableBelow(path):
		// A cache may have a second name inside, which no rule knows.
		w.targets = append(w.targets, path)
	case denied && kind == fs.ModeSymlink && decision.File != "" && !inHidden:
		if real, _ := Trace(path); real != "" && !abspath.Within(real, w.plan.Project) && w.plan.Check(policy.Read, real).Permits() {
			w.targets = append(w.targets, real)
		}
	case denied && kind.IsRegular() && isProgram(path):
		w.programs = append(w.programs, path)
	case kind.IsDir() && w.plan.DeniedBelow(policy.Read, path):
		entries, _ := readUnsorted(path) // the broker judges what cannot be listed now
		inHidden = !w.plan.Check(policy.Read, path).Permits()
		if path == "/" {
			path = ""
		}
		for _, entry := range entries {
			w.visit(path+"/"+entry.Name(), entry.Type(), inHidden)
		}
	}
}

// Exists reports whether the host has anything at path.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// isProgram is false for a script, whose interpreter has to open it.
func isProgram(path string) bool {
	if unix.Access(path, unix.X_OK) != nil {
		return false
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return true
	}
	defer unix.Close(fd)
	var magic [4]byte
	_, _ = unix.Read(fd, magic[:]) // a short file is no program
	return string(magic[:]) == "\x7fELF"
}
