package policy

import (
	"cmp"

	"github.com/paddock-sandbox/paddock/policy/internal/glob"
)

const noRule = "no rule"

// hits is everything in the matcher that covers one path. Depths are 0 where nothing does.
type hits struct {
	path             string
	below            glob.Kinds
	deny, ask, allow [len(pathClasses)]*mark
	grant            [len(pathClasses)]*mark // an allow or ask that is not bounded
	protected        *mark
	lifted, exempt   bool
	// sealed says that a write deny covers the path and has no exception below it.
	sealed bool

	project, system, gitDir, private, secret, off, host int
}

func (m *matcher) find(path string, withProtected bool) hits {
	h := hits{path: path}
	withProtected = withProtected && !m.unprotected
	h.below = m.paths.Match(path, h.add)
	if withProtected && !h.lifted {
		h.below |= m.protected.Match(path, h.addProtected)
		m.findDeep(&h)
	}
	if m.facts.IgnoresCase {
		m.findSpellings(&h, withProtected && !h.lifted)
	}
	m.claimOwn(&h)
	return h
}

func (h *hits) add(k *mark) {
	if k.excepts(h.path) {
		return
	}
	if k.kinds&hostRoots != 0 {
		h.host = max(h.host, k.depth)
	}
	switch k.kinds {
	case isProject:
		h.project = k.depth
	case isSystem:
		h.system = k.depth
	case isGitDir:
		h.gitDir = k.depth
	case isPrivate:
		h.private = k.depth
	case isSecret:
		h.secret = k.depth
	case isOff:
		h.off = k.depth
	case isLifted:
		h.lifted = true
	case isExempt:
		h.exempt = true
	case isPartlyGranted:
	default:
		h.addRule(k)
	}
}

func (h *hits) addRule(k *mark) {
	switch k.rule.Action {
	case Allow:
		h.allow[k.class] = k
	case Ask:
		h.ask[k.class] = k
	default:
		h.deny[k.class] = deeper(h.deny[k.class], k)
		h.sealed = h.sealed || k.class == writing && !k.exceptsBelow(h.path)
	}
	// A grant without exceptions holds for everything below, so it is the better witness.
	if held := h.grant[k.class]; k.rule.grants() && (held == nil || held.except != nil || k.except == nil) {
		h.grant[k.class] = k
	}
}

func (h *hits) addProtected(k *mark) {
	builtIn := k.rule != nil && k.rule.File == ""
	if (!h.exempt || !builtIn) && !k.excepts(h.path) {
		h.protected = deeper(h.protected, k)
	}
}

func deeper(held, k *mark) *mark {
	if held != nil && held.depth >= k.depth {
		return held
	}
	return k
}

// excepts reports whether the mark's list makes an exception for path. An entry that lies inside
// an excepted folder holds again.
func (k *mark) excepts(path string) (excepted bool) {
	if k.except != nil {
		k.except.Match(path, func(depth int) { excepted = excepted || depth == 0 || depth >= k.depth })
	}
	return excepted
}

func (k *mark) exceptsBelow(dir string) bool {
	return k != nil && k.except != nil && k.except.Match(dir, func(int) {}) != 0
}

// inPrivate reports whether the nearest root above the path is one of the sandbox's own folders.
func (h *hits) inPrivate() bool { return h.private > 0 && h.private >= h.host }

// denial returns the deny rule or protection that stops the act. Whatever stops a write stops a
// delete. A rule about a host folder does not reach into a private one that lies below it.
func (h *hits) denial(class int) *mark {
	candidates := [...]*mark{h.deny[class], nil, nil}
	if class != reading {
		candidates = [...]*mark{h.protected, h.deny[writing], h.deny[class]}
	}
	for _, k := range candidates {
		if k != nil && (!h.inPrivate() || k.depth >= h.private) {
			return k
		}
	}
	return nil
}

