package policy

import (
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy/internal/glob"
)

// Check decides a Read, Write or Delete of an absolute path whose links are already resolved.
// Moving a path away is a Delete. Classes do not cross from reading to writing: that a masked file
// cannot be changed either is the launcher's doing, since only it knows what exists.
func (p *Plan) Check(c Class, absPath string) Decision {
	d := p.match().check(c, absPath)
	return p.bounded(d, func(outer *Plan) Decision { return outer.Check(c, absPath) })
}

func (m *matcher) check(c Class, name string) Decision {
	class := slices.Index(pathClasses[:], c)
	if class < 0 || !path.IsAbs(name) {
		return Decision{Action: Deny, Rule: "not a read, write or delete of an absolute path"}
	}
	name = path.Clean(name)
	h := m.find(name, class != reading)
	d, _ := m.decide(class, &h)
	if class != reading && d.Permits() && m.controlsGit(&h) {
		d = GitControl()
	}
	switch {
	case d.Protected:
		d.Remedy = m.handOver(class, name)
	case d.Rule == noRule && d.Remedy == "":
		d.Remedy = m.remedy(class, name)
	case class == deleting && d.Permits() && !h.lifted && m.pins(name):
		d = Decision{Action: Deny, Protected: true, Rule: "protected (built in: it holds the project or its repository)"}
	}
	return d
}

func (m *matcher) pins(name string) bool {
	return slices.ContainsFunc(m.pinned, func(pinned string) bool {
		end := len(name)
		return end <= len(pinned) && (end == len(pinned) || pinned[end] == '/' || name == "/") && strings.EqualFold(name, pinned[:end]) ||
			m.facts.IgnoresCase && abspath.Within(commonSpelling(name), commonSpelling(pinned))
	})
}

func (m *matcher) handOver(class int, name string) string {
	if !m.facts.HasJudge(name) {
		return "do it outside the container"
	}
	inProject := abspath.Within(m.facts.Project, name)
	if inProject {
		name = m.short(name)
	}
	word := printable.Text(shellWord(name))
	if class == writing && inProject && !abspath.Within(".git", name) {
		if folder, ok := m.policy.Agents.checkoutAdvice(); ok && strings.HasSuffix(name, "/paddock.toml") {
			return "make worktrees and clones under " + folder + " instead, or the agent can run `paddock propose " + word + "`"
		}
		return "the agent can run `paddock propose " + word + "`"
	}
	return "do it outside the sandbox, or run with `--unprotect " + word + "`"
}

func (m *matcher) remedy(class int, name string) string {
	if class == deleting && (!m.closed[deleting] || !abspath.Within(m.facts.Project, name)) {
		class = writing
	}
	if permit := (Permit{Operation: Operation(pathClasses[min(class, writing)]), Target: name}); m.facts.TooWide(permit) {
		return when(class != reading, "write in the project, $HOME or $TMPDIR instead")
	}
	// git never writes just one of its files.
	if dotGit := path.Join(m.facts.Project, ".git"); abspath.Within(dotGit, name) {
		name = dotGit
	}
	// TOML cannot hold a byte that is not UTF-8, which the conversion makes a RuneError.
	pattern := strings.ReplaceAll(string([]rune(glob.Escape(m.short(name)))), string(utf8.RuneError), "?")
	if strings.TrimSpace(pattern) != pattern {
		pattern += "/" // or the space would be trimmed
	}
	return m.allowLine(pathClasses[class], pattern)
}

// allowLine names the role's own list when that has replaced the inherited one.
func (m *matcher) allowLine(c Class, pattern string) string {
	line := "to allow it: " + listKey(c, Allow) + " = [" + tomlString(pattern) + "]"
	if replacesList(m.policy.Layers, m.policy.Role, c) {
		return line + " in the role " + m.policy.Role
	}
	return line
}

// short spells a path as a policy would.
func (m *matcher) short(name string) string {
	switch project, home := m.facts.Project, m.facts.Home; {
	case name == project:
		return "."
	case abspath.Within(project, name):
		if name = strings.TrimPrefix(name[len(project):], "/"); strings.ContainsAny(name[:1], "~$!- ") {
			return "./" + name
		}
	case len(home) > 1 && abspath.Within(home, name):
		return "~" + name[len(home):]
	}
	return name
}

// CheckMkdir is Check for making a folder, which is also permitted on the way to a writable path:
// src for the rule src/*.go, or the parent of an agent's checkouts.
func (p *Plan) CheckMkdir(absPath string) Decision {
	m := p.match()
	d := m.check(Write, absPath)
	if !d.Permits() && path.IsAbs(absPath) && m.leadsToWritable(path.Clean(absPath)) {
		d = Decision{Action: Allow, Rule: "a folder on the way to a writable path"}
	}
	return p.bounded(d, func(outer *Plan) Decision { return outer.CheckMkdir(absPath) })
}

func (m *matcher) leadsToWritable(dir string) bool {
	h := m.find(dir, true)
	if h.sealed || h.secret > 0 || h.off > 0 || m.facts.IgnoresCase && h.throughAlias() {
		return false
	}
	if k := h.protected; k != nil {
		exempt := h.below&isExempt != 0 && k.rule != nil && k.rule.File == "" &&
			slices.ContainsFunc(m.policy.Agents.CheckoutsIn(m.facts.Project), func(checkouts string) bool { return m.check(Write, checkouts).Permits() })
		if !exempt && h.below&isLifted == 0 && !k.exceptsBelow(dir) {
			return false
		}
	}
	h.protected, h.deny[writing] = nil, nil
	if d, _ := m.decide(writing, &h); d.Permits() {
		return true
	}
	if h.project > 0 {
		return h.below&grantsWrite != 0 || h.below&grantsRead != 0 && m.projectWritable()
	}
	return h.below&grantsWrite != 0 && slices.ContainsFunc(m.grants, func(k *mark) bool {
		return k.kinds&grantsWrite != 0 && abspath.Within(k.pattern.Base, dir)
	})
}

// Anchors reports whether a protected or denied path, or a grant in the project, is reached through
// absPath. A link put there would change what that rule means.
func (p *Plan) Anchors(absPath string) bool {
	m := p.match()
	return m.anchors[m.fold(path.Clean(absPath))] || m.anchorsDeep(path.Clean(absPath)) || p.Outer != nil && p.Outer.Anchors(absPath)
}

// DeniedBelow reports whether absDir, or anything that could lie below it, may be denied. When it
// is false, a walk need not enter the folder.
func (p *Plan) DeniedBelow(c Class, absDir string) bool {
	class := slices.Index(pathClasses[:], c)
	return class < 0 || !path.IsAbs(absDir) || p.match().deniedBelow(class, path.Clean(absDir)) ||
		p.Outer != nil && p.Outer.DeniedBelow(c, absDir)
}

// ReadableBelow reports whether something below a folder that Check denies may still be readable,
// by an exception or a deeper grant. When it is false, one mask can cover the whole folder.
func (p *Plan) ReadableBelow(absDir string) bool {
	return p.match().readableBelow(path.Clean(absDir))
}

func (m *matcher) readableBelow(dir string) bool {
	sealed := false
	below := m.paths.Match(dir, func(k *mark) {
		sealed = sealed || k.kinds == isSecret || k.kinds == denyRead && !k.excepts(dir) && !k.exceptsBelow(dir)
	})
	h := m.find(dir, false)
	d, _ := m.decide(reading, &h)
	return d.Permits() || below&isPrivate != 0 || !sealed && (h.deny[reading] != nil || below&hostRoots != 0)
}
