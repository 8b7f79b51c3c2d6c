package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/view"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// landlockABI is the version to enforce. ABI 1 refuses every rename across
// folders, so it is used only where there are no mounts to do its job.
func landlockABI(kernel policy.Host) int {
	if kernel.LandlockABI < policy.ABIRefer && kernel.Namespaces {
		return 0
	}
	return kernel.LandlockABI
}

// filters picks the seccomp rules that make up for what the other layers lack.
func filters(plan *policy.Plan, namespaces wire.Namespaces) policy.Filters {
	abi, shared := landlockABI(plan.Host), plan.Network.Shared
	openNetwork := !namespaces.Has(wire.NetworkNamespace) && !shared
	// A mount shows the host's Unix sockets in a granted folder, and only a recent Landlock closes them.
	openSockets := namespaces == 0 || abi < policy.ABIResolveUnix
	return policy.Filters{
		Broker:  plan.Host.Broker,
		Sockets: openNetwork || openSockets && plan.Host.Broker,
		// The scope leaves init's forking thread in reach, which only pid 1 can afford.
		Signals:   abi < policy.ABIScopes || !namespaces.Has(wire.PIDNamespace) && plan.Host.Broker,
		Processes: !namespaces.Has(wire.PIDNamespace),
		IPC:       namespaces == 0,
		Tracing:   abi == 0 && !namespaces.Has(wire.PIDNamespace),
		Dumpable:  namespaces == 0 && plan.Host.Broker,
	}
}

// describe turns the plan into init's instructions. etc is the agent's managed config.
func (d *draft) describe(namespaces wire.Namespaces, etc map[string]string) (setup *wire.Setup, notices []string) {
	plan := d.plan
	setup = &wire.Setup{
		Landlock: wire.Ruleset{ABI: landlockABI(plan.Host)}, Seccomp: plan.Host.Seccomp, Filters: filters(plan, namespaces),
		Shm: d.shm, Paddock: d.paddockInside(), Timeout: plan.Limits.Timeout, Grace: stopGrace,
		UnixPaths: []string{filepath.Join(d.layout.Run.Inside, insideSocket)},
	}
	for _, socket := range plan.Network.Sockets {
		setup.UnixPaths = append(setup.UnixPaths, abspath.Real(socket))
	}
	var holes []string
	if plan.Host.Namespaces {
		d.describeMounts(setup, etc)
	} else {
		holes = slices.Concat(plan.Secrets, plan.Off)
	}
	setup.Landlock.Rules = d.landlockRules(holes, setup.UnixPaths)
	setup.Fence = d.fence(setup)
	return setup, d.grantNotices(setup)
}

func (d *draft) describeMounts(setup *wire.Setup, etc map[string]string) {
	plan := d.plan
	own := []wire.Mount{{Kind: wire.Proc, Path: "/proc"}, {Kind: wire.Dev, Path: "/dev"}, {Kind: wire.MaskSources, Path: wire.MaskFolder},
		{Path: d.layout.Home.Inside, Source: d.layout.Home.Host, Write: true}, {Path: d.layout.Run.Inside, Source: d.layout.Run.Host}}
	if d.agent != "" {
		own = append(own, wire.Mount{Path: d.layout.Agent.Inside, Source: d.layout.Agent.Host, Write: true})
	}
	for _, path := range scratchFolders() {
		own = append(own, wire.Mount{Kind: wire.Scratch, Path: path})
	}
	var managed []string
	for _, name := range slices.Sorted(maps.Keys(etc)) {
		path := filepath.Join("/etc", name)
		own, managed = append(own, wire.Mount{Path: path, Source: etc[name]}), append(managed, path)
	}

	shown := view.Shown(plan, plan.Host.Broker && setup.Landlock.ABI > 0)
	for _, socket := range setup.UnixPaths[1:] {
		shown = append(shown, policy.Grant{Path: socket})
	}
	shown = slices.DeleteFunc(shown, func(grant policy.Grant) bool {
		if abspath.Within(ownRoot, grant.Path) {
			return true
		}
		_, err := os.Lstat(grant.Path)
		return err != nil
	})
	// A place that is granted under its real path is also wanted under the names that people use for it.
	links := d.links
	for _, name := range slices.Concat(d.tools.Path, d.needs.Named, slices.Sorted(maps.Keys(plan.Links)), plan.Network.Sockets, []string{d.env.Get("HOME"), d.env.Get("PWD")}) {
		if filepath.IsAbs(name) {
			_, way := view.Trace(name)
			links = append(links, way...)
		}
	}
	setup.Mounts = append(view.Arrange(own, shown, links, view.ListHost), d.listUser()...)
	// A link under a denied name, which anyone can commit, must not hide the agent's rules from it.
	setup.Masks = view.Around(view.Masks(plan, shown, setup.Landlock.ABI > 0), managed, view.ListHost)
	if !plan.Host.Broker {
		setup.Pins, setup.ReadOnly = view.Frozen(plan, shown)
	}
}

// landlockRules are the command's layer. Where nothing can be masked, a grant is split around the holes.
func (d *draft) landlockRules(holes, sockets []string) []wire.Rule {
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
	for _, grant := range d.plan.Direct {
		if grant.Write {
			add(wire.Write, grant.Path)
		} else {
			add(wire.Read, grant.Path)
		}
	}
	add(wire.Read, d.plan.Masked...)
	// What may be read of a brokered root is in the two lists above: of a wildcard's folder, only the matches.
	if !d.plan.Host.Broker {
		// The plan names what this loses, and refuses the launch if the user's own rules depend on it.
		add(wire.Write, d.plan.Brokered...)
	}
	add(wire.Connect, sockets...)
	add(wire.Device, wire.Devices()...)
	if d.plan.Host.Namespaces {
		add(wire.List, "/")
		add(wire.Device, "/dev/pts")
	} else {
		// The host's /dev/pts holds the user's other terminals. The broker opens the sandbox's own.
		add(wire.Device, "/dev/ptmx", "/dev/pts/ptmx")
	}
	return rules
}

// fence picks the folders for init's start-up check.
func (d *draft) fence(setup *wire.Setup) wire.Fence {
	if d.contained != nil {
		return d.containerFence()
	}
	var fence wire.Fence
	switch {
	case d.plan.Host.Namespaces:
		fence.Outside = "/dev"
	case setup.Landlock.ABI > 0:
		fence.Outside = d.layout.Run.Inside
	}
	// /dev/shm, or what stands in for it, is the one private folder that holds no other grant.
	private := d.shm
	if private == "" {
		private = "/dev/shm"
	}
	if slices.Contains(d.plan.Direct, policy.Grant{Path: private, Write: true}) {
		fence.Direct = private
	}
	if setup.Filters.Broker {
		fence.Brokered = private
	}
	return fence
}
