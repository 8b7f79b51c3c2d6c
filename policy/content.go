package policy

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/gitpath"
	"github.com/paddock-sandbox/paddock/policy/content"
)

// WithoutProtection returns the plan as it would be if nothing were protected. What that permits
// and p does not is decided by content. What it denies, such as a write.deny, no content opens.
func (p *Plan) WithoutProtection() *Plan {
	open, m := *p, *p.match()
	m.unprotected = true
	open.matcher = &m
	if p.Outer != nil {
		open.Outer = p.Outer.WithoutProtection()
	}
	return &open
}

// JudgesContent reports whether the files that are known by their place and not by the list, which
// are those of git folders and the manifests of workspace members, are judged at absPath.
func (p *Plan) JudgesContent(absPath string) bool {
	h := p.match().find(absPath, false)
	return p.match().judgesContent(&h)
}

// HasJudge reports whether a launcher or a steward hears of changes at absPath. In a container, none does outside the volumes.
func (f *Facts) HasJudge(absPath string) bool {
	return !f.Host.Container || abspath.WithinAny(f.Volumes, absPath)
}

func (m *matcher) judgesContent(h *hits) bool {
	return !h.inPrivate() && !h.lifted && !m.unprotected && m.facts.HasJudge(h.path)
}

// GitControl is the decision for a file of a git folder that was not known at launch.
func GitControl() Decision {
	return Decision{Action: Deny, Protected: true, Rule: "protected (built in: git takes commands or settings from it)"}
}

// Wired is the decision for a path that the config of a repository names, which was not known at launch.
func Wired(p Protected) Decision {
	return Decision{Action: Deny, Protected: true, Rule: "protected (built in: " + p.Reason + ")"}
}

// Awakened is the decision for a `.git` that would make git obey a file which is there already.
func Awakened(p Protected) Decision {
	d := Wired(p)
	d.Remedy = "git would then obey " + p.Path + "; remove that first"
	return d
}

// MemberManifest is the decision for a change that the rule for workspace members does not permit.
func MemberManifest() Decision {
	return Decision{Action: Deny, Protected: true, Rule: "protected (built in: the scripts that a package manager runs by itself)"}
}

// controlsGit is all that a name alone can tell. Only the broker sees git folders of other names.
func (m *matcher) controlsGit(h *hits) bool {
	role, _ := gitpath.RoleOf(h.path, gitpath.IsDotGit)
	return role != gitpath.None && m.judgesContent(h)
}

// ProtectedBy says whether the protected list covers absPath, and whether Facts.Protected does.
func (p *Plan) ProtectedBy(absPath string) (list, facts bool) {
	m := p.match()
	h := m.find(absPath, false)
	m.protected.Match(absPath, func(k *mark) {
		alone := h
		if alone.addProtected(k); alone.protected != nil && !h.lifted {
			list, facts = list || k.rule != nil, facts || k.rule == nil
		}
	})
	m.findDeep(&h)
	return list || h.protected != nil && !h.lifted, facts
}

// ExpectsGitFolder reports whether dir's config and hooks were protected at launch, as those of a
// submodule are before it is cloned.
func (p *Plan) ExpectsGitFolder(dir string) bool {
	byFacts := func(absPath string) bool {
		_, facts := p.ProtectedBy(absPath)
		return facts
	}
	return gitpath.StoreOf(path.Clean("/"+dir), gitpath.IsDotGit) != "" && byFacts(dir+"/config") && byFacts(dir+"/hooks") && !byFacts(dir)
}

func isManifest(absPath string) bool { return strings.EqualFold(path.Base(absPath), "package.json") }

// IsMemberManifest reports whether absPath is a package.json that Check lets be written, and whose
// automatic scripts must stay as they are.
func (p *Plan) IsMemberManifest(absPath string) bool {
	if !isManifest(absPath) {
		return false
	}
	h := p.match().find(absPath, true)
	return h.protected == nil && !h.exempt && p.match().judgesContent(&h) && !p.InDependencies(absPath)
}

// ErrNoContentRule is JudgeManifest's answer for a file that only a person can change.
var ErrNoContentRule = errors.New("no content rule applies")

// JudgeManifest returns nil if the rule for workspace members, or the person's standing approval,
// lets the package.json at absPath change so. A file that is absent is nil.
func (p *Plan) JudgeManifest(absPath string, before, after []byte) error {
	if p.IsMemberManifest(absPath) {
		return content.MemberManifest(before, after)
	}
	_, byFacts := p.ProtectedBy(absPath)
	inListed, _ := p.ProtectedBy(path.Dir(absPath))
	if !isManifest(absPath) || byFacts || inListed || !slices.Contains(p.Approve, approveDependencies) {
		return ErrNoContentRule
	}
	return content.Dependencies(before, after)
}
