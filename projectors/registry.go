// Package projectors is the registry of agents. Each has a folder beside this file that holds all
// that paddock knows of it. To add one, fill in a spec.Agent there and name it in All.
package projectors

import (
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/claude"
	"github.com/paddock-sandbox/paddock/projectors/codex"
	"github.com/paddock-sandbox/paddock/projectors/gemini"
	"github.com/paddock-sandbox/paddock/projectors/internal/argv"
	"github.com/paddock-sandbox/paddock/projectors/opencode"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// All returns every agent.
func All() []*spec.Agent {
	return []*spec.Agent{
		claude.Agent,
		codex.Agent,
		gemini.Agent,
		opencode.Agent,
	}
}

// Find returns the agent of a name, or nil.
func Find(name string) *spec.Agent {
	for _, agent := range All() {
		if agent.Name == name && agent.Open != nil {
			return agent
		}
	}
	return nil
}

// ByProgram returns the agent that a program starts, or nil. The word may be a path, or an npm package with a version.
func ByProgram(word string) *spec.Agent {
	name, _, _ := strings.Cut(path.Base(word), "@")
	for _, agent := range All() {
		if slices.Contains(agent.Aliases, name) {
			return agent
		}
	}
	return Find(name)
}

// Names lists the agents that paddock can start.
func Names() []string { return names(func(agent *spec.Agent) bool { return agent.Open != nil }) }

// Projected lists the agents that get a projection, and so have a hook, turns and an export.
func Projected() []string { return names(func(agent *spec.Agent) bool { return agent.Hook != nil }) }

func names(wanted func(*spec.Agent) bool) (list []string) {
	for _, agent := range All() {
		if wanted(agent) {
			list = append(list, agent.Name)
		}
	}
	return list
}

// Files returns what a policy must know of every agent.
func Files() (all policy.AgentFiles) {
	for _, agent := range All() {
		all.Config = append(all.Config, agent.Files.Config...)
		all.Instructions = append(all.Instructions, agent.Files.Instructions...)
		all.Checkouts = append(all.Checkouts, agent.Files.Checkouts...)
		all.Settings = append(all.Settings, agent.Files.Settings...)
	}
	return all
}

// ServerFiles returns the files, below a project, in which it can list MCP servers for an agent or an editor.
func ServerFiles() []string {
	files := []string{".vscode/mcp.json", ".cursor/mcp.json"}
	for _, agent := range All() {
		files = append(files, agent.ServerFiles...)
	}
	return files
}

// HomeFolders returns where the agents keep their state, and their login files, relative to HOME.
func HomeFolders() (folders, logins []string) {
	for _, agent := range All() {
		folders = append(folders, agent.Folder)
		if agent.Login != nil {
			logins = append(logins, path.Join(agent.Folder, agent.Login.File))
		}
	}
	return folders, logins
}

// KeyVariables returns the variables that usually hold an agent's API key.
func KeyVariables() (variables []string) {
	for _, agent := range All() {
		variables = append(variables, agent.KeyVariables...)
	}
	return variables
}

// IsProviderHost reports whether a host belongs to the provider of some agent.
func IsProviderHost(host string) bool {
	return slices.ContainsFunc(All(), func(agent *spec.Agent) bool {
		return slices.ContainsFunc(agent.Domains, func(domain string) bool { return host == domain || strings.HasSuffix(host, "."+domain) })
	})
}

// HookCommand is the shell command that runs `paddock hook` with args. The
// agents let a call through on any status but 2, so every failure is made a 2.
func HookCommand(paddock string, args ...string) string {
	words := slices.Concat([]string{paddock, "hook"}, args)
	for i, word := range words {
		words[i] = argv.ShellWord(word)
	}
	return strings.Join(words, " ") + " || exit 2"
}
