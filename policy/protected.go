package policy

// Files that define commands which someone later runs outside the sandbox, or that instruct the
// agent. Git's own arrive in Facts.Protected, and those of one agent in Options.Agents.
var (
	instructionFiles = []string{"AGENTS.md"}
	protectedNames   = []string{
		"**/paddock.toml",
		".gitmodules",
		".agents", ".specdojo",
		"package.json", "lefthook.y*ml", ".lefthook.y*ml", ".husky", ".pre-commit-config.yaml",
		"commitlint.config.*", ".commitlintrc*", ".envrc", ".vscode/tasks.json", ".vscode/settings.json",
		".devcontainer",
		".github/workflows", ".github/actions", ".github/agents", ".gitlab-ci.y*ml", ".gitlab/ci",
		".circleci", ".buildkite", "azure-pipelines.y*ml", ".azure-pipelines", "Jenkinsfile", ".jenkins",
	}
)

// Protected is a path that no sandbox may change, whether or not it exists.
type Protected struct {
	Path   string `json:"path"` // absolute and literal; covers what is below it
	Reason string `json:"reason"`
}

// ProtectedRules returns the protected list as it stands for the policy's role: the built-in
// patterns, then the policy's own. Plan.Check has the last word, since it also knows the host's
// protected paths, Unprotect and the exemption of the agents' checkouts.
func (p *Policy) ProtectedRules() []Rule {
	rules := make([]Rule, 0, len(protectedNames)+len(instructionFiles))
	builtIn := func(names []string) {
		for _, name := range names {
			rules = append(rules, Rule{Class: Protect, Action: Deny, Pattern: name})
		}
	}
	builtIn(protectedNames)
	builtIn(p.Agents.Config)
	if !p.orchestrates() {
		builtIn(instructionFiles)
		builtIn(p.Agents.Instructions)
	}
	for _, r := range p.Rules {
		if r.Class == Protect {
			rules = append(rules, r)
		}
	}
	return rules
}

func (p *Policy) orchestrates() bool { return p.Role != "" && p.Role == p.Orchestrator }
