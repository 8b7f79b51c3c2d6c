package view

import (
	"slices"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Shows reports whether the mounts already give a host path with that access.
func Shows(mounts []wire.Mount, grant policy.Grant) bool {
	return slices.ContainsFunc(mounts, func(m wire.Mount) bool {
		return ofHost(m) && abspath.Within(m.Path, grant.Path) && (m.Write || !grant.Write)
	})
}

func ofHost(m wire.Mount) bool { return m.Kind == wire.Bind && m.Source == m.Path }

// Widen returns the mounts that add a grant to a live sandbox, and all that it then has.
//
// A writable mount, or one of paddock's own, is never covered: programs that work in it would be
// left in a tree that no path leads to. A read grant goes around those. A write grant cannot, since
// nothing could be made beside them, and inTheWay then names the first.
func Widen(current []wire.Mount, grant policy.Grant, links []wire.Mount, list Lister) (added, all []wire.Mount, inTheWay string) {
	var holes []string
	for _, m := range current {
		switch {
		case m.Kind == wire.Link || m.Kind == wire.Scaffold || ofHost(m) && !m.Write:
		case abspath.Within(grant.Path, m.Path):
			holes = append(holes, m.Path)
		case !ofHost(m) && !holdsHostPaths(m) && abspath.Within(m.Path, grant.Path):
			return nil, current, m.Path
		}
	}
	if len(holes) > 0 && grant.Write || slices.Contains(holes, grant.Path) {
		return nil, current, holes[0]
	}
	trees, inner := Split(grant.Path, holes, list)
	trees = slices.DeleteFunc(trees, func(tree string) bool { return Shows(current, policy.Grant{Path: tree, Write: grant.Write}) })
	wanted := slices.DeleteFunc(slices.Clone(current), func(m wire.Mount) bool { return abspath.WithinAny(trees, m.Path) })
	for _, tree := range trees {
		wanted = append(wanted, wire.Mount{Kind: wire.Bind, Path: tree, Source: tree, Write: grant.Write})
	}
	all = nest(slices.Concat(wanted, inner, links), list)
	return slices.DeleteFunc(slices.Clone(all), func(m wire.Mount) bool { return slices.Contains(current, m) }), all, ""
}
