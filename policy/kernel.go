package policy

import (
	"slices"
	"strings"
)

// The first Landlock ABI that has each feature.
const (
	ABIRefer       = 2
	ABITruncate    = 3
	ABITCP         = 4
	ABIIoctl       = 5
	ABIScopes      = 6
	ABIResolveUnix = 9
)

// Enforcement says which kernel layer holds each rule of a plan on its host. It is decided
// here only: the launcher, init, the broker and the states of the protections all obey it.
type Enforcement struct {
	// Mounts says that the sandbox has a root of its own, in which only the grants exist.
	Mounts bool
	// OwnNetwork and OwnPIDs say that it has a network namespace and a pid namespace.
	OwnNetwork, OwnPIDs bool
	// Landlock is the ABI to enforce, or 0 for no Landlock.
	Landlock int
	// Seccomp says that system calls are filtered, and Filters which rules are added to the allow-list.
	Seccomp bool
	Filters

	// LandlockTruncates, LandlockScopes and LandlockSockets say that Landlock also governs
	// truncation, signals with abstract sockets, and Unix sockets in the file system.
	LandlockTruncates, LandlockScopes, LandlockSockets bool
	// LandlockPorts says that Landlock limits TCP by port. That is the last resort: it cannot
	// judge an address, or let a sandbox reach its own servers.
	LandlockPorts bool
	// WholeProject says that the project is one mount, which Landlock and the broker divide.
	// Renames between its grants then work, and a grant need not exist yet.
	WholeProject bool
	// Frozen says that read-only mounts hold the protected paths, for lack of a broker.
	Frozen bool

	// Direct holds the grants below which nothing is denied. They need no other layer than Landlock or a mount.
	Direct []Grant
	// Masked holds the read grants that a denial overlaps. In those that are also Judged, the broker
	// opens each file. In the others, masks hide what is denied.
	Masked, Judged []string
	// Brokered holds the write grants that a denial, a protected path or a wildcard overlaps,
	// and where there is a broker, all that reach the host's files.
	// Landlock leaves them read-only, and the broker makes the changes that the plan permits.
	Brokered []string
}

// Enforcement returns which layer holds what. It makes no system call.
func (p *Plan) Enforcement() Enforcement {
	h := p.Host
	e := Enforcement{
		Mounts: h.Namespaces, OwnNetwork: h.Namespaces && !p.Network.Shared, OwnPIDs: h.Namespaces && h.PIDNamespace,
		Landlock: h.UsableLandlock(), Seccomp: h.Seccomp,
		Direct: p.roots.Direct, Masked: p.roots.Masked, Judged: p.roots.Judged, Brokered: p.roots.Brokered,
	}
	e.LandlockTruncates, e.LandlockScopes = e.Landlock >= ABITruncate, e.Landlock >= ABIScopes
	// Without mounts every socket of the host has a name inside, and init judges each of them.
	e.LandlockSockets = e.Mounts && e.Landlock >= ABIResolveUnix

	hostNetwork := !e.OwnNetwork && !p.Network.Shared
	e.Filters = Filters{
		Broker:    h.Broker,
		FreeTimes: e.Mounts && h.Broker && p.grantsWholeTrees(),
		Reads:     h.Broker && len(p.roots.Judged)+len(p.Redacted) > 0,
		Sockets:   hostNetwork || !e.LandlockSockets && h.Broker,
		// Landlock's scope includes init's forking thread. Only pid 1 is immune to what is sent to that.
		Signals:   !e.LandlockScopes || !e.OwnPIDs && h.Broker,
		Processes: !e.OwnPIDs,
		IPC:       !e.Mounts,
		Tracing:   e.Landlock == 0 && !e.OwnPIDs,
		Dumpable:  !e.Mounts && h.Broker,
		Lookups:   !e.Mounts && h.Broker && !h.Container,
		Muted:     hostNetwork && h.Broker,
	}
	e.LandlockPorts = hostNetwork && !e.Broker
	e.WholeProject = e.Broker && e.Landlock > 0
	e.Frozen = e.Mounts && !e.Broker
	return e
}

