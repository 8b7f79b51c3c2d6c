package denial

import (
	"fmt"
	"io/fs"
	"path"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
)

// manyPaths is how many remedies in one folder become one for the folder.
const manyPaths = 3

// Lstat looks at the host's files.
type Lstat func(string) (fs.FileInfo, error)

func pathClass(op string) (policy.Class, bool) {
	class := policy.Class(op)
	return class, class == policy.Read || class == policy.Write || class == policy.Delete
}

// WithRemedy gives a refused path the narrowest remedy that works, or none if paddock would never suggest that.
func WithRemedy(plan *policy.Plan, op, target string, d policy.Decision, lstat Lstat) policy.Decision {
	class, isPath := pathClass(op)
	if !isPath || !d.Liftable() || !path.IsAbs(target) || class == policy.Delete && abspath.Within(plan.Project, target) {
		return d
	}
	if permit, ok := plan.Narrowest(class, target, lstat); ok {
		d.Remedy = plan.Remedy(permit)
	} else if permit.Target != "" && class != policy.Read {
		d.Remedy = policy.WriteElsewhere
	}
	return d
}

// Causes is what a person needs of a run's refusals: one entry for each cause, and none for
// harmless probing or for what they have allowed since. plan is the one that the run ended with.
func Causes(plan *policy.Plan, entries []Entry, answers []Answer, lstat Lstat) []Entry {
	var kept []Entry
	for _, e := range entries {
		if e.Rule != policy.AgentsOwnCall && !Harmless(plan, e.Op, e.Target) && !lifted(plan, e, answers) {
			kept = append(kept, e)
		}
	}
	shareRemedies(plan, kept, lstat)

	type cause struct{ op, rule, remedy string }
	causeOf := func(e Entry) cause {
		if _, isPath := pathClass(e.Op); isPath && e.Op != string(policy.Read) {
			e.Op = string(policy.Write)
		}
		// Each protected file has a remedy of its own, of the same form.
		if e.Protected {
			e.Remedy = ""
		}
		return cause{e.Op, e.Rule, e.Remedy}
	}
	members := map[cause][]Entry{}
	for _, e := range kept {
		members[causeOf(e)] = append(members[causeOf(e)], e)
	}
	var causes []Entry
	for _, e := range kept {
		switch alike := members[causeOf(e)]; {
		case len(alike) == 0:
		case len(alike) == 1 || e.Op == hookOp || len(alike) <= linesPerRule && causeOf(e).remedy == "":
			causes = append(causes, e)
		default:
			causes = append(causes, fold(alike))
			delete(members, causeOf(e))
		}
	}
	return causes
}

func lifted(plan *policy.Plan, e Entry, answers []Answer) bool {
	for _, a := range answers {
		if e.Protected && a.Target == e.Target {
			return true
		}
	}
	if len(answers) == 0 || !(policy.Decision{Action: policy.Deny, Rule: e.Rule}).Liftable() {
		return false
	}
	if class, isPath := pathClass(e.Op); isPath {
		return plan.Check(class, e.Target).Permits()
	}
	permit, err := policy.Permit{Operation: policy.OpNet, Target: e.Target}.Clean()
	return err == nil && e.Op != hookOp && plan.CheckPermit(permit).Permits()
}

// shareRemedies gives the refusals below one folder that folder's remedy, where each would need its own line.
func shareRemedies(plan *policy.Plan, entries []Entry, lstat Lstat) {
	below := map[policy.Permit][]int{}
	for i, e := range entries {
		class, isPath := pathClass(e.Op)
		if !isPath || class == policy.Delete || !path.IsAbs(e.Target) {
			continue
		}
		if permit, ok := plan.Narrowest(class, e.Target, lstat); ok {
			permit.Target = abspath.PartOf(plan.Project, e.Target)
			below[permit] = append(below[permit], i)
		}
	}
	for permit, members := range below {
		if len(members) < manyPaths || plan.TooWide(permit) {
			continue
		}
		permit.Target = path.Dir(entries[members[0]].Target)
		for _, i := range members {
			permit.Target = abspath.Common(permit.Target, entries[i].Target)
		}
		if narrowest, ok := plan.Narrowest(policy.Class(permit.Operation), permit.Target, lstat); ok {
			for _, i := range members {
				entries[i].Remedy = plan.Remedy(narrowest)
			}
		}
	}
}

// fold names the first of several refusals, and counts the rest.
func fold(alike []Entry) Entry {
	e := alike[0]
	targets := map[string]bool{}
	for _, other := range alike[1:] {
		if e.Count += other.Count; other.Target != e.Target {
			targets[other.Target] = true
		}
	}
	if len(targets) > 0 {
		e.Target, e.Count = fmt.Sprintf("%s and %d more", e.Target, len(targets)), 1
	}
	return e
}
