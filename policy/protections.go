package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
)

// State says how far a protection holds.
type State string

// The states of a protection.
const (
	Enforced    State = "enforced"
	Degraded    State = "degraded"
	Unavailable State = "unavailable"
)

// Protection is one outcome that a sandbox promises, and how it stands on a host.
type Protection struct {
	// Name is writes, reads, protected config, network, host sockets, host processes, syscalls or teardown.
	Name   string `json:"name"`
	State  State  `json:"state"`
	Layer  string `json:"layer,omitempty"` // the mechanisms that hold it
	Cause  string `json:"cause,omitempty"`
	Remedy string `json:"remedy,omitempty"`
}

const (
	writesName    = "writes"
	readsName     = "reads"
	protectedName = "protected config"
	networkName   = "network"
	socketsName   = "host sockets"
	processesName = "host processes"
	syscallsName  = "syscalls"
	teardownName  = "teardown"
)

// lack is a missing mechanism.
type lack struct{ cause, remedy string }

func (h Host) noLandlock() lack {
	cause := because("Landlock is missing", h.LandlockCause)
	if h.LandlockABI == 1 {
		cause = "this kernel has only the first version of Landlock"
	}
	return lack{cause, "Use Linux 5.19 or later with landlock in lsm="}
}

func (h Host) noNamespaces() lack {
	return lack{because("there are no namespaces", h.NamespacesCause), cmp.Or(h.NamespacesRemedy, "Allow unprivileged user namespaces")}
}

func (h Host) noBroker() lack {
	return lack{because("there is no broker", h.BrokerCause), "Use Linux 5.19 or later, outside any other seccomp supervisor"}
}

func because(what, why string) string {
	if why == "" {
		return what
	}
	return what + " (" + strings.TrimSuffix(why, ".") + ")"
}

func held(layers ...string) Protection {
	return Protection{State: Enforced, Layer: strings.Join(slices.DeleteFunc(layers, func(l string) bool { return l == "" }), ", ")}
}

func when(applies bool, layer string) string {
	if applies {
		return layer
	}
	return ""
}

// lost describes what gets through for lack of a mechanism. With no layer left it is unavailable.
func lost(layer, effect string, l lack) Protection {
	p := Protection{State: Degraded, Layer: layer, Cause: effect + ": " + l.cause, Remedy: l.remedy}
	if layer == "" {
		p.State = Unavailable
	}
	return p
}

// assess gives each protection the state that the plan's Enforcement earns it.
func (p *Plan) assess() []Protection {
	named := func(name string, protection Protection) Protection {
		protection.Name = name
		return protection
	}
	e := p.Enforcement()
	return []Protection{
		named(writesName, p.assessWrites(e)),
		named(readsName, p.assessReads(e)),
		named(protectedName, p.assessProtected(e)),
		named(networkName, p.assessNetwork(e)),
		named(socketsName, p.assessSockets(e)),
		named(processesName, p.Host.assessProcesses(e)),
		named(syscallsName, assessSyscalls(e)),
		named(teardownName, p.Host.assessTeardown(e)),
	}
}

func (p *Plan) assessWrites(e Enforcement) Protection {
	switch h := p.Host; {
	case e.Mounts || e.Landlock >= ABIRefer && e.Broker:
		return held(when(e.Mounts, "mounts"), when(e.Landlock > 0, "Landlock"), when(e.Broker, "broker"))
	case e.Landlock == 0:
		return lost("", "your files can be changed", h.noLandlock())
	case e.Broker:
		return lost("Landlock, broker", "renames across folders fail", h.noLandlock())
	case !e.LandlockTruncates:
		return lost("Landlock", "files outside the grants can be emptied, and their modes, times and attributes changed", h.noBroker())
	default:
		return lost("Landlock", "modes, times and attributes can be changed outside the grants", h.noBroker())
	}
}

func (p *Plan) assessReads(e Enforcement) Protection {
	switch h := p.Host; {
	case len(p.Redacted) > 0 && !e.Reads:
		return lost(when(e.Mounts, "mounts"), "the credential in "+printable.Text(p.Redacted[0])+" can be read", h.noBroker())
	case e.Reads && (e.Mounts || e.Landlock > 0):
		return held(when(e.Mounts, "mounts"), when(e.Landlock > 0, "Landlock"), "broker")
	case e.Mounts && e.Landlock == 0 && p.mountsShowTooMuch():
		return lost("mounts", "the whole folder of a wildcard write rule is readable", h.noLandlock())
	case e.Mounts && slices.ContainsFunc(e.Masked, p.DeniesReadsIn):
		return lost("mounts", "denied files that appear later, or that you save during the run, can be read", h.noBroker())
	case e.Mounts:
		return held("mounts", when(e.Landlock > 0, "Landlock"))
	case e.Landlock == 0:
		return lost("", "your files can be read", h.noLandlock())
	case p.needsMasks() != "":
		return lost("Landlock", "what is denied inside "+printable.Text(p.needsMasks())+" stays readable", h.noNamespaces())
	default:
		return held("Landlock")
	}
}

