// Package instruct turns a draft into init's instructions: mounts, masks, Landlock rules and seccomp filters.
package instruct

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/view"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// StopGrace is the time between TERM and KILL.
const StopGrace = 5 * time.Second

// Describe turns the plan into init's instructions, and names the grants that give less than they seem to.
// etc maps names below /etc to the agent's managed config. It writes copies of a few system files to the run's folder.
func Describe(d *draft.Draft, etc map[string]string) (setup *wire.Setup, notices []string, err error) {
	plan, e := d.Plan, d.Plan.Enforcement()
	setup = &wire.Setup{
		Landlock: wire.Ruleset{ABI: e.Landlock, LimitTCP: e.LandlockPorts}, Seccomp: e.Seccomp, Filters: e.Filters,
		Paddock: d.PaddockInside(), Timeout: plan.Limits.Timeout, Grace: StopGrace,
		UnixPaths: []string{filepath.Join(d.Layout.Run.Inside, draft.InsideSocket)},
	}
	for _, socket := range plan.Network.Sockets {
		setup.UnixPaths = append(setup.UnixPaths, abspath.Real(socket))
	}
	var holes []string
	if e.Mounts {
		describeMounts(d, setup, etc)
	} else {
		holes, setup.Redirects = hideWithoutMounts(plan, setup), redirects(d)
	}
	if d.Container == nil {
		setup.Temp = d.TempRoot
	}
	setup.Landlock.Rules = landlockRules(d, holes, setup.UnixPaths)
	setup.Fence = fence(d, setup)
	notices = grantNotices(d, setup)
	setup.Mounts = append(setup.Mounts, copySSHIncludes(d)...)
	setup.Plan, err = plan.MarshalJSON()
	return setup, notices, err
}

func describeMounts(d *draft.Draft, setup *wire.Setup, etc map[string]string) {
	plan := d.Plan
	own := []wire.Mount{{Kind: wire.Proc, Path: "/proc"}, {Kind: wire.Dev, Path: "/dev"}, {Kind: wire.MaskSources, Path: wire.MaskFolder},
		{Path: d.Layout.Run.Inside, Source: d.Layout.Run.Host}}
	if d.Agent != "" {
		own = append(own, wire.Mount{Path: d.Layout.Agent.Inside, Source: d.Layout.Agent.Host, Write: true})
	}
	own = append(own, privateMounts(d)...)
	var managed []string
	for _, name := range slices.Sorted(maps.Keys(etc)) {
		path := filepath.Join("/etc", name)
		own, managed = append(own, wire.Mount{Path: path, Source: etc[name]}), append(managed, path)
	}

	shown := view.Shown(plan)
	for _, socket := range setup.UnixPaths[1:] {
		shown = append(shown, policy.Grant{Path: socket})
	}
	shown = slices.DeleteFunc(shown, func(grant policy.Grant) bool {
		if abspath.Within(draft.OwnRoot, grant.Path) {
			return true
		}
		_, err := os.Lstat(grant.Path)
		return err != nil
	})
	// A place that is granted under its real path is also wanted under the names that people use for it.
	links := d.Links
	for _, name := range slices.Concat(d.Tools.Path, d.Needs.Named, slices.Sorted(maps.Keys(plan.Links)), plan.Network.Sockets, []string{d.Site.Env.Get("HOME"), d.Site.Env.Get("PWD")}) {
		if filepath.IsAbs(name) {
			_, way := view.Trace(name)
			links = append(links, way...)
		}
	}
	setup.Mounts = view.Arrange(own, shown, links, view.ListHost)
	if passwd := ownPasswd(d); passwd != "" {
		setup.Mounts = append(setup.Mounts, wire.Mount{Path: abspath.Real(passwdFile), Source: passwd})
	}
	// Masks go around the agent's managed config. Anyone can commit a link with a denied name that points there.
	setup.Masks = view.Around(masksInCaches(d, masksFor(plan, shown, setup.Filters.Reads), setup.Mounts), managed, view.ListHost)
	if plan.Enforcement().Frozen {
		setup.Pins, setup.ReadOnly = view.Frozen(plan, shown)
	}
}

// landlockRules are the command's layer. Where nothing can be masked, a grant is split around the holes.
func landlockRules(d *draft.Draft, holes, sockets []string) []wire.Rule {
	var rules []wire.Rule
	add := func(access wire.Access, paths ...string) {
		for _, path := range paths {
			trees, _ := view.Split(path, holes, view.ListHost)
			if len(trees) != 1 || trees[0] != path {
				rules = append(rules, wire.Rule{Path: path, Access: wire.List})
			}
			for _, tree := range trees {
				rules = append(rules, wire.Rule{Path: tree, Access: access})
			}
		}
	}
	e := d.Plan.Enforcement()
	for _, grant := range e.LandlockGrants() {
		if grant.Write {
			add(wire.Write, grant.Path)
		} else {
			add(wire.Read, grant.Path)
		}
	}
	add(wire.Connect, sockets...)
	add(wire.Device, wire.Devices()...)
	if e.Mounts {
		if len(d.Plan.Divided()) == 0 {
			add(wire.Read, "/")
		} else {
			add(wire.List, "/")
		}
		add(wire.Device, "/dev/pts")
		rules = append(rules, homeRules(d)...)
	} else {
		// The host's /dev/pts holds the user's other terminals. The broker opens the sandbox's own.
		add(wire.Device, "/dev/ptmx", "/dev/pts/ptmx")
		add(wire.List, d.Needs.Listed...)
	}
	return rules
}

// fence picks the folders for init's start-up check.
func fence(d *draft.Draft, setup *wire.Setup) wire.Fence {
	if d.Container != nil {
		return containerFence(d)
	}
	var fence wire.Fence
	switch {
	case d.Plan.Enforcement().Mounts:
		fence.Outside = "/dev"
	case setup.Landlock.ABI > 0:
		fence.Outside = d.Layout.Run.Inside
	}
	// /dev/shm, or what stands in for it, is the one private folder that holds no other grant.
	private := d.OwnShm()
	if slices.Contains(d.Plan.Enforcement().Direct, policy.Grant{Path: private, Write: true}) {
		fence.Direct = private
	}
	if setup.Filters.Broker {
		fence.Brokered = private
	}
	return fence
}

// containerFence checks a granted write in the first scratch folder. A bundle may leave none.
func containerFence(d *draft.Draft) wire.Fence {
	fence := wire.Fence{Outside: d.Layout.Run.Inside}
	if len(d.Plan.Private) > 0 {
		fence.Brokered = d.Plan.Private[0]
		if slices.Contains(d.Plan.Enforcement().Direct, policy.Grant{Path: fence.Brokered, Write: true}) {
			fence.Direct = fence.Brokered
		}
	}
	return fence
}
