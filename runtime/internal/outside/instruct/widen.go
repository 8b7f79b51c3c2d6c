package instruct

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/view"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// ErrNextRun means that the kernel cannot widen a live sandbox in that way. A new run can have the grant.
var ErrNextRun = errors.New("it cannot take effect in a running sandbox")

func nextRun(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrNextRun, fmt.Sprintf(format, args...))
}

// Widen returns what the mounter must do for a live sandbox to get one more grant, and the sandbox's
// instructions with that done. first is the plan that it was launched with, and next one that has the grant.
func Widen(setup *wire.Setup, first, next *policy.Plan, grant policy.Grant) (wire.Mounting, *wire.Setup, error) {
	name := grant.Path
	grant.Path = abspath.Real(name)
	if err := checkLayers(setup, first, grant); err != nil || !first.Enforcement().Mounts || view.Shows(setup.Mounts, grant) {
		return wire.Mounting{}, setup, err
	}
	if _, err := os.Lstat(grant.Path); err != nil {
		return wire.Mounting{}, setup, fmt.Errorf("%w\n  Create it first: only what exists can be shown to a sandbox", err)
	}
	_, links := view.Trace(name)
	added, all, inTheWay := view.Widen(setup.Mounts, grant, links, view.ListHost)
	if inTheWay != "" {
		return wire.Mounting{}, setup, nextRun("it would cover %s, which is in use", printable.Text(inTheWay))
	}
	var shown []policy.Grant
	for _, m := range added {
		if m.Kind == wire.Bind {
			shown = append(shown, policy.Grant{Path: m.Path, Write: m.Write})
		}
	}
	widened := *setup
	request := wire.Mounting{Mounts: added, Masks: masksFor(next, shown, setup.Filters.Reads)}
	widened.Mounts, widened.Masks = all, slices.Concat(setup.Masks, request.Masks)
	return request, &widened, nil
}

// checkLayers looks at what cannot be changed after launch: Landlock's rules, the masks, and whether there is a broker.
func checkLayers(setup *wire.Setup, first *policy.Plan, grant policy.Grant) error {
	e := first.Enforcement()
	readable := e.Landlock == 0 || slices.ContainsFunc(setup.Landlock.Rules, func(rule wire.Rule) bool {
		return (rule.Access == wire.Read || rule.Access == wire.Write) && abspath.Within(rule.Path, grant.Path)
	})
	switch {
	case !e.Mounts && !readable:
		return nextRun("without namespaces, what a sandbox can read is fixed at launch")
	case !readable:
		return nextRun("this policy lets only a part of %s be read, so Landlock fixes at launch what can be", printable.Text(first.Divided()[0]))
	case abspath.WithinAny(setup.Masks, grant.Path):
		return nextRun("it was hidden at launch")
	case grant.Write && !e.Broker:
		return nextRun("this kernel has no broker, so what a sandbox can write is fixed at launch")
	}
	return nil
}
