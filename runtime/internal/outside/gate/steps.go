package gate

// steps are the changes that a run's new commits make to the paths that matter.
type steps struct {
	// next lists, by path and older version, what the commits of local refs put in its place.
	next map[change][]version
	// fetched has each path and newer version in the other commits, which are only reported.
	fetched map[change]bool
}

func newSteps() steps { return steps{map[change][]version{}, map[change]bool{}} }

func (s steps) add(c change, kind suspectKind) {
	if kind == fetched {
		s.fetched[change{path: c.path, to: c.to}] = true
		return
	}
	start := change{path: c.path, from: c.from}
	s.next[start] = append(s.next[start], c.to)
}

// show reports whether the commits account for a change to a ref. They must lead all the way from
// its older version: one that only arrives at the newer may repeat an old change, and drop those since.
func (s steps) show(c change, ref string) bool {
	if isTag(ref) && s.fetched[change{path: c.path, to: c.to}] {
		return true
	}
	reached := map[version]bool{c.from: true}
	for queue := []version{c.from}; len(queue) > 0; queue = queue[1:] {
		for _, v := range s.next[change{path: c.path, from: queue[0]}] {
			if !reached[v] {
				reached[v], queue = true, append(queue, v)
			}
		}
	}
	return reached[c.to]
}
