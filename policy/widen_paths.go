package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy/internal/glob"
)

func (c *comparison) paths(classes ...Class) {
	project := glob.Pattern{Base: c.upper.facts.Project}
	for _, r := range c.added(func(r Rule) bool { return slices.Contains(classes, r.Class) && r.grants() }) {
		for _, pattern := range c.upper.place(r.Pattern) {
			if _, isLink := c.upper.facts.Links[pattern.Base]; isLink || c.covers(r, pattern) {
				continue
			}
			line := r.String()
			if !slices.ContainsFunc(glob.Locate(r.Pattern, project.Base, c.upper.facts.Home), func(p glob.Pattern) bool { return p.Base == pattern.Base }) {
				line += ", a link to " + printable.Text(pattern.Base)
			}
			c.found = append(c.found, line)
			break
		}
	}
	for _, name := range classes {
		class := slices.Index(pathClasses[:], name)
		opened := c.lower.closed[class] && !c.upper.closed[class]
		if class == writing {
			opened = c.upper.projectWritable() && !c.lower.projectWritable()
		}
		if opened && !c.lower.grantsAll(class, project) {
			c.setting(listKey(name, Allow), "no longer limits the project")
		}
	}
}

// covers reports whether lower already grants all that a rule grants at one place.
func (c *comparison) covers(r Rule, pattern glob.Pattern) bool {
	class := slices.Index(pathClasses[:], r.Class)
	// A write grant permits deletes too, unless a delete list that lower has as well stops them.
	return c.lower.grantsAll(class, pattern) &&
		(class != writing || c.upper.closed[deleting] || c.lower.grantsAll(deleting, pattern))
}

// grantsAll leaves denials aside, since they hold in every later layer.
func (m *matcher) grantsAll(class int, pattern glob.Pattern) bool {
	h := m.find(pattern.Base, false)
	h.deny = [len(pathClasses)]*mark{}
	d, via := m.decide(class, &h)
	if d.Permits() && !via.exceptsBelow(pattern.Base) && (class != deleting || !h.allow[deleting].exceptsBelow(pattern.Base)) {
		return true
	}
	if pattern.Literal() {
		return false
	}
	// The same wildcard covers it too. A wildcard matches its own text.
	same := false
	m.paths.Match(pattern.Base+"/"+strings.Join(pattern.Rest, "/"), func(k *mark) {
		same = same || k.rule != nil && k.rule.grants() && k.except == nil &&
			(k.class >= class || k.class == writing && !m.closed[deleting]) &&
			k.pattern.Base == pattern.Base && slices.Equal(k.pattern.Rest, pattern.Rest)
	})
	return same
}

// hiddenSettings finds the one kind of deny that widens.
func (c *comparison) hiddenSettings() {
	f := c.upper.facts
	for _, r := range c.added(func(r Rule) bool { return r.Class == Read && r.Action == Deny }) {
		for _, pattern := range c.upper.place(r.Pattern) {
			if abspath.Within(f.Project, pattern.Base) {
				continue
			}
			var one glob.Trie[bool]
			one.Add(pattern, 0, true)
			hides := false
			for _, name := range c.upper.policy.Agents.Settings {
				name = glob.Absolute(name, f.Project, f.Home)
				one.Match(name, func(bool) { hides = true })
				// Files in these folders count under any name.
				if dir := path.Dir(name); strings.HasSuffix(dir, ".d") || path.Base(dir) == "rules" {
					hides = hides || abspath.Within(dir, pattern.Base)
				}
			}
			if hides {
				c.found = append(c.found, r.String()+", which hides an agent's own settings")
			}
		}
	}
}
