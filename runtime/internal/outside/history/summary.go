package history

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
)

// Summary says what changed in a few words, such as "12 files changed, 2 commits on main". It is safe to print.
func (c *Changes) Summary() string {
	var parts []string
	if c.Incomplete {
		parts = append(parts, "more than "+Count(c.Count, "file")+" changed")
	} else if c.Count > 0 {
		parts = append(parts, Count(c.Count, "file")+" changed")
	}
	var committed, moved, deleted []string
	for _, ref := range c.Refs {
		switch {
		case ref.Made > 0:
			committed = append(committed, ref.Short())
		case !strings.HasPrefix(ref.Name, "refs/heads/"):
		case ref.After == "":
			deleted = append(deleted, ref.Short())
		case ref.Before != "":
			moved = append(moved, ref.Short())
		}
	}
	if len(committed) > 0 {
		parts = append(parts, Count(c.Commits(), "commit")+" on "+branches(committed, ""))
	}
	if len(moved) > 0 {
		parts = append(parts, branches(moved, "branch ")+" moved")
	}
	if len(deleted) > 0 {
		parts = append(parts, branches(deleted, "branch ")+" deleted")
	}
	if len(c.Repositories) > 0 && len(committed)+len(moved)+len(deleted) == 0 {
		parts = append(parts, "git's state changed")
	}
	return strings.Join(parts, ", ")
}

func branches(names []string, kind string) string {
	if names = slices.Compact(names); len(names) > 1 {
		return fmt.Sprintf("%d branches", len(names))
	}
	return kind + printable.Text(names[0])
}

// Short is a ref's name as git shows it.
func (r Ref) Short() string {
	return strings.TrimPrefix(strings.TrimPrefix(r.Name, "refs/heads/"), "refs/")
}

// Count is a number with its noun.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
