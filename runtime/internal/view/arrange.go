// Package view works out which of the host's files a sandbox sees, and where.
// It only reads the host; package mounts carries the result out.
package view

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
)

// Kind is the type of one set-up operation.
type Kind int

const (
	// Bind shows the host's Source.
	Bind Kind = iota
	// Link is a symbolic link to Source.
	Link
	// Scratch is an empty, writable tmpfs.
	Scratch
	// Scaffold is a read-only tmpfs that only leads to the mounts below it.
	Scaffold
	// Proc and Dev are /proc and /dev.
	Proc
	Dev
	// MaskSources is the folder MaskFolder, which holds what masks are made from.
	MaskSources
)

// MaskFolder is where the MaskSources operation must be placed.
const MaskFolder = "/run/paddock/masks"

// Mount is one operation.
type Mount struct {
	Kind         Kind
	Path, Source string
	Write        bool
	// Create is set where Path lies on one of the sandbox's own tmpfs. Anywhere
	// else, making a mount point would make a file on the host.
	Create bool
}

// Entry is a name in a host folder.
type Entry struct {
	Name string
	// Link is a symbolic link's target, or "".
	Link string
}

// Lister lists a host folder. What it cannot list is not shown.
type Lister func(dir string) []Entry

// Split returns the largest trees that make up root without the holes, and the links among them.
func Split(root string, holes []string, list Lister) (trees []string, links []Mount) {
	if slices.Contains(holes, root) {
		return nil, nil
	}
	if !slices.ContainsFunc(holes, func(hole string) bool { return Within(root, hole) }) {
		return []string{root}, nil
	}
	return splitEntries(root, holes, list)
}

// Around returns what is left of the trees once the holes are taken out.
func Around(trees, holes []string, list Lister) (left []string) {
	for _, tree := range trees {
		if !WithinAny(holes, tree) {
			parts, _ := Split(tree, holes, list)
			left = append(left, parts...)
		}
	}
	return left
}

func splitEntries(root string, holes []string, list Lister) (trees []string, links []Mount) {
	for _, entry := range list(root) {
		path := filepath.Join(root, entry.Name)
		if entry.Link != "" {
			links = append(links, Mount{Kind: Link, Path: path, Source: entry.Link})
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
func Arrange(own []Mount, grants []policy.Grant, links []Mount, list Lister) []Mount {
	// A write grant on /tmp itself means the host's: files put in a private one would vanish.
	own = slices.DeleteFunc(slices.Clone(own), func(m Mount) bool {
		return m.Kind == Scratch && slices.Contains(grants, policy.Grant{Path: m.Path, Write: true})
	})
	var holes []string
	for _, m := range own {
		holes = append(holes, m.Path)
	}
	wanted := slices.Concat(own, links)
	for _, grant := range grants {
		if slices.ContainsFunc(own, func(m Mount) bool { return m.Kind != Scratch && m.Kind != Dev && Within(m.Path, grant.Path) }) {
			continue
		}
		split := Split
		if slices.ContainsFunc(own, func(m Mount) bool { return m.Kind == Scratch && m.Path == grant.Path }) {
			// What the host has in a scratch folder is shown inside the private one.
			split = splitEntries
		}
		trees, inner := split(grant.Path, holes, list)
		for _, tree := range trees {
			wanted = append(wanted, Mount{Kind: Bind, Path: tree, Source: tree, Write: grant.Write})
		}
		wanted = append(wanted, inner...)
	}
	slices.SortStableFunc(wanted, func(a, b Mount) int { return comparePaths(a.Path, b.Path) })
	return nest(wanted)
}

// nest drops what the enclosing mount makes needless, and marks what needs a mount point.
func nest(sorted []Mount) []Mount {
	var placed []Mount
	enclosing := []Mount{{Kind: Scaffold, Path: "/"}}
	place := func(m Mount) {
		placed = append(placed, m)
		enclosing = append(enclosing, m)
	}
	for i, m := range sorted {
		for !Within(enclosing[len(enclosing)-1].Path, m.Path) {
			enclosing = enclosing[:len(enclosing)-1]
		}
		parent := enclosing[len(enclosing)-1]
		switch {
		case m.Kind == Link && slices.ContainsFunc(sorted[i+1:], func(other Mount) bool { return other.Kind != Link && Within(m.Path, other.Path) }):
			// The host has a link where the sandbox needs a folder.
		case parent.Kind == Bind:
			if m.Kind == Bind && m.Write && !parent.Write {
				place(m)
			}
		case parent.Kind == Link || parent.Kind == Proc || parent.Path == m.Path:
		default:
			// In a writable tmpfs, a write beside the project would seem to work and then vanish.
			first, _, deeper := strings.Cut(strings.TrimPrefix(m.Path, parent.Path+"/"), "/")
			if parent.Kind == Scratch && deeper {
				place(Mount{Kind: Scaffold, Path: filepath.Join(parent.Path, first), Create: true})
			}
			m.Create = true
			place(m)
		}
	}
	return placed
}
