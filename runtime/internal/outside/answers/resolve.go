package answers

import (
	"fmt"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/view"
)

// Resolve checks a target that the person typed, and takes the links out of a path. It refuses a link
// that a sandbox under this plan could have made, since that would choose what the person allows.
func Resolve(plan *policy.Plan, permit policy.Permit) (policy.Permit, error) {
	permit, err := permit.Clean()
	if err != nil || !permit.IsPath() || abspath.Plain(permit.Target) {
		return permit, err
	}
	target, links := view.Trace(permit.Target)
	for _, link := range links {
		if abspath.Within(plan.Project, link.Path) || plan.Check(policy.Write, link.Path).Permits() {
			return permit, fmt.Errorf("%s is a link that a sandbox could have made, and the path leads to %s.\n  If you mean that, name it itself",
				printable.Text(link.Path), printable.Text(target))
		}
	}
	permit.Target = target
	return permit, nil
}

// Widen returns the plan with a clean permit, unless something that no answer lifts would still refuse it.
func Widen(plan *policy.Plan, permit policy.Permit) (*policy.Plan, error) {
	if permit.IsPath() && !abspath.Plain(permit.Target) {
		return nil, fmt.Errorf("%s now leads through a link, so it is not what was asked for; nothing was allowed", printable.Text(permit.Target))
	}
	next, err := plan.With(permit)
	if err != nil {
		return nil, err
	}
	switch d := next.CheckPermit(permit); {
	case d.Protected:
		return nil, fmt.Errorf("%s is %s, and no answer opens it.\n  Changes to it arrive as proposals, which `paddock questions` lists; allow one by its number", printable.Text(permit.Target), d.Rule)
	case !d.Permits():
		return nil, fmt.Errorf("%s is denied by %s, which no answer lifts", permit.Words(), d.Rule)
	}
	return next, nil
}

// Covers reports whether one permit holds all that another names.
func Covers(wide, narrow policy.Permit) bool {
	if wide.IsPath() && narrow.IsPath() {
		return (wide.Operation == policy.OpWrite || narrow.Operation == policy.OpRead) && abspath.Within(wide.Target, narrow.Target)
	}
	// A host with no port stands for the web's two.
	return wide.Operation == narrow.Operation && slices.Contains([]string{wide.Target, wide.Target + ":80", wide.Target + ":443"}, narrow.Target)
}
