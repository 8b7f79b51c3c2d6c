package policy

import "fmt"

// Feature is something beyond the fence that a sandbox offers where the host can.
type Feature struct {
	// Name is proposals, undo, late denies, hard links, direct TCP, live folders or caches.
	Name  string `json:"name"`
	Works bool   `json:"works"`
	// Cause and Remedy are set where it does not work.
	Cause  string `json:"cause,omitempty"`
	Remedy string `json:"remedy,omitempty"`
}

// Features says which of them work on the plan's host.
func (p *Plan) Features() []Feature {
	h, e := p.Host, p.Enforcement()
	feature := func(name string, works bool, effect string, l lack) Feature {
		if works {
			return Feature{Name: name, Works: true}
		}
		return Feature{Name: name, Cause: effect + ": " + l.cause, Remedy: l.remedy}
	}
	return []Feature{
		feature("proposals", e.Broker, "git cannot change a protected file, and a refused write is not proposed", h.noBroker()),
		feature("undo", e.Broker, "there is no undo", h.noBroker()),
		feature("late denies", e.Broker, "a read deny misses a file that appears during the run", h.noBroker()),
		feature("hard links", e.Broker, "a write changes a file under its names outside the project too", h.noBroker()),
		feature("direct TCP", e.Broker, "a program must use the proxy to reach an allowed host", h.noBroker()),
		feature("live folders", e.Mounts, "a folder that you allow can be read only from the next run", h.noNamespaces()),
		feature("caches", e.Broker || e.Mounts && h.hasUserOverlays(), "your tools' downloads are missing inside", h.noBroker()),
	}
}

// hasUserOverlays reports whether a user namespace can mount an overlay, which it can since Linux 5.11.
func (h Host) hasUserOverlays() bool {
	var major, minor int
	_, _ = fmt.Sscanf(h.Kernel, "%d.%d", &major, &minor) // anything else counts as older
	return major > 5 || major == 5 && minor >= 11
}
