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

// landlock reports whether Landlock is applied. ABI 1 breaks renames across folders, so it is used
// only when there is nothing else.
func (h Host) landlock() bool { return h.LandlockABI >= 2 || h.LandlockABI == 1 && !h.Namespaces }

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

func (p *Plan) assess() []Protection {
	named := func(name string, protection Protection) Protection {
		protection.Name = name
		return protection
	}
	return []Protection{
		named(writesName, p.assessWrites()),
		named(readsName, p.assessReads()),
		named(protectedName, p.assessProtected()),
		named(networkName, p.assessNetwork()),
		named(socketsName, p.assessSockets()),
		named(processesName, p.Host.assessProcesses()),
		named(syscallsName, p.Host.assessSyscalls()),
		named(teardownName, p.Host.assessTeardown()),
	}
}

func (p *Plan) assessWrites() Protection {
	switch h := p.Host; {
	case h.Namespaces || h.LandlockABI >= 2 && h.Broker:
		return held(when(h.Namespaces, "mounts"), when(h.landlock(), "Landlock"), when(h.Broker, "broker"))
	case h.landlock() && !h.Broker && h.LandlockABI < 3:
		return lost("Landlock", "files outside the grants can be emptied, and their modes, times and attributes changed", h.noBroker())
	case h.landlock() && !h.Broker:
		return lost("Landlock", "modes, times and attributes can be changed outside the grants", h.noBroker())
	case h.landlock():
		return lost("Landlock, broker", "renames across folders fail", h.noLandlock())
	default:
		return lost("", "your files can be changed", h.noLandlock())
	}
}

func (p *Plan) assessReads() Protection {
	switch h := p.Host; {
	case h.Namespaces && !h.landlock() && p.mountsShowTooMuch():
		return lost("mounts", "the whole folder of a wildcard write rule is readable", h.noLandlock())
	case h.Namespaces:
		return held("mounts", when(h.landlock(), "Landlock"))
	case !h.landlock():
		return lost("", "your files can be read", h.noLandlock())
	case p.needsMasks() != "":
		return lost("Landlock", "what is denied inside "+printable.Text(p.needsMasks())+" stays readable", h.noNamespaces())
	default:
		return held("Landlock")
	}
}

func (p *Plan) mountsShowTooMuch() bool {
	return slices.ContainsFunc(p.Brokered, func(root string) bool { return !p.Check(Read, root).Permits() })
}

// needsMasks returns a masked root that only mounts can enforce, or "". The launcher can leave the
// built-in denials out of a system folder by itself.
func (p *Plan) needsMasks() string {
	for _, root := range p.Masked {
		h := p.match().find(root, false)
		if !slices.Contains(p.System, root) || h.deny[reading] != nil || h.below&denyRead != 0 ||
			h.below&isProject != 0 && p.match().closed[reading] {
			return root
		}
	}
	return ""
}

// hostRootsBrokered returns the brokered roots that hold files of the host's.
func (p *Plan) hostRootsBrokered() []string {
	return slices.DeleteFunc(slices.Clone(p.Brokered), func(root string) bool { return slices.Contains(p.Private, root) })
}

func (p *Plan) assessProtected() Protection {
	switch h := p.Host; {
	case !h.Namespaces && !h.landlock():
		return lost("", "protected files can be changed", h.noLandlock())
	case h.Broker:
		return held("broker", when(h.landlock(), "Landlock"))
	case h.Namespaces && len(p.hostRootsBrokered()) == 0:
		return held("mounts")
	case h.Namespaces:
		return lost("mounts", "protected files that do not exist yet, or that you save during the run, can be written", h.noBroker())
	default:
		return lost("", "protected files can be changed", h.noBroker())
	}
}

// guarded assesses what the broker holds in place of a network namespace.
func (h Host) guarded(effect string) Protection {
	switch {
	case !h.Broker:
		return lost("", effect, h.noBroker())
	case !h.landlock():
		return lost("broker", effect+" by way of your other processes and files", h.noLandlock())
	}
	return held("broker", "seccomp")
}

var sharedNetwork = lack{"the policy chooses network.shared = true", "Remove network.shared, and name hosts in network.allow"}

func (p *Plan) assessNetwork() Protection {
	switch {
	case p.Network.Shared:
		return lost("", "every host and port is reachable", sharedNetwork)
	case p.Host.Namespaces:
		return held("network namespace", "proxy")
	}
	protection := p.Host.guarded("any host is reachable")
	if protection.State == Enforced {
		protection.Layer += ", proxy"
	}
	return protection
}

func (p *Plan) assessSockets() Protection {
	ownNetwork := when(!p.Network.Shared, "network namespace")
	switch h := p.Host; {
	case !h.Namespaces:
		return h.guarded("the host's Unix sockets are reachable")
	case h.LandlockABI >= 9:
		return held("mounts", ownNetwork, "Landlock")
	case h.Broker && !p.Network.Shared && p.Posture != Deny && !p.Strict:
		return held("mounts", ownNetwork, "broker (except for a datagram to a socket in a granted folder; --strict or posture deny stops that too)")
	case h.Broker:
		return held("mounts", ownNetwork, "broker")
	case p.Network.Shared && h.LandlockABI < 6:
		return lost("mounts", "the host's abstract Unix sockets, and those in granted folders, are reachable", h.noBroker())
	default:
		return lost("mounts", "the host's Unix sockets in granted folders are reachable", h.noBroker())
	}
}

func (h Host) ownsPIDs() bool { return h.Namespaces && h.PIDNamespace || h.Container }

func (h Host) assessProcesses() Protection {
	switch {
	case h.ownsPIDs():
		return held("pid namespace")
	case h.LandlockABI >= 6:
		return held("Landlock")
	case h.landlock() && h.Broker:
		return held("Landlock", "broker")
	case h.landlock():
		return lost("Landlock", "your other processes can be signalled", h.noBroker())
	case h.Broker:
		return lost("broker", "your other processes can be inspected", h.noLandlock())
	default:
		return lost("", "your other processes can be inspected and signalled", h.noLandlock())
	}
}

func (h Host) assessSyscalls() Protection {
	if h.Seccomp {
		return held("seccomp")
	}
	return lost("", "every system call is open", lack{"seccomp filters cannot be loaded", "Use a kernel built with CONFIG_SECCOMP_FILTER"})
}

func (h Host) assessTeardown() Protection {
	switch {
	case h.ownsPIDs():
		return held("pid namespace")
	case h.LandlockABI >= 6 || h.Broker:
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
