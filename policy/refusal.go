package policy

import (
	"errors"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy/internal/glob"
)

// Refusal returns why the plan must not run, or nil. It must not when a restriction that a person
// wrote cannot be enforced, when the posture is deny and Landlock is missing, or when the posture
// is deny or Strict is set and any protection is not enforced.
func (p *Plan) Refusal() error {
	if h := p.Host; p.Posture == Deny && p.Enforcement().Landlock == 0 {
		need := `posture "deny" needs Landlock, which this kernel (` + printable.Text(h.Kernel) + `) lacks`
		if h.LandlockABI == 1 {
			need += " in a usable version"
		}
		return refusal(need, h.noLandlock().remedy)
	}
	if what, l := p.unenforceable(); what != "" {
		return refusal(what+" cannot be enforced: "+l.cause, l.remedy+", or remove the rule")
	}
	if warning := p.HistoryWarning(); p.Strict && warning != "" {
		return errors.New("refusing to start under --strict: " + warning + ".\n  " + HistoryRemedy + ".")
	}
	if !p.Strict && p.Posture != Deny {
		return nil
	}
	var causes, remedies []string
	for _, protection := range p.Protections {
		if protection.State != Enforced {
			causes = append(causes, protection.String())
			remedies = union(remedies, []string{strings.TrimSuffix(protection.Remedy, ".")})
		}
	}
	if len(causes) == 0 {
		return nil
	}
	who := "--strict"
	if p.Posture == Deny {
		who = `posture "deny"`
	}
	return refusal(who+" needs every protection enforced.\n  "+strings.Join(causes, ".\n  "), strings.Join(remedies, ". "))
}

func refusal(cause, remedy string) error {
	return errors.New("refusing to start: " + cause + ".\n  " + remedy + ". `paddock doctor` shows what this host can enforce.")
}

// unenforceable returns the first restriction in the policy that the host cannot hold.
func (p *Plan) unenforceable() (string, lack) {
	h, e, m := p.Host, p.Enforcement(), p.match()
	unconfined := !e.Mounts && e.Landlock == 0
	brokered, network := p.hostRootsBrokered(), p.assessNetwork(e)
	for _, r := range p.Rules {
		changes := r.Class == Write || r.Class == Delete || r.Class == Protect
		switch {
		case r.Class == Net && r.Action == Deny && network.State != Enforced:
			return r.String(), lack{network.Cause, network.Remedy}
		case r.Class != Read && !changes:
		case r.Action == Deny && slices.ContainsFunc(m.place(r.Pattern), func(p glob.Pattern) bool { return beyondRules(r.Class, p) }):
			return r.String(), lack{"the kernel makes these files for each process, and every sandbox has the basic devices", "Name one file that all processes share"}
		case unconfined && r.Action == Deny:
			return r.String(), h.noLandlock()
		case r.Class == Read && r.Action == Deny && !e.Mounts && !e.Reads && m.overlaps(r, e.Masked):
			return r.String(), h.noNamespaces()
		case r.Class == Read && r.Action == Deny && p.IgnoresCase && m.overlaps(r, e.Masked):
			return r.String(), caselessFiles
		case changes && !e.Broker && r.Action == Deny && m.overlaps(r, e.Brokered) && (m.overlaps(r, brokered) || m.inPrivate(r)):
			return r.String(), h.noBroker()
		case r.Class == Read && !e.Broker && r.grants() && m.closed[reading] && m.projectWritable() &&
			slices.ContainsFunc(m.place(r.Pattern), m.isProjectWildcard):
			// In the project, writes follow reads.
			return r.String(), h.noBroker()
		case changes && unconfined && r.grants() && slices.ContainsFunc(m.place(r.Pattern), isWildcard):
			return r.String(), h.noLandlock()
		case changes && !e.Broker && r.grants() && slices.ContainsFunc(m.place(r.Pattern), isWildcard):
			return r.String(), h.noBroker()
		}
	}
	for _, r := range p.Exceptions {
		switch {
		case r.Action == Deny || !r.Class.isPath():
		case r.Class != Read && !e.Broker && m.overlaps(r, brokered):
			return "the exception in " + r.String(), h.noBroker()
		case !e.Mounts && (!e.Reads || unconfined) && m.overlaps(r, e.Masked):
			return "the exception in " + r.String(), h.noNamespaces()
		case p.IgnoresCase && m.overlaps(r, e.Masked):
			return "the exception in " + r.String(), caselessFiles
		}
	}
	if m.closed[deleting] && !e.Broker && len(brokered) > 0 {
		return "delete.allow", h.noBroker()
	}
	if root := p.needsMasks(); root != "" && !e.Mounts && !e.Reads && !unconfined {
		return "the grant of " + printable.Text(root) + " without the denied paths inside it", h.noNamespaces()
	}
	return "", lack{}
}

// beyondRules reports whether a deny names what no mask, and no check of the broker, can close.
func beyondRules(c Class, p glob.Pattern) bool {
	switch p.Base {
	case "/dev", "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts":
		return true
	}
	if c != Read {
		return false // /proc and /sys are read-only anyway
	}
	entry, inProc := strings.CutPrefix(p.Base, "/proc/")
	entry, _, _ = strings.Cut(entry, "/")
	perProcess := inProc && (strings.HasSuffix(entry, "self") || strings.Trim(entry, "0123456789") == "")
	return perProcess || !p.Literal() && (abspath.Within("/proc", p.Base) || abspath.Within("/sys", p.Base))
}

func isWildcard(p glob.Pattern) bool { return !p.Literal() }

func (m *matcher) isProjectWildcard(p glob.Pattern) bool {
	return isWildcard(p) && abspath.Within(m.facts.Project, p.Base)
}

func (m *matcher) overlaps(r Rule, roots []string) bool {
	return slices.ContainsFunc(m.place(r.Pattern), func(p glob.Pattern) bool {
		return slices.ContainsFunc(roots, func(root string) bool { return abspath.Within(root, p.Base) || abspath.Within(p.Base, root) })
	})
}

func (m *matcher) inPrivate(r Rule) bool {
	return slices.ContainsFunc(m.place(r.Pattern), func(p glob.Pattern) bool {
		h := m.find(p.Base, false)
		return h.inPrivate()
	})
}
