package policy

import (
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy/internal/glob"
)

// Inside returns the plan as it holds for the names that a sandbox sees. The plan itself answers for
// the host's file at a path. Inside, the path of HOME and of each cache can lead to the sandbox's
// own folder, which no rule about the host's concerns.
func (p *Plan) Inside() *Plan {
	if p == nil || len(p.OwnNames()) == 0 {
		return p
	}
	inside, m := *p, *p.match()
	m.own = p.OwnNames()
	inside.matcher, inside.Outer = &m, p.Outer.Inside()
	return &inside
}

// Outside is the reverse of Inside.
func (p *Plan) Outside() *Plan {
	if p == nil {
		return nil
	}
	host, m := *p, *p.match()
	m.own = nil
	host.matcher, host.Outer = &m, p.Outer.Outside()
	return &host
}

// OwnNames lists the host's paths at which the sandbox has a folder of its own.
func (f *Facts) OwnNames() []string {
	switch {
	case !f.Host.Namespaces:
		return nil
	case f.HomeInPlace:
		return append([]string{f.Home}, f.Caches...)
	}
	return f.Caches
}

// claimOwn makes a path private if no grant of the host's lies between it and one of those folders.
func (m *matcher) claimOwn(h *hits) {
	for _, dir := range m.own {
		if !abspath.Within(dir, h.path) {
			continue
		}
		// A cache shows the host's files, so a read deny holds in it.
		if isHome := dir == m.facts.Home; isHome && m.facts.inHomeFolder(h.path) || !isHome && h.deny[reading] != nil {
			continue
		}
		if depth := glob.Depth(dir); depth >= h.host && depth > h.private {
			*h = hits{path: h.path, below: h.below, private: depth}
		}
	}
}

// HomeFolder is how Facts.HomeFolders lists a name. A sandbox can read its plan, and need not learn the names.
func HomeFolder(name string) string {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return strconv.FormatUint(hash.Sum64(), 36)
}

func (f *Facts) inHomeFolder(path string) bool {
	name, _, _ := strings.Cut(strings.TrimPrefix(path[len(f.Home):], "/"), "/")
	return name != "" && slices.Contains(f.HomeFolders, HomeFolder(name))
}

// settleHome gives up what the facts propose and the rules leave no room for, and reports whether it did.
func (p *Plan) settleHome() (Facts, bool) {
	f := p.Facts
	// A cache that may be written is the host's own, and one that may not be read is not there.
	f.Caches = slices.DeleteFunc(slices.Clone(f.Caches), func(cache string) bool {
		return p.Check(Write, cache).Permits() || !p.Check(Read, cache).Permits() || abspath.WithinAny(p.hostRootsBrokered(), cache)
	})
	h := p.match().find(f.Home, false)
	// A grant of HOME means the host's. And Landlock lets the private HOME be read, so it could not divide a tree below it.
	if h.host > 0 || f.Home == "/" || slices.Contains(f.Private, f.Home) || slices.ContainsFunc(p.Divided(), func(tree string) bool { return abspath.Within(f.Home, tree) }) {
		f.HomeInPlace, f.HomeFolders = false, nil
	}
	return f, f.HomeInPlace != p.HomeInPlace || len(f.Caches) != len(p.Caches)
}

// CompileFirst is Compile for a launch, where Facts.HomeInPlace and Facts.Caches are still proposals.
func CompileFirst(p *Policy, f Facts) (*Plan, error) {
	plan, err := Compile(p, f)
	if plan == nil {
		return nil, err
	}
	if settled, changed := plan.settleHome(); changed {
		return compile(p, settled), nil
	}
	return plan, nil
}
