package broker

import (
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
)

// kind is what the rules need to know of an entry's type.
type kind int

const (
	kindFile kind = iota
	kindFolder
	kindSymlink
)

// refusal says why a change may not be made. The rules return nil for one that may.
type refusal struct {
	op, target string
	decision   policy.Decision
}

// rules turns the plan's answers about paths into answers about changes. It makes no system call.
type rules struct {
	plan *policy.Plan
	// masks maps each masked path to itself, and each folder above one to a masked path in it.
	masks map[string]string
	// deniesDeletes says that some file may be writable and yet not removable.
	deniesDeletes bool
	// judgesReads says that judge_hidden.go decides what may become readable.
	judgesReads bool
}

func newRules(plan *policy.Plan, masks []string) rules {
	r := rules{plan: plan, masks: make(map[string]string, len(masks))}
	for p := plan; p != nil; p = p.Outer {
		r.deniesDeletes = r.deniesDeletes || slices.ContainsFunc(p.Rules, func(rule policy.Rule) bool { return rule.Class == policy.Delete })
	}
	for _, mask := range masks {
		r.masks[mask] = mask
		for dir := path.Dir(mask); r.masks[dir] == ""; dir = path.Dir(dir) {
			r.masks[dir] = mask
		}
	}
	return r
}

func refusalOf(op, target string, d policy.Decision) *refusal {
	if d.Permits() {
		return nil
	}
	return &refusal{op, target, d}
}

func builtIn(op, target, rule string) *refusal {
	return &refusal{op, target, policy.Decision{Action: policy.Deny, Rule: rule}}
}

func (r rules) read(p string) *refusal {
	return refusalOf("read", p, r.plan.Check(policy.Read, p))
}

func (r rules) write(p string) *refusal {
	if isLanding(p) {
		return builtIn("write", p, "a name that paddock uses while it lands a file")
	}
	if why := refusalOf("write", p, r.plan.Check(policy.Write, p)); why != nil {
		return why
	}
	return r.masked("write", p)
}

// create judges a new entry at p.
func (r rules) create(p string, k kind) *refusal {
	if k == kindFolder {
		if why := refusalOf("write", p, r.plan.CheckMkdir(p)); why != nil {
			return why
		}
		return r.masked("write", p)
	}
	if why := r.write(p); why != nil {
		return why
	}
	if k == kindSymlink {
		// The next run would hide whatever a link with a read-denied name leads to, unless it lies in a hidden folder.
		if why := r.read(p); why != nil && why.decision.File != "" && (!r.judgesReads || r.read(path.Dir(p)) == nil) {
			return &refusal{"write", p, why.decision}
		}
	}
	return r.redirect("write", p, k)
}

func (r rules) remove(p string, k kind) *refusal {
	if why := refusalOf("delete", p, r.plan.Check(policy.Delete, p)); why != nil {
		return why
	}
	if why := r.masked("delete", p); why != nil {
		return why
	}
	return r.redirect("delete", p, k)
}

// redirect refuses to add or remove a symlink that decides what a protected path means.
func (r rules) redirect(op, p string, k kind) *refusal {
	link := k == kindSymlink || k == kindFile && strings.HasSuffix(p, "/.git") // git follows such a file
	if !link || !r.plan.Anchors(p) {
		return nil
	}
	return builtIn(op, p, "a link here redirects a protected or denied path")
}

// move judges one entry going from one path to another, apart from what a folder holds.
func (r rules) move(from, to string, k kind) *refusal {
	if why := r.remove(from, k); why != nil {
		return why
	}
	return r.arrive(from, to, k)
}

// arrive is move without the removal.
func (r rules) arrive(from, to string, k kind) *refusal {
	if why := r.create(to, k); why != nil {
		return why
	}
	// The mask would travel along, but the next run looks for the secret under its old name.
	if mask := r.masks[from]; mask != "" {
		return r.maskRefusal("delete", from, mask)
	}
	if why := r.read(from); why != nil && !r.judgesReads && r.read(to) == nil {
		return why
	}
	return nil
}

// movesFreely reports that no rule can object to anything below a folder that moves.
func (r rules) movesFreely(from, to string) bool {
	return !r.plan.DeniedBelow(policy.Write, to) && !r.plan.DeniedBelow(policy.Delete, from) &&
		!r.plan.DeniedBelow(policy.Read, from) && !r.plan.DeniedBelow(policy.Read, to) && !r.plan.Anchors(from) && !r.plan.Anchors(to)
}

// masked refuses a change at or below a mask, where it would seem to work and then vanish.
func (r rules) masked(op, p string) *refusal {
	if len(r.masks) == 0 {
		return nil
	}
	for at := p; at != ""; at = at[:max(strings.LastIndexByte(at, '/'), 0)] {
		if r.masks[at] == at {
			return r.maskRefusal(op, p, at)
		}
	}
	return nil
}

func (r rules) maskRefusal(op, target, mask string) *refusal {
	if why := r.read(mask); why != nil {
		return &refusal{op, target, why.decision}
	}
	return builtIn(op, target, "hidden by a read deny")
}

// direct reports whether the command's own Landlock layer may let it write p.
func (r rules) direct(p string) bool {
	for _, grant := range r.plan.Enforcement().Direct {
		if grant.Write && abspath.Within(grant.Path, p) {
			return true
		}
	}
	return false
}

// surelyDirect is direct for paddock's own folders. Any other grant may have been absent at launch,
// or replaced since, and then has no rule in Landlock.
func (r rules) surelyDirect(p string) bool {
	return abspath.WithinAny(r.plan.Private, p) && r.direct(p)
}

func join(dir, name string) string {
	if dir == "/" {
		return dir + name
	}
	return dir + "/" + name
}

// split cuts off a path's last component as the kernel does. dir keeps its slash, and is empty for a
// bare name. The name of the root is "/".
func split(p string) (dir, name string, slash bool) {
	trimmed := strings.TrimRight(p, "/")
	if trimmed == "" {
		return "/", "/", false
	}
	cut := strings.LastIndexByte(trimmed, '/') + 1
	return trimmed[:cut], trimmed[cut:], len(trimmed) < len(p)
}
