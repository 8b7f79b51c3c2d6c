package codex

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/internal/servers"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// session is one launch of Codex, with what it would have found on the host.
type session struct {
	launch     spec.Launch
	invocation invocation
	needs      spec.Needs
	// config is all the layers but the project's, merged, with their secrets. project is the project's own.
	config, project tree.Map
	organisation    organisation
	// instructions are the developer_instructions of -c, if any.
	instructions string

	provider string
	// gateway is the model's base URL, and backend that of the ChatGPT account, where the person chose them.
	gateway, backend spec.Gateway
	// login is the host's loginFile, and insideLogin the sandbox's.
	login, insideLogin tree.Map
	standIns           environ.Env
	usesAccount        bool
}

func open(l spec.Launch) (_ spec.Session, err error) {
	c := &session{launch: l, invocation: parse(l.Args), config: tree.Map{}, project: tree.Map{}}
	if c.invocation.SignsIn {
		return spec.SignIn{
			Args:  append([]string{"--no-daemon"}, slices.DeleteFunc(slices.Clone(l.Args), func(arg string) bool { return arg == "--no-daemon" })...),
			Hosts: providerHosts(), Files: []spec.SignInFile{{Name: loginFile, Host: path.Join(l.Folder, loginFile)}},
		}, nil
	}
	c.needs = spec.Needs{
		Env: l.Env.Keep(func(name string) bool {
			return slices.Contains([]string{"RUST_LOG", "OPENAI_ORGANIZATION", "OPENAI_PROJECT", "CODEX_OSS_BASE_URL", "CODEX_OSS_PORT"}, name)
		}),
		Resumes: c.invocation.Resumes, Notes: []string{"memories/MEMORY.md", "memories/memory_summary.md"}, Interactive: !c.invocation.Headless,
		Chatter: []string{"chatgpt.com", "github.com", "raw.githubusercontent.com", "oaistatic.com"},
		Settings: spec.Settings{
			Copies: map[string][]byte{},
			Links:  []string{"AGENTS.md", "AGENTS.override.md", "agents", "prompts", "hooks", "hooks.json", "scripts", "themes"},
			Mixed:  map[string][]string{"skills": {".system"}, "plugins": {"data"}, "rules": nil},
			InHome: []string{".agents/skills", ".agents/plugins"},
			// Codex would load these as variables, and as config that outranks flags.
			Absent: []string{".env", managedFile},
		},
	}
	if c.organisation, err = readOrganisation(l); err != nil {
		return nil, err
	}
	if err := c.readConfig(); err != nil {
		return nil, err
	}
	if err := c.findModel(); err != nil {
		return nil, err
	}
	data, _ := l.Read(path.Join(l.Folder, loginFile))
	c.login, _ = tree.ParseJSON(data)
	c.keepCredentialsOutside()
	c.findExtensions()
	c.findSavedFiles()
	return c, nil
}

func (c *session) Needs() spec.Needs { return c.needs }

// findExtensions notes what the MCP servers, hooks and plugins need from elsewhere on the host.
func (c *session) findExtensions() {
	n := &c.needs
	own := tree.At[tree.Map](c.config, "mcp_servers")
	servers.Add(n, own, true)
	servers.Add(n, tree.At[tree.Map](c.project, "mcp_servers"), false)
	n.Servers = slices.Sorted(maps.Keys(own))

	data, _ := c.launch.Read(path.Join(c.launch.Folder, "hooks.json"))
	hooks, _ := tree.ParseJSON(data)
	servers.AddHooks(n, []any{hooks, c.config["hooks"]})
	if words := tree.Strings(c.config, "notify"); words != nil {
		n.Programs = append(n.Programs, spec.Program{Words: words, Own: true})
	}
	for _, name := range slices.Sorted(maps.Keys(tree.At[tree.Map](c.config, "marketplaces"))) {
		if dir := tree.At[string](c.config, "marketplaces", name, "source"); path.IsAbs(dir) {
			n.Settings.Packages = append(n.Settings.Packages, dir)
		}
	}
	for _, dir := range tree.Strings(c.config, "sandbox_workspace_write", "writable_roots") {
		n.Omit(policy.Omission{What: dir + ", one of your writable_roots", Path: c.launch.Real(c.launch.Absolute(dir))})
	}
	if c.launch.Exists(path.Join(c.launch.Folder, ".env")) {
		n.Omit(policy.Omission{What: "the variables in " + path.Join(c.launch.Folder, ".env"), Remedy: "export them for paddock, and name in env.pass those that are no key of the model"})
	}
	if c.launch.Exists(path.Join(c.launch.Folder, ".credentials.json")) {
		n.Omit(policy.Omission{What: "your logins to MCP servers", Remedy: "give a server a token by bearer_token_env_var, and name that in `keys`"})
	}
}

