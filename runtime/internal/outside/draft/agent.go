package draft

import (
	"path/filepath"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/agent"
)

// agentLaunch describes this run to the agent's code.
func (d *Draft) agentLaunch() agent.Launch {
	return agent.Launch{
		Name: d.Agent, Argv: d.Site.Config.Command, HostEnv: d.Site.Env,
		Home: d.Site.Dirs.Home, Project: d.Site.Project.Root, Dir: d.Site.WorkDir(), State: d.Site.Dirs.State, Layout: d.Layout,
	}
}

// findAgent reads the agent's settings, and adds what it needs to the facts, but for the paths to read.
func (d *Draft) findAgent(facts *policy.Facts) (err error) {
	if d.Agent == "" {
		return nil
	}
	l := d.agentLaunch()
	l.OnlySkills, l.OtherFolders = len(d.Loaded.Policy.Team[d.Loaded.Policy.Role].Skills) > 0, d.Site.Project.OtherAgents(d.Agent)
	for _, dir := range facts.GitDirs {
		if filepath.Base(dir) == ".git" {
			l.Repository = filepath.Dir(dir)
		}
	}
	d.Needs, err = agent.Discover(l)
	facts.Protected, facts.Hosts, facts.Agent = append(facts.Protected, d.Needs.Protected...), d.Needs.Hosts, d.Needs.AgentFacts
	return err
}

// agentFolder is the agent's own on the host. A login gets one that ends with the run.
func (d *Draft) agentFolder() string {
	if d.agentLaunch().SignsIn() {
		return filepath.Join(d.Site.Dirs.RunDir(d.Name), "login")
	}
	return d.Site.Project.Agent(d.Agent)
}

// addedFolders grants what the agent's own --add-dir names, as --allow-write would.
func (d *Draft) addedFolders() (permits []policy.Permit) {
	for _, folder := range d.agentLaunch().AddedFolders() {
		permits = append(permits, policy.Permit{Operation: policy.OpWrite, Target: folder, Role: d.Site.Config.Role, Source: "--add-dir"})
	}
	return permits
}
