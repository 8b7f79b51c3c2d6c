package policy

import (
	"path"
	"slices"
)

// depth says where a tool looks for one of its files.
type depth bool

const (
	atRoot   depth = false // only at the top of the project
	anyDepth depth = true  // also in the folder that it works in, or in a nested repository
)

// listed is one pattern of the built-in list.
type listed struct {
	pattern string
	depth   depth
}

// Files that define commands which someone later runs outside the sandbox, or that instruct an agent.
// Git's own arrive in Facts.Protected, and those of the registered agents in Options.Agents.
var (
	instructionFiles = []listed{{"AGENTS.md", anyDepth}}
	protectedFiles   = []listed{
		{"paddock.toml", anyDepth},
		{".gitmodules", atRoot},

		// Agents that have no place in the registry.
		{".agents", anyDepth}, {".specdojo", atRoot}, {".cursor", anyDepth}, {".cursorrules", atRoot},
		{".github/agents", atRoot}, {".github/copilot-instructions.md", atRoot}, {".github/instructions", atRoot}, {".github/hooks", atRoot},

		// Package managers.
		{"package.json", atRoot}, {"binding.gyp", anyDepth},
		{".npmrc", anyDepth}, {".pnpmfile.*js", anyDepth}, {"pnpm-workspace.yaml", anyDepth}, {"bunfig.toml", anyDepth},
		{".yarnrc", anyDepth}, {".yarnrc.yml", anyDepth}, {".yarn/releases", anyDepth}, {".yarn/plugins", anyDepth},
		{".cargo/config", anyDepth}, {".cargo/config.toml", anyDepth}, {"uv.toml", anyDepth},

		// Version managers and shell environments. A file that can only name a version, such as .nvmrc, runs nothing.
		{".envrc", anyDepth}, {".tool-versions", anyDepth}, {"rust-toolchain.toml", anyDepth}, {"rust-toolchain", anyDepth},
		{"mise.toml", anyDepth}, {"mise.*.toml", anyDepth}, {".mise*", anyDepth}, {".config/mise*", anyDepth}, {"mise-tasks", anyDepth},
		{"mise/config*.toml", anyDepth}, {"mise/conf.d", anyDepth}, {"mise/tasks", anyDepth},

		// Hook runners.
		{"lefthook.y*ml", anyDepth}, {"lefthook.toml", anyDepth}, {"lefthook.json*", anyDepth},
		{"lefthook-local.*", anyDepth}, {".lefthook*", anyDepth}, {".config/lefthook*", anyDepth},
		{".husky", anyDepth}, {".huskyrc*", anyDepth}, {".pre-commit-config.y*ml", anyDepth}, {"prek.toml", anyDepth},
		{".lintstagedrc*", anyDepth}, {"lint-staged.config.*", anyDepth}, {".simple-git-hooks.*", anyDepth}, {".overcommit.yml", anyDepth},
		{"commitlint.config.*", atRoot}, {".commitlintrc*", atRoot},

		// Editors and dev containers.
		{".vscode/tasks.json", atRoot}, {".vscode/settings.json", atRoot}, {".vscode/mcp.json", atRoot},
		{".devcontainer", atRoot}, {".devcontainer.json", atRoot},

		// CI.
		{".github/workflows", atRoot}, {".github/actions", atRoot}, {".gitlab-ci.y*ml", atRoot}, {".gitlab/ci", atRoot},
		{".circleci", atRoot}, {".buildkite", atRoot}, {"azure-pipelines.y*ml", atRoot}, {".azure-pipelines", atRoot},
		{"Jenkinsfile", atRoot}, {".jenkins", atRoot},
	}
)

// Protected is a path that no sandbox may change, whether or not it exists.
type Protected struct {
	Path   string `json:"path"` // absolute and literal; covers what is below it
	Reason string `json:"reason"`
}

// builtIn is the built-in list as it stands for the policy's role. Agents read their files at any depth.
func (p *Policy) builtIn() []listed {
	entries := append(make([]listed, 0, 2*len(protectedFiles)), protectedFiles...)
	agents := p.Agents.Config
	if !p.orchestrates() {
		entries = append(entries, instructionFiles...)
		agents = append(agents[:len(agents):len(agents)], p.Agents.Instructions...)
	}
	for _, name := range agents {
		entries = append(entries, listed{name, anyDepth})
	}
	return entries
}

// ProtectedRules returns the protected list from the project's root, as it stands for the policy's role:
// the built-in patterns, then the policy's own. Plan.Check has the last word, since it also knows
// ProtectedBelow, the host's protected paths, Unprotect and the exemption of the agents' checkouts.
func (p *Policy) ProtectedRules() []Rule {
	entries := p.builtIn()
	rules := make([]Rule, 0, len(entries))
	for _, e := range entries {
		rules = append(rules, Rule{Class: Protect, Action: Deny, Pattern: e.pattern})
	}
	for _, r := range p.Rules {
		if r.Class == Protect {
			rules = append(rules, r)
		}
	}
	return rules
}

// ProtectedBelow returns the built-in patterns that also hold in every folder below the root,
// except in those of dependencies.
func (p *Policy) ProtectedBelow() (patterns []string) {
	for _, e := range p.builtIn() {
		if e.depth == anyDepth {
			patterns = append(patterns, e.pattern)
		}
	}
	return patterns
}

func (p *Policy) orchestrates() bool { return p.Role != "" && p.Role == p.Orchestrator }

// Entrusts reports whether the person lets this run write a path that the list protects from others:
// by Unprotect, or as the orchestrator.
func (p *Plan) Entrusts(absPath string) bool {
	if p.match().find(absPath, false).lifted {
		return true
	}
	name := path.Base(absPath)
	isName := func(e listed) bool { return e.pattern == name }
	return p.orchestrates() && (slices.ContainsFunc(instructionFiles, isName) || slices.Contains(p.Agents.Instructions, name))
}