func (c *session) Project(plan *policy.Plan, o spec.Options) (*spec.Projection, error) {
	inv := c.invocation
	inv.Overrides = slices.Clone(inv.Overrides)
	for _, credential := range c.needs.Credentials {
		for i, override := range inv.Overrides {
			if credential.Secret != "" && strings.HasPrefix(override, "model_providers") {
				inv.Overrides[i] = strings.ReplaceAll(override, credential.Secret, credential.StandIn)
			}
		}
	}
	own := c.routing(o)
	tree.Overlay(own, c.prompts(plan))
	if c.launch.OnlySkills {
		own["skills"] = tree.Map{"include_instructions": false}
	}
	if !c.usesAccount && c.config["plugins"] == nil && c.project["plugins"] == nil && !plan.CheckNet("github.com", 443).Permits() {
		// With no plugin installed, the feature would only try to fetch its catalogue.
		own["features"] = tree.Map{"plugins": false}
	}
	inv.Overrides = append(inv.Overrides, overrides("", own)...)
	inv.webSearch = cmp.Or(inv.webSearch, tree.At[string](c.config, "web_search"))
	o.Instructions = cmp.Or(c.instructions, tree.At[string](c.project, "developer_instructions"), tree.At[string](c.config, "developer_instructions"))

	managed, err := c.localOrganisation(o)
	if err != nil {
		return nil, err
	}
	bounds := limits{dir: c.launch.Etc, requirements: c.organisation[requirementsFile], managed: c.organisation[managedFile]}
	if managed[requirementsFile] != nil {
		bounds.requirements, _ = parseTOML("", managed[requirementsFile])
	}
	p, err := project(plan, inv, bounds, o)
	if err != nil {
		return nil, err
	}
	if o.Managed {
		maps.Copy(managed, p.Managed)
		p.Managed = managed
	}
	p.State = map[string][]byte{loginFile: nil}
	if c.insideLogin != nil {
		p.State[loginFile] = tree.FormatJSON(c.insideLogin)
	}
	// Codex runs the hook through the user's shell, and zsh would first read a .zshenv that a sandbox wrote.
	p.Env = c.standIns.Set("ZDOTDIR", o.Dir)
	return p, nil
}

// prompts is the config that makes Codex ask before any tool of a server that an ask rule names. A hook cannot.
func (c *session) prompts(plan *policy.Plan) tree.Map {
	config := tree.Map{}
	for _, server := range c.needs.Servers {
		if !plan.AsksAboutServer(server) {
			continue
		}
		tools := tree.Map{}
		for _, layer := range []tree.Map{c.config, c.project} {
			for tool := range tree.At[tree.Map](layer, "mcp_servers", server, "tools") {
				tools[tool] = tree.Map{"approval_mode": "prompt"}
			}
		}
		tree.Overlay(config, tree.Map{"mcp_servers": tree.Map{server: tree.Map{"default_tools_approval_mode": "prompt", "tools": tools}}})
	}
	return config
}
