package policy

import (
	"path"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy/internal/glob"
)

// What a pattern in the matcher stands for. The first three follow the order of pathClasses.
const (
	denyRead glob.Kinds = 1 << iota
	denyWrite
	denyDelete
	grantsRead
	grantsWrite
	isProject
	isSystem
	isGitDir
	isPrivate
	isSecret
	isOff
	isProtected
	isLifted // by --unprotect
	isExempt // from the built-in list
	isPartlyGranted

	hostRoots = grantsRead | isProject | isSystem | isGitDir | isPartlyGranted
)

const (
	reading = iota
	writing
	deleting
)

var pathClasses = [...]Class{reading: Read, writing: Write, deleting: Delete}

// mark is one placed pattern.
type mark struct {
	kinds    glob.Kinds
	pattern  glob.Pattern
	depth    int // of the pattern's base
	class    int
	rule     *Rule
	except   *glob.Trie[int] // the exceptions of the rule's list; for a literal one, its depth
	decision Decision
}

// matcher holds a policy's patterns, placed on one host.
type matcher struct {
	policy    *Policy
	facts     *Facts
	paths     glob.Trie[*mark]
	protected glob.Trie[*mark] // ignores case, as some file systems do
	spellings glob.Trie[*mark] // the denies and the protected list again, with Facts.IgnoresCase
	deep      deepList
	// unprotected leaves the protected list out of every answer.
	unprotected bool
	grants      []*mark
	closed      [len(pathClasses)]bool // only what rules name is granted in the project
	git         [len(pathClasses)]Decision
	anchors     map[string]bool // by folded path
	pinned      []string        // may not be removed or moved, and neither may a folder above
	own         []string        // see Plan.Inside
	hosts       hostRules
	commands    commandRules
}

func newMatcher(p *Policy, f *Facts) *matcher {
	m := &matcher{policy: p, facts: f, anchors: map[string]bool{}, pinned: []string{f.Project}}
	m.protected.Fold = true
	m.addRoots(isProject, f.Project)
	m.addRoots(isSystem, f.System...)
	m.addRoots(isGitDir, f.GitDirs...)
	m.addRoots(isPrivate, f.Private...)
	m.addRoots(isSecret, f.Secrets...)
	m.addRoots(isOff, f.Off...)
	for class, c := range pathClasses {
		m.closed[class] = slices.Contains(p.Closed, c)
	}
	exceptions := m.placeExceptions()
	for i := range p.Rules {
		if r := &p.Rules[i]; r.Class.isPath() {
			m.addRule(r, exceptions[r.list()])
		}
	}
	m.anchorRoleGrants()
	m.addProtected(exceptions)
	m.addDeepList()
	m.addGit()
	m.hosts = newHostRules(p, f.Hosts)
	m.commands = newCommandRules(p)
	return m
}

func newMark(kinds glob.Kinds, pattern glob.Pattern) *mark {
	return &mark{kinds: kinds, pattern: pattern, depth: glob.Depth(pattern.Base)}
}

func (m *matcher) addRoots(kind glob.Kinds, roots ...string) {
	for _, root := range roots {
		k := newMark(kind, glob.Pattern{Base: root})
		m.paths.Add(k.pattern, kind, k)
		if kind&(isSecret|isOff) != 0 {
			m.addSpellings(k)
			m.anchor(path.Dir(root))
		}
	}
}

// place returns a pattern as written and, behind a link, where it really is.
func (m *matcher) place(text string) []glob.Pattern {
	patterns := glob.Locate(text, m.facts.Project, m.facts.Home)
	for _, pattern := range patterns {
		if target, ok := m.facts.Links[pattern.Base]; ok {
			patterns = append(patterns, glob.Pattern{Base: target, Rest: pattern.Rest})
		}
	}
	return patterns
}

// placeInWorktrees repeats an entry of the protected list, or an exception to it, in each other work tree.
func (m *matcher) placeInWorktrees(r Rule) (patterns []glob.Pattern) {
	if r.Class != Protect {
		return nil
	}
	exempt := m.policy.Agents.CheckoutsIn(m.facts.Project)
	for _, dir := range m.facts.Worktrees {
		if r.File == "" && abspath.WithinAny(exempt, dir) {
			continue
		}
		for _, pattern := range glob.Locate(r.Pattern, dir, m.facts.Home) {
			if abspath.Within(dir, pattern.Base) {
				patterns = append(patterns, pattern)
			}
		}
	}
	return patterns
}

func (m *matcher) placeExceptions() map[listID]*glob.Trie[int] {
	lists := map[listID]*glob.Trie[int]{}
	linked := map[listID][]string{} // the bases of each list's entries that lie behind links
	for _, r := range m.policy.Rules {
		if len(m.policy.Exceptions) > 0 && r.Class != Net && r.Class != Run {
			m.facts.Locate(r, func(base, _ string) {
				if _, ok := m.facts.Links[base]; ok {
					linked[r.list()] = append(linked[r.list()], base)
				}
			})
		}
	}
	for _, r := range m.policy.Exceptions {
		if r.Class == Net || r.Class == Run {
			continue
		}
		if lists[r.list()] == nil {
			lists[r.list()] = &glob.Trie[int]{}
		}
		for _, pattern := range append(m.placeException(r, linked[r.list()]), m.placeInWorktrees(r)...) {
			depth := 0
			if pattern.Literal() {
				depth = glob.Depth(pattern.Base)
			}
			lists[r.list()].Add(pattern, 1, depth)
		}
	}
	return lists
}