// decide answers for one path. via is the rule that grants it, if a rule does.
func (m *matcher) decide(class int, h *hits) (d Decision, via *mark) {
	if k := h.denial(class); k != nil {
		return k.decision, nil
	}
	switch {
	case h.inPrivate():
		return Decision{Action: Allow, Rule: "private to the sandbox (built in)"}, nil
	case h.secret > 0:
		return Decision{Action: Deny, Rule: "a credential of the host's (built in)"}, nil
	case h.off > 0 && (class != reading || h.system < h.off):
		return Decision{Action: Deny, Rule: "paddock's own files (built in)"}, nil
	case class != reading && m.facts.IgnoresCase && h.throughAlias():
		return Decision{Action: Deny, Rule: "the file system may take this name for another (built in)", Remedy: "use the file's plain, long name"}, nil
	}
	if class == reading {
		d, via = m.grantRead(h)
	} else {
		d, via = m.grantChange(class, h)
	}
	if !d.Permits() {
		return d, nil
	}
	if class == deleting && h.allow[deleting] == nil {
		return decisionOf(cmp.Or(h.ask[deleting], h.ask[writing], h.allow[writing]), d), via
	}
	return decisionOf(cmp.Or(h.ask[class], h.allow[class]), d), via
}

func decisionOf(k *mark, otherwise Decision) Decision {
	if k == nil {
		return otherwise
	}
	return k.decision
}

func granted(k *mark) (Decision, *mark) {
	if k == nil {
		return Decision{Action: Deny, Rule: noRule}, nil
	}
	d := k.decision
	d.Action = Allow
	return d, k
}

func (m *matcher) grantRead(h *hits) (Decision, *mark) {
	switch {
	case h.project > 0 && !m.closed[reading]:
		return Decision{Action: Allow, Rule: "the project (built in)"}, nil
	case h.system > h.project:
		return Decision{Action: Allow, Rule: "the system and toolchains (built in)"}, nil
	case h.gitDir > h.project:
		return m.git[reading], nil
	}
	return granted(cmp.Or(h.grant[reading], h.grant[writing], h.grant[deleting]))
}

func (m *matcher) grantChange(class int, h *hits) (Decision, *mark) {
	if class == deleting && h.project > 0 && m.closed[deleting] && h.allow[deleting] == nil && h.grant[deleting] == nil {
		return granted(nil)
	}
	if h.project > 0 && m.projectWritable() && (!m.closed[reading] || h.grant[reading] != nil) {
		d := Decision{Action: Allow, Rule: "the project (built in)"}
		if m.closed[reading] {
			return d, h.grant[reading]
		}
		return d, nil
	}
	if k := h.grant[writing]; k != nil {
		return granted(k)
	}
	if k := h.grant[deleting]; k != nil || h.gitDir <= h.project {
		return granted(k)
	}
	return m.git[class], nil
}

func (m *matcher) projectWritable() bool { return m.policy.Posture != Deny && !m.closed[writing] }

// deniedBelow may say true when nothing below dir is denied, but never the reverse.
func (m *matcher) deniedBelow(class int, dir string) bool {
	h := m.find(dir, class != reading)
	d, via := m.decide(class, &h)
	aliases := class != reading && m.facts.IgnoresCase && !h.inPrivate()
	if !d.Permits() || via.exceptsBelow(dir) || aliases {
		return true
	}
	threats := [...]glob.Kinds{
		reading:  denyRead,
		writing:  denyWrite | isProtected,
		deleting: denyWrite | isProtected | denyDelete | isProject | isGitDir,
	}[class]
	switch {
	case h.inPrivate():
		threats |= hostRoots
	case class == reading && m.closed[reading] && via == nil:
		threats |= isProject | isSecret | isOff
	default:
		threats |= isSecret | isOff
	}
	if class == deleting && m.closed[deleting] && h.project > 0 && (h.allow[deleting].exceptsBelow(dir) || h.grant[deleting].exceptsBelow(dir)) {
		return true
	}
	return h.below&threats != 0 || class == deleting && m.pins(dir)
}
