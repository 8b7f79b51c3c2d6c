package view

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
)

// Shown lists the host paths that the plan lets a sandbox read or write, for mounting.
func Shown(plan *policy.Plan) []policy.Grant {
	e := plan.Enforcement()
	grants := e.LandlockGrants()
	for _, path := range e.Brokered {
		grants = append(grants, policy.Grant{Path: path, Write: true})
	}
	// A grant on a private folder, such as /tmp, is not for the host's folder of that name unless the person said so.
	grants = slices.DeleteFunc(grants, func(g policy.Grant) bool {
		return slices.Contains(plan.Private, g.Path) && g.Path != plan.Project && !named(plan, g)
	})
	for i, grant := range grants {
		if e.WholeProject && abspath.Within(plan.Project, grant.Path) {
			grants[i].Path = plan.Project
		}
	}
	// Where one path has two grants, the first is the one that is mounted.
	slices.SortStableFunc(grants, func(a, b policy.Grant) int {
		if order := abspath.Compare(a.Path, b.Path); order != 0 || a.Write == b.Write {
			return order
		}
		if a.Write {
			return -1
		}
		return 1
	})
	return slices.CompactFunc(grants, func(a, b policy.Grant) bool { return a.Path == b.Path })
}

// named reports whether a rule gives this very grant.
func named(plan *policy.Plan, grant policy.Grant) (found bool) {
	for _, rule := range plan.Rules {
		gives := rule.Class == policy.Write || rule.Class == policy.Delete || rule.Class == policy.Read && !grant.Write
		if gives && rule.Action != policy.Deny && !rule.Bounded {
			plan.Locate(rule, func(base, wildcard string) { found = found || base == grant.Path && wildcard == "" })
		}
	}
	return found
}

// Masks lists what must be hidden in the shown trees where the broker does not judge reads: paddock's
// own folders, the system's secrets, and what the read rules deny or leave out. Literal denies are
// listed even when absent, to be hidden if they appear; the rest takes one walk.
func Masks(plan *policy.Plan, shown []policy.Grant) []string {
	masks := slices.Concat(plan.Secrets, plan.Off, literalDenies(plan))
	walker := maskWalk{plan: plan}
	for _, root := range abspath.Outermost(rootsToWalk(plan, shown)) {
		// These differ for each process, so the launcher cannot walk the sandbox's.
		if root == "/proc" || root == "/sys" {
			continue
		}
		// A socket that is shown by itself has no content to hide: network.sockets names it.
		if info, err := os.Lstat(root); err == nil && (info.Mode().Type() != os.ModeSocket || abspath.WithinAny(plan.Off, root)) {
			walker.visit(root, info.Mode().Type())
		}
	}
	return onlyShown(append(masks, walker.found...), shown)
}

func onlyShown(masks []string, shown []policy.Grant) []string {
	roots := paths(shown)
	return abspath.Outermost(slices.DeleteFunc(masks, func(mask string) bool { return !abspath.WithinAny(roots, mask) }))
}

// literalDenies lists the paths that a read deny names and closes whole.
func literalDenies(plan *policy.Plan) (closed []string) {
	for _, rule := range plan.Rules {
		if !deniesReads(rule) {
			continue
		}
		plan.Locate(rule, func(base, wildcard string) {
			if real, linked := plan.Links[base]; linked {
				base = real
			}
			if wildcard == "" && !plan.Check(policy.Read, base).Permits() && !plan.ReadableBelow(base) {
				closed = append(closed, base)
			}
		})
	}
	return closed
}

func deniesReads(rule policy.Rule) bool {
	return rule.Class == policy.Read && rule.Action == policy.Deny
}

// rootsToWalk is empty unless the policy narrows reading, so a default launch walks nothing.
func rootsToWalk(plan *policy.Plan, shown []policy.Grant) []string {
	mounted := paths(shown)
	narrowsGrant := func(r policy.Rule) bool {
		return r.Action != policy.Deny && r.Class != policy.Net && r.Class != policy.Run
	}
	if slices.ContainsFunc(plan.Rules, deniesReads) || slices.ContainsFunc(plan.Exceptions, narrowsGrant) {
		return mounted
	}
	// Landlock divides a tree that is readable only in part, unless a rule above
	// it, such as that for /tmp or /opt, opens all of it.
	e := plan.Enforcement()
	open := paths(e.LandlockGrants())
	return slices.DeleteFunc(append(slices.Clone(mounted), plan.Project), func(root string) bool {
		return plan.Check(policy.Read, root).Permits() || !abspath.WithinAny(mounted, root) || e.Landlock > 0 && !abspath.WithinAny(open, root)
	})
}

type maskWalk struct {
	plan  *policy.Plan
	found []string
}

func (w *maskWalk) visit(path string, kind fs.FileMode) {
	decision := w.plan.Check(policy.Read, path)
	denied := !decision.Permits()
	switch {
	case denied && kind == fs.ModeSymlink:
		// A link cannot be masked, and a deny rule is about what it leads to. A link that merely has no grant says nothing of its target.
		if real, _ := Trace(path); decision.File != "" && real != "" && !abspath.Within(real, w.plan.Project) {
			w.found = append(w.found, real)
		}
	case denied && (!kind.IsDir() || !w.plan.ReadableBelow(path)):
		w.found = append(w.found, path)
	case kind.IsDir() && path != "/proc" && path != "/sys" && w.plan.DeniedBelow(policy.Read, path):
		entries, err := readUnsorted(path)
		if err != nil && !os.IsNotExist(err) {
			// What cannot be searched now could be opened up from inside later.
			w.found = append(w.found, path)
			return
		}
		prefix := path + "/"
		if path == "/" {
			prefix = path
		}
		before := len(w.found)
		for _, entry := range entries {
			w.visit(prefix+entry.Name(), entry.Type())
		}
		// Nothing can be mounted in a folder that can be listed but not entered.
		if len(w.found) > before && unix.Access(path, unix.X_OK) != nil {
			w.found = append(w.found[:before], path)
		}
	}
}

func readUnsorted(dir string) ([]fs.DirEntry, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.ReadDir(-1)
}

// Frozen is the fallback for a kernel without the broker: the protected paths that
// exist, to bind read-only, and the folders that lead to them, to pin in place.
func Frozen(plan *policy.Plan, shown []policy.Grant) (pins, readOnly []string) {
	var visit func(dir string)
	visit = func(dir string) {
		entries, _ := readUnsorted(dir)
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			switch {
			case entry.Type() == fs.ModeSymlink:
			case plan.Check(policy.Write, path).Protected:
				readOnly = append(readOnly, path)
			case entry.IsDir() && plan.Anchors(path):
				pins = append(pins, path)
				visit(path)
			}
		}
	}
	for _, root := range abspath.Outermost(paths(slices.DeleteFunc(slices.Clone(shown), func(g policy.Grant) bool { return !g.Write }))) {
		visit(root)
	}
	return pins, readOnly
}

func paths(grants []policy.Grant) []string {
	list := make([]string, len(grants))
	for i, grant := range grants {
		list[i] = grant.Path
	}
	return list
}