// placeException does not let a link of the exception's own carry it to another denied file: it
// follows only the links that the rules of the list are behind as well.
func (m *matcher) placeException(r Rule, linked []string) []glob.Pattern {
	if r.Action != Deny {
		return m.place(r.Pattern)
	}
	patterns := glob.Locate(r.Pattern, m.facts.Project, m.facts.Home)
	for _, pattern := range patterns {
		for _, dir := range linked {
			if abspath.Within(dir, pattern.Base) {
				patterns = append(patterns, glob.Pattern{Base: path.Join(m.facts.Links[dir], pattern.Base[len(dir):]), Rest: pattern.Rest})
			}
		}
	}
	return patterns
}

func (m *matcher) addRule(r *Rule, except *glob.Trie[int]) {
	class := slices.Index(pathClasses[:], r.Class)
	var kinds glob.Kinds
	switch {
	case r.Action == Deny:
		kinds = denyRead << class
	case r.Bounded:
	case r.Class == Read:
		kinds = grantsRead
	default:
		kinds = grantsRead | grantsWrite
	}
	decision := r.decision()
	for _, pattern := range m.place(r.Pattern) {
		k := newMark(kinds, pattern)
		k.class, k.rule, k.except, k.decision = class, r, except, decision
		if r.Action == Allow && !r.FromPermit() && abspath.Within(m.facts.Project, pattern.Base) {
			m.closed[class] = true
		}
		if _, isLink := m.facts.Links[pattern.Base]; r.grants() && !isLink {
			m.grants = append(m.grants, k)
		}
		m.paths.Add(pattern, kinds, k)
		if r.grants() && (except != nil || !pattern.Literal()) {
			// Below a private folder such as /tmp, what the grant leaves out is the host's all the same.
			m.addRoots(isPartlyGranted, pattern.Base)
		}
		if r.Action == Deny {
			m.addSpellings(k)
			m.anchorAbove(pattern)
		} else if r.grants() && abspath.Within(m.facts.Project, pattern.Base) {
			// A link in place of a granted folder would carry the grant elsewhere in the next run.
			m.anchor(pattern.Base)
		}
	}
}

// anchorRoleGrants keeps one role from linking another's granted folder to what that one may not touch.
func (m *matcher) anchorRoleGrants() {
	for _, d := range m.policy.Layers {
		for _, s := range d.sections() {
			for _, r := range s.rules {
				if !r.Class.isPath() || !r.grants() {
					continue
				}
				for _, pattern := range m.place(r.Pattern) {
					if abspath.Within(m.facts.Project, pattern.Base) {
						m.anchor(pattern.Base)
					}
				}
			}
		}
	}
}

func (r *Rule) decision() Decision {
	d := Decision{Action: r.Action, Rule: r.String(), File: r.File, Line: r.Line}
	if r.FromPermit() {
		d.File = ""
	}
	if r.Action == Deny {
		d.Remedy = `to allow it: remove that rule, or add a "!" exception to its list`
	}
	return d
}

const protectedBuiltIn = "protected (built in)"

func (m *matcher) addProtected(exceptions map[listID]*glob.Trie[int]) {
	add := func(kind glob.Kinds, pattern glob.Pattern, d Decision) *mark {
		k := newMark(kind, pattern)
		k.decision = d
		m.protected.Add(pattern, kind, k)
		if kind == isProtected {
			m.addSpellings(k)
			m.anchorAbove(pattern)
		}
		return k
	}
	rules := m.policy.ProtectedRules()
	for i := range rules {
		r := &rules[i]
		d := Decision{Action: Deny, Protected: true, Rule: protectedBuiltIn, File: r.File, Line: r.Line}
		if r.File != "" {
			d.Rule = r.String()
		}
		for _, pattern := range append(m.place(r.Pattern), m.placeInWorktrees(*r)...) {
			k := add(isProtected, pattern, d)
			if k.rule = r; r.File != "" {
				k.except = exceptions[r.list()]
			}
		}
	}
	for _, p := range m.facts.Protected {
		d := Decision{Action: Deny, Protected: true, Rule: protectedBuiltIn}
		if p.Reason != "" {
			d.Rule = "protected (built in: " + printable.Text(p.Reason) + ")"
		}
		add(isProtected, glob.Pattern{Base: p.Path}, d)
	}
	// What opens a path is matched by its exact case.
	for _, checkouts := range m.policy.Agents.CheckoutsIn(m.facts.Project) {
		m.addRoots(isExempt, checkouts)
		m.anchor(checkouts)
	}
	for _, name := range m.policy.Unprotect {
		name = glob.Absolute(name, m.facts.Project, m.facts.Home)
		m.addRoots(isLifted, name)
		if target, ok := m.facts.Links[name]; ok {
			m.addRoots(isLifted, target)
		}
	}
}

// addGit keeps the repository in place, and lets git folders elsewhere follow the project's .git.
func (m *matcher) addGit() {
	dotGit := path.Join(m.facts.Project, ".git")
	if m.anchors[m.fold(dotGit)] {
		m.pinned = append(m.pinned, dotGit)
	}
	m.pinned = append(m.pinned, m.facts.GitDirs...)
	for _, pinned := range m.pinned {
		m.anchor(pinned)
	}
	m.git[reading] = Decision{Action: Allow, Rule: "the project's git folder (built in)"}
	for _, class := range []int{writing, deleting} {
		h := m.find(dotGit, false)
		if m.git[class], _ = m.decide(class, &h); m.git[class].Rule == noRule {
			m.git[class].Remedy = m.remedy(class, dotGit)
		}
	}
}

func (m *matcher) anchorAbove(pattern glob.Pattern) {
	if pattern.Literal() {
		m.anchor(path.Dir(pattern.Base))
	} else {
		m.anchor(pattern.Base)
	}
}

func (m *matcher) anchor(dir string) {
	for dir = m.fold(dir); !m.anchors[dir]; dir = path.Dir(dir) {
		m.anchors[dir] = true
	}
}
