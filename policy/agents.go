package policy

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
)

// AgentFiles is what a policy must know of the agents. It arrives as data, from their registry, and
// covers every known agent whichever one runs: the person may start another in the project later.
type AgentFiles struct {
	// Config and Instructions join the protected list. The orchestrator may edit Instructions.
	Config       []string `json:"config,omitempty"`
	Instructions []string `json:"instructions,omitempty"`
	// Checkouts are folders of the project that are exempt from the built-in list, because an agent
	// checks whole work trees out there, each with its own copy of every protected file.
	Checkouts []string `json:"checkouts,omitempty"`
	// Settings hold an agent's own restrictions, which lapse if it cannot read them.
	Settings []string `json:"-"`
}

// CheckoutsIn returns the absolute paths of Checkouts.
func (a AgentFiles) CheckoutsIn(project string) []string {
	dirs := make([]string, len(a.Checkouts))
	for i, name := range a.Checkouts {
		dirs[i] = path.Join(project, name)
	}
	return dirs
}

// checkoutAdvice says where a work tree's own protected files can be written, if anywhere.
func (a AgentFiles) checkoutAdvice() (folder string, ok bool) {
	if len(a.Checkouts) == 0 {
		return "", false
	}
	return a.Checkouts[0] + "/", true
}

// AgentFacts is what was found in the settings of the agent that a run starts.
type AgentFacts struct {
	// Servers are its MCP servers that the projection can make it prompt for.
	Servers []string `json:"servers,omitempty"`
	// Omissions are what it would have on the host and lacks inside.
	Omissions []Omission `json:"omissions,omitempty"`
	// Probes begin the paths of the locks and caches that it tries to write, and works without.
	Probes []string `json:"probes,omitempty"`
}

// AgentsOwnCall is the logged rule for a refused call that an agent makes of its own accord, and works without.
const AgentsOwnCall = "no rule; the agent calls it by itself, and works without it"

// IsProbe reports whether a refused write is one of Probes.
func (a AgentFacts) IsProbe(absPath string) bool {
	return slices.ContainsFunc(a.Probes, func(start string) bool { return strings.HasPrefix(absPath, start) })
}

// Omission is something that an agent goes without. One that names a path, a host or a variable
// is made good by a rule that allows it.
type Omission struct {
	What     string `json:"what"`
	Path     string `json:"path,omitempty"`
	Host     string `json:"host,omitempty"`
	Port     int    `json:"port,omitempty"`
	Variable string `json:"variable,omitempty"`
	// Remedy is for what no one rule makes good.
	Remedy string `json:"remedy,omitempty"`
}

// LeftOut says what the agent goes without under this plan, each with its remedy.
func (p *Plan) LeftOut() (lines []string) {
	for _, o := range p.Agent.Omissions {
		var d Decision
		switch {
		case o.Path != "":
			d = p.Check(Read, o.Path)
		case o.Host != "":
			d = p.CheckNet(o.Host, o.Port)
		case o.Variable != "":
			d.Remedy = "to pass it in: env.pass = [" + tomlString(o.Variable) + "]"
			if _, set := p.Env.Set[o.Variable]; set || p.Env.Passes(o.Variable) || slices.ContainsFunc(p.Keys, func(k Key) bool { return k.Env == o.Variable }) {
				continue
			}
		}
		if d.Action != Allow && d.Action != Ask {
			lines = append(lines, printable.Text("left out: "+o.What+"; "+cmp.Or(o.Remedy, d.Remedy, d.Rule)))
		}
	}
	return lines
}
