package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy/internal/glob"
)

// deepList holds the built-in list below the project's root, and in the other write grants.
// Its patterns are relative, so one trie serves every root.
type deepList struct {
	names glob.Trie[depth]
	// folders are the first parts of the patterns that have two, such as .cargo.
	folders map[string]depth
	project *mark
	// grants are the write grants outside the project, outermost first.
	grants []*mark
}

func (m *matcher) addDeepList() {
	d := &m.deep
	d.names.Fold, d.folders = true, map[string]depth{}
	rule := &Rule{Class: Protect, Action: Deny}
	rootMark := func(dir string) *mark {
		k := newMark(isProtected, glob.Pattern{Base: dir})
		k.rule, k.decision = rule, Decision{Action: Deny, Protected: true, Rule: protectedBuiltIn}
		return k
	}
	d.project = rootMark(m.facts.Project)
	// Every role's grants count. Otherwise a role could narrow a grant to a protected folder in it, and so open that.
	rules := slices.Clone(m.policy.Rules)
	for _, layer := range m.policy.Layers {
		for _, s := range layer.sections() {
			rules = append(rules, s.rules...)
		}
	}
	for _, r := range rules {
		if r.Class != Write && r.Class != Delete || !r.grants() {
			continue
		}
		for _, pattern := range m.place(r.Pattern) {
			// What a sandbox puts in its own folders, such as the temporary one, reaches no tool outside.
			if !abspath.Within(m.facts.Project, pattern.Base) && !slices.Contains(m.facts.Private, pattern.Base) {
				d.grants = append(d.grants, rootMark(pattern.Base))
			}
		}
	}
	slices.SortFunc(d.grants, func(a, b *mark) int { return a.depth - b.depth })
	for _, e := range m.policy.builtIn() {
		if e.depth == atRoot && len(d.grants) == 0 {
			continue
		}
		d.names.Add(glob.Pattern{Base: "/", Rest: strings.Split("**/"+e.pattern, "/")}, isProtected, e.depth)
		if folder, _, nested := strings.Cut(e.pattern, "/"); nested {
			d.folders[folder] = d.folders[folder] || e.depth
		}
	}
}

// below returns the root that a path lies in, and the part of the path in which the list holds.
// whole is false if that ends early, at a folder of dependencies.
func (m *matcher) below(h *hits) (root *mark, rest string, whole bool) {
	if h.project > 0 {
		root = m.deep.project
	}
	for i := 0; root == nil && i < len(m.deep.grants); i++ {
		if k := m.deep.grants[i]; abspath.Within(k.pattern.Base, h.path) && k.depth > h.private {
			root = k
		}
	}
	if root == nil || h.inPrivate() {
		return nil, "", false
	}
	start := len(strings.TrimSuffix(root.pattern.Base, "/"))
	// A grant may itself be a store of dependencies, or lie in one. A project is the person's own, wherever it is.
	end := m.facts.dependenciesAt(h.path, 0)
	if root == m.deep.project {
		end = m.facts.dependenciesAt(h.path, start)
	}
	if end < 0 {
		return root, h.path[start:], true
	}
	return root, h.path[start:max(start, end)], false
}

// findDeep adds the list's answer to h. Another grant may hold many projects, so there each entry holds at any depth.
func (m *matcher) findDeep(h *hits) {
	root, rest, whole := m.below(h)
	if root == nil {
		return
	}
	if m.facts.IgnoresCase {
		rest = commonSpelling(rest)
	}
	m.deep.names.Match(rest, func(r depth) {
		if r == anyDepth || root != m.deep.project {
			h.addProtected(root)
		}
	})
	if whole {
		h.below |= isProtected
	}
}

// anchorsDeep reports whether a path is a folder that patterns of the list pass through.
func (m *matcher) anchorsDeep(name string) bool {
	r, known := m.deep.folders[m.fold(path.Base(name))]
	if !known {
		return false
	}
	h := m.find(name, false)
	root, _, whole := m.below(&h)
	return whole && !h.exempt && !h.lifted && (r == anyDepth || root != m.deep.project)
}

// InDependencies reports whether a path lies in a folder that holds other people's packages, such as
// node_modules or vendor. The built-in list does not hold there.
func (p *Plan) InDependencies(absPath string) bool {
	from := 0
	if abspath.Within(p.Project, absPath) {
		from = len(p.Project)
	}
	return p.dependenciesAt(absPath, from) >= 0
}

// dependenciesAt returns where the first folder of dependencies in a path ends, looking from an offset, or -1.
// Such a folder holds other people's files under any names, which a tool must be able to unpack.
func (f *Facts) dependenciesAt(name string, from int) int {
	parent := ""
	for at := from; at < len(name); {
		component, _, _ := strings.Cut(name[at+1:], "/")
		if at += 1 + len(component); holdsDependencies(parent, component) && !f.matchesWorkspace(name[:at], false) {
			return at
		}
		parent = component
	}
	return -1
}

func holdsDependencies(parent, name string) bool {
	switch name {
	case "node_modules", "bower_components", "jspm_packages", ".pnpm-store", ".npm", // JavaScript
		"site-packages", "dist-packages", "__pypackages__", ".venv", ".tox", ".nox", ".eggs", ".pixi", // Python
		"vendor", "third_party", "deps", "Pods", "_deps", ".terraform", ".gradle", ".m2", ".direnv", ".cache":
		return true
	case ".git": // not dependencies, but a branch or a worktree may have any name too
		return true
	case "cache", "unplugged", "berry":
		return parent == ".yarn" || parent == "install" && name == "cache" // the latter is bun's
	case "checkouts":
		return parent == "git" || parent == ".build"
	case "store":
		return parent == "pnpm"
	}
	// Cargo unpacks into registry/src/HOST-HASH, and Go into folders such as text@v0.3.0.
	if hash := len(name) - 17; parent == "src" && hash > 0 && name[hash] == '-' && strings.Trim(name[hash+1:], "0123456789abcdef") == "" {
		return true
	}
	_, version, found := strings.Cut(name, "@v")
	return found && strings.Count(version, ".") >= 2 && version[0] >= '0' && version[0] <= '9'
}
