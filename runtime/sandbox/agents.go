package sandbox

import (
	"time"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/agent"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
)

// Conversation is one that an agent has stored in a project's sandboxes.
type Conversation struct {
	ID      string    `json:"id"`
	Agent   string    `json:"agent"`
	Changed time.Time `json:"changed"`

	stored agent.Conversation
}

// Conversations lists those of cfg's project, newest first.
func Conversations(cfg Config) ([]Conversation, error) {
	s, err := site.Locate(site.Config(cfg))
	if err != nil {
		return nil, err
	}
	list := []Conversation{}
	for _, c := range agent.Conversations(s.Project, s.Dirs.Home, s.Env) {
		list = append(list, Conversation{ID: c.ID, Agent: c.Agent, Changed: c.Changed, stored: c})
	}
	return list, nil
}

// Export hands what was said to the agent on the host, and returns the command that resumes it there.
func (c Conversation) Export() (resume string, err error) { return c.stored.TakeOut() }

// InstalledAgent is an agent on PATH, with its version and the one that paddock was tested with.
type InstalledAgent = agent.Installed

// InstalledAgents looks along the PATH of env, and runs nothing.
func InstalledAgents(env []string) []InstalledAgent { return agent.FindInstalled(env) }
