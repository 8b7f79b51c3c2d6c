package history

import (
	"slices"
	"strings"
)

// slot is a path.
type slot struct {
	name      string
	parent    *slot
	kids      map[string]*slot
	base, now *thing
	// known says that now is what the journal shows here, even if that is nothing.
	known bool
	// mixed says that someone else changed it between two changes of the run. base is then their version.
	mixed bool
	// earlier is what the run had done here before each such change.
	earlier []stretch
}

// stretch is what a slot held before some changes of the run's, and after them.
type stretch struct{ base, now *thing }

// touched reports whether the run may have left a slot other than it found it.
func (s *slot) touched() bool { return s.base != s.now || s.now != nil && s.now.altered }

func (s *slot) path() string {
	if s.parent == nil {
		return "/"
	}
	var names []string
	for ; s != nil; s = s.parent {
		names = append(names, s.name)
	}
	slices.Reverse(names)
	return strings.Join(names, "/")
}

func (s *slot) sortedKids() []*slot {
	kids := make([]*slot, 0, len(s.kids))
	for _, kid := range s.kids {
		kids = append(kids, kid)
	}
	slices.SortFunc(kids, func(a, b *slot) int { return strings.Compare(a.name, b.name) })
	return kids
}

// walk visits s and what lies below it in the order of their paths, but not what lies below a slot
// for which visit returns false.
func (s *slot) walk(visit func(*slot) bool) {
	if visit(s) {
		for _, kid := range s.sortedKids() {
			kid.walk(visit)
		}
	}
}

// below returns the slot at a relative path, or nil.
func (s *slot) below(path string) *slot {
	for name := range strings.SplitSeq(path, "/") {
		if s != nil && name != "" {
			s = s.kids[name]
		}
	}
	return s
}

func (s *slot) within(top *slot) bool {
	for ; s != nil; s = s.parent {
		if s == top {
			return true
		}
	}
	return false
}
