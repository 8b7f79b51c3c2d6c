package instruct

import (
	"slices"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/view"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// masksFor lists what to mount masks on. judged says that the sandbox's broker judges reads.
func masksFor(plan *policy.Plan, shown []policy.Grant, judged bool) []string {
	if !judged {
		return view.Masks(plan, shown)
	}
	masks, _ := view.BeyondBroker(plan, shown)
	return masks
}

// hideWithoutMounts gives the broker the masks to hold, and returns what Landlock must leave out of the grants.
func hideWithoutMounts(plan *policy.Plan, setup *wire.Setup) (holes []string) {
	holes = slices.Concat(plan.Secrets, plan.Off)
	if !setup.Filters.Reads {
		return holes
	}
	var programs []string
	setup.Masks, programs = view.BeyondBroker(plan, view.Shown(plan))
	// A folder with a hole in it lets no program run that is made there later, so the project gets as few as can be.
	outside := slices.DeleteFunc(slices.Clone(setup.Masks), func(mask string) bool { return abspath.Within(plan.Project, mask) })
	return slices.Concat(holes, programs, outside)
}