// grantsWholeTrees reports that the project may be written, and that no rule takes a part out of any write grant.
func (p *Plan) grantsWholeTrees() bool {
	m := p.match()
	return m.projectWritable() && !m.closed[reading] && !slices.ContainsFunc(p.Rules, func(r Rule) bool {
		return (r.Class == Write || r.Class == Delete) && (!r.grants() || strings.ContainsAny(r.Pattern, "!*?[{"))
	})
}

// Divided lists the trees that are mounted whole though only a part of them may be read, which leaves
// that to Landlock. If there is none, mounts and masks say all about reading. Landlock can then
// allow it in the whole of the sandbox's own root, and so also in what is mounted there later.
func (p *Plan) Divided() []string {
	e := p.Enforcement()
	trees := slices.Clone(e.Brokered)
	if e.WholeProject && p.ReadableBelow(p.Project) {
		trees = append(trees, p.Project)
	}
	return slices.DeleteFunc(trees, func(tree string) bool { return p.Check(Read, tree).Permits() })
}

// UsableLandlock is the Landlock ABI that a sandbox gets on this host, or 0. ABI 1 refuses
// every rename across folders, so it is used only where there are no mounts to do its job.
func (h Host) UsableLandlock() int {
	if h.LandlockABI < ABIRefer && h.Namespaces {
		return 0
	}
	return h.LandlockABI
}

// LandlockGrants lists what the command's Landlock layer allows. Without a broker that includes the
// brokered roots: the protections say what is lost, and Refusal if a person's own rule would be.
func (e Enforcement) LandlockGrants() []Grant {
	grants := slices.Clone(e.Direct)
	for _, path := range e.Masked {
		grants = append(grants, Grant{Path: path})
	}
	if !e.Broker {
		for _, path := range e.Brokered {
			grants = append(grants, Grant{Path: path, Write: true})
		}
	}
	return grants
}

// Filters selects the seccomp rules that are added to the allow-list.
type Filters struct {
	// Broker sends calls that change files to the listener, and makes Landlock
	// look disabled. Without it there is no listener.
	Broker bool
	// Reads is for a read deny inside a grant, or a credential in a git config. Every
	// open that could give a file's content goes to the listener. It needs Broker.
	Reads bool
	// FreeTimes lets a program set the times of a file that it has open, with no round trip. It is for a
	// sandbox in which each mount is either read-only or wholly granted, protected paths apart.
	FreeTimes bool
	// Sockets is for a sandbox without a network namespace, or without Landlock's
	// rule for Unix sockets. Creating, binding, connecting and listening go to the
	// listener. Without Broker, UDP is refused.
	Sockets bool
	// Signals is for a sandbox without Landlock's signal scope or without a pid
	// namespace. Sending signals goes to the listener. Without Broker, kill(0) is refused.
	Signals bool
	// Processes is for a sandbox without a pid namespace. Setting another
	// process's limits or scheduling goes to the listener. It needs Broker.
	Processes bool
	// IPC is for a sandbox without an IPC namespace. POSIX queues are refused,
	// and System V calls go to the listener or, without Broker, are refused.
	IPC bool
	// Tracing is for a sandbox with neither Landlock nor a pid namespace, where
	// ptrace and its kin would reach host processes. They are refused.
	Tracing bool
	// Dumpable makes PR_SET_DUMPABLE(0) succeed without effect, so that a
	// supervisor without CAP_SYS_PTRACE can still read its callers.
	Dumpable bool
	// Lookups is for a sandbox without mounts. Calls that only look at a path go to the
	// listener too, so that /tmp and the caches can lead to private folders. It needs Broker.
	Lookups bool
	// Muted is for a sandbox on the host's network, whose UDP sockets must send nothing. Joining a multicast group is refused.
	Muted bool
}