func (p *Plan) mountsShowTooMuch() bool {
	return slices.ContainsFunc(p.roots.Brokered, func(root string) bool { return !p.Check(Read, root).Permits() })
}

// needsMasks returns a masked root that only mounts or the broker can enforce, or "".
func (p *Plan) needsMasks() string {
	if i := slices.IndexFunc(p.roots.Masked, p.needsMask); i >= 0 {
		return p.roots.Masked[i]
	}
	return ""
}

// needsMask is false where the launcher can leave the built-in denials out of a system folder by itself.
func (p *Plan) needsMask(root string) bool {
	h := p.match().find(root, false)
	return !slices.Contains(p.System, root) || h.deny[reading] != nil || h.below&denyRead != 0 ||
		h.below&isProject != 0 && p.match().closed[reading]
}

// hostRootsBrokered returns the brokered roots that hold files of the host's.
func (p *Plan) hostRootsBrokered() []string {
	return slices.DeleteFunc(slices.Clone(p.roots.Brokered), func(root string) bool { return slices.Contains(p.Private, root) })
}

func (p *Plan) assessProtected(e Enforcement) Protection {
	switch h := p.Host; {
	case !e.Mounts && e.Landlock == 0:
		return lost("", "protected files can be changed", h.noLandlock())
	case e.Broker:
		return held("broker", when(e.Landlock > 0, "Landlock"))
	case e.Frozen && len(p.hostRootsBrokered()) == 0:
		return held("mounts")
	case e.Frozen:
		return lost("mounts", "protected files that do not exist yet, or that you save during the run, can be written", h.noBroker())
	default:
		return lost("", "protected files can be changed", h.noBroker())
	}
}

// guarded assesses what the broker holds in place of a network namespace.
func (h Host) guarded(e Enforcement, effect string) Protection {
	switch {
	case !e.Broker:
		return lost("", effect, h.noBroker())
	case e.Landlock == 0:
		return lost("broker", effect+" by way of your other processes and files", h.noLandlock())
	}
	return held("broker", "seccomp")
}

var sharedNetwork = lack{"the policy chooses network.shared = true", "Remove network.shared, and name hosts in network.allow"}

func (p *Plan) assessNetwork(e Enforcement) Protection {
	switch {
	case p.Network.Shared:
		return lost("", "every host and port is reachable", sharedNetwork)
	case e.OwnNetwork:
		return held("network namespace", "proxy")
	}
	protection := p.Host.guarded(e, "any host is reachable")
	if protection.State == Enforced {
		protection.Layer += ", proxy"
	}
	return protection
}

func (p *Plan) assessSockets(e Enforcement) Protection {
	ownNetwork := when(e.OwnNetwork, "network namespace")
	switch h := p.Host; {
	case !e.Mounts:
		return h.guarded(e, "the host's Unix sockets are reachable")
	case e.LandlockSockets:
		return held("mounts", ownNetwork, "Landlock")
	case e.Broker:
		return held("mounts", ownNetwork, "broker")
	case !e.OwnNetwork && !e.LandlockScopes:
		return lost("mounts", "the host's abstract Unix sockets, and those in granted folders, are reachable", h.noBroker())
	default:
		return lost("mounts", "the host's Unix sockets in granted folders are reachable", h.noBroker())
	}
}

func (h Host) assessProcesses(e Enforcement) Protection {
	switch {
	case e.OwnPIDs || h.Container:
		return held("pid namespace")
	case e.LandlockScopes:
		return held("Landlock")
	case e.Landlock > 0 && e.Broker:
		return held("Landlock", "broker")
	case e.Landlock > 0:
		return lost("Landlock", "your other processes can be signalled", h.noBroker())
	case e.Broker:
		return lost("broker", "your other processes can be inspected", h.noLandlock())
	default:
		return lost("", "your other processes can be inspected and signalled", h.noLandlock())
	}
}

func assessSyscalls(e Enforcement) Protection {
	if e.Seccomp {
		return held("seccomp")
	}
	return lost("", "every system call is open", lack{"seccomp filters cannot be loaded", "Use a kernel built with CONFIG_SECCOMP_FILTER"})
}

func (h Host) assessTeardown(e Enforcement) Protection {
	switch {
	case e.OwnPIDs || h.Container:
		return held("pid namespace")
	case e.LandlockScopes || e.Broker:
		return held("keeper process")
	default:
		return lost("keeper process", "the command can kill the keeper and outlive the run", h.noBroker())
	}
}

// String gives the protection's name and state, with the cause when it is not enforced.
func (p Protection) String() string {
	if p.State == Enforced {
		return fmt.Sprintf("%s: %s", p.Name, p.State)
	}
	return fmt.Sprintf("%s: %s; %s", p.Name, p.State, p.Cause)
}
