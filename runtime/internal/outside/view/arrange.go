// Package view works out which of the host's files a sandbox sees, and where.
// It only reads the host; package mounts carries the result out.
package view

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Entry is a name in a host folder.
type Entry struct {
	Name string
	// Link is a symbolic link's target, or "".
	Link string
}

// Lister lists a host folder. What it cannot list is not shown.
type Lister func(dir string) []Entry

// Split returns the largest trees that make up root without the holes, and the links among them.
func Split(root string, holes []string, list Lister) (trees []string, links []wire.Mount) {
	if slices.Contains(holes, root) {
		return nil, nil
	}
	if !slices.ContainsFunc(holes, func(hole string) bool { return abspath.Within(root, hole) }) {
		return []string{root}, nil
	}
	return splitEntries(root, holes, list)
}

// Around returns what is left of the trees once the holes are taken out.
func Around(trees, holes []string, list Lister) (left []string) {
	for _, tree := range trees {
		if !abspath.WithinAny(holes, tree) {
			parts, _ := Split(tree, holes, list)
			left = append(left, parts...)
		}
	}
	return left
}

func splitEntries(root string, holes []string, list Lister) (trees []string, links []wire.Mount) {
	for _, entry := range list(root) {
		path := filepath.Join(root, entry.Name)
		if entry.Link != "" {
			links = append(links, wire.Mount{Kind: wire.Link, Path: path, Source: entry.Link})
			continue
		}
		moreTrees, moreLinks := Split(path, holes, list)
		trees, links = append(trees, moreTrees...), append(links, moreLinks...)
	}
	return trees, links
}

// Arrange orders the mounts of a root that shows paddock's own mounts, each granted
// host path at its own place, and the links. Parents come first. A grant that an
// ancestor already covers gets no mount, since a rename between mounts fails.
func Arrange(own []wire.Mount, grants []policy.Grant, links []wire.Mount, list Lister) []wire.Mount {
	// A write grant on /tmp itself means the host's: files put in a private one would vanish.
	own = slices.DeleteFunc(slices.Clone(own), func(m wire.Mount) bool {
		return m.Kind == wire.Scratch && slices.Contains(grants, policy.Grant{Path: m.Path, Write: true})
	})
	var holes []string
	for _, m := range own {
		holes = append(holes, m.Path)
	}
	wanted := slices.Concat(own, links)
	for _, grant := range grants {
		if slices.ContainsFunc(own, func(m wire.Mount) bool {
			return !holdsHostPaths(m) && abspath.Within(m.Path, grant.Path)
		}) {
			continue
		}
		split := Split
		if slices.ContainsFunc(own, func(m wire.Mount) bool { return m.Kind == wire.Scratch && m.Path == grant.Path }) {
			// What the host has in a scratch folder is shown inside the private one.
			split = splitEntries
		}
		trees, inner := split(grant.Path, holes, list)
		for _, tree := range trees {
			wanted = append(wanted, wire.Mount{Kind: wire.Bind, Path: tree, Source: tree, Write: grant.Write})
		}
		wanted = append(wanted, inner...)
	}
	return nest(wanted, list)
}

// holdsHostPaths reports whether granted host paths can be shown inside this mount of paddock's own.
func holdsHostPaths(m wire.Mount) bool {
	return m.Kind == wire.Scratch || m.Kind == wire.Dev || m.Kind == wire.Home || m.Kind == wire.Cache
}

// KeptByTools reports whether a name in HOME is one that tools write below, and not a folder of the person's.
func KeptByTools(name string) bool { return strings.HasPrefix(name, ".") || name == "go" }

// needsScaffold reports whether the way from a writable mount through one of its entries must be made
// read-only. Otherwise a write beside the project would seem to work and then vanish.
func needsScaffold(parent wire.Mount, entry string, list Lister) bool {
	// What the private HOME already has under that name is not covered up.
	return parent.Kind == wire.Scratch || parent.Kind == wire.Home && !KeptByTools(entry) && len(list(filepath.Join(parent.Source, entry))) == 0
}

// nest sorts the mounts, drops what the enclosing mount makes needless, and marks what needs a mount point.
func nest(wanted []wire.Mount, list Lister) []wire.Mount {
	sorted := slices.SortedStableFunc(slices.Values(wanted), func(a, b wire.Mount) int { return abspath.Compare(a.Path, b.Path) })
	var placed []wire.Mount
	enclosing := []wire.Mount{{Kind: wire.Scaffold, Path: "/"}}
	place := func(m wire.Mount) {
		placed = append(placed, m)
		enclosing = append(enclosing, m)
	}
	for i, m := range sorted {
		for !abspath.Within(enclosing[len(enclosing)-1].Path, m.Path) {
			enclosing = enclosing[:len(enclosing)-1]
		}
		parent := enclosing[len(enclosing)-1]
		switch {
		case m.Kind == wire.Link && slices.ContainsFunc(sorted[i+1:], func(other wire.Mount) bool { return other.Kind != wire.Link && abspath.Within(m.Path, other.Path) }):
			// The host has a link where the sandbox needs a folder.
		case parent.Kind == wire.Bind:
			if m.Kind == wire.Bind && m.Write && !parent.Write {
				place(m)
			}
		case parent.Kind == wire.Cache && m.Kind == wire.Link: // it has the host's already
		case parent.Kind == wire.Link || parent.Kind == wire.Proc || parent.Path == m.Path:
		default:
			first, _, deeper := strings.Cut(strings.TrimPrefix(m.Path, parent.Path+"/"), "/")
			if deeper && needsScaffold(parent, first, list) {
				place(wire.Mount{Kind: wire.Scaffold, Path: filepath.Join(parent.Path, first), Create: true})
			}
			m.Create = true
			place(m)
		}
	}
	return placed
}
