package policy

import "path"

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
