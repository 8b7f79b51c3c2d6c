package claude

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/internal/secrets"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

const (
	apiHost = "api.anthropic.com"
	apiKey  = "ANTHROPIC_API_KEY"
	baseURL = "ANTHROPIC_BASE_URL"
)

var tokenVariables = []string{apiKey, "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"}

type session struct {
	launch     spec.Launch
	invocation invocation
	// user and flagged are the user's settings and those of --settings, without secrets.
	user, flagged tree.Map
	// hostState is the host's .claude.json.
	hostState tree.Map
	// env is what Claude would see on the host, with the variables that its settings set.
	env      environ.Env
	loggedIn bool
	// modelHost is the host:port of a custom base URL.
	modelHost string
}

func open(l spec.Launch) (spec.Session, error) {
	c := &session{launch: l, invocation: parse(l.Args), env: l.Env}
	file := filepath.Join(l.Folder, settingsFile)
	data, err := l.Read(file)
	if err == nil {
		c.user, err = tree.ParseJSON(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; correct or remove it", file, err)
	}
	c.takeEnv(c.user, true)
	if err := c.readFlagged(); err != nil {
		return nil, fmt.Errorf("claude --settings: %w", err)
	}
	if base := c.env.Get(baseURL); base != "" {
		if _, c.modelHost, err = spec.Endpoint(base, baseURL); err != nil {
			return nil, err
		}
	}
	c.readHostState()
	c.chooseKey()
	return c, nil
}

// takeEnv moves the variables that would bypass the proxy out of a settings file.
func (c *session) takeEnv(settings tree.Map, trusted bool) {
	variables := tree.At[tree.Map](settings, "env")
	for name, value := range variables {
		routes := name == baseURL || slices.Contains(tokenVariables, name)
		if text, ok := value.(string); ok && routes && trusted {
			c.env = c.env.Set(name, text)
		}
		if routes || strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
			delete(variables, name)
		}
	}
	secrets.Scrub(settings)
}

func (c *session) readFlagged() (err error) {
	data, inProject := []byte(c.invocation.Settings), false
	if len(data) > 0 && !strings.HasPrefix(strings.TrimSpace(c.invocation.Settings), "{") {
		if data, inProject, err = c.launch.ReadNamed(c.invocation.Settings); err != nil {
			return err
		}
	}
	if c.flagged, err = tree.ParseJSON(data); err == nil {
		// A file that a sandbox could have written does not choose where the key goes.
		c.takeEnv(c.flagged, !inProject)
	}
	return err
}

// readHostState treats a broken file as Claude does: as a first start.
func (c *session) readHostState() {
	dir := c.launch.Home
	if c.launch.Env.Get("CLAUDE_CONFIG_DIR") != "" {
		dir = c.launch.Folder
	}
	data, _ := c.launch.Read(filepath.Join(dir, stateFile))
	c.hostState, _ = tree.ParseJSON(data)
	data, _ = c.launch.Read(filepath.Join(c.launch.Folder, login{}.Name()))
	credentials, _ := tree.ParseJSON(data)
	c.loggedIn = login{}.Inside(credentials) != nil
}

// chooseKey settles on the API key that Claude would use on the host, where an
// interactive session uses the variable only once the user has approved it.
func (c *session) chooseKey() {
	if key := c.env.Get(apiKey); key != "" && !c.invocation.Headless {
		answered := func(answer string) bool {
			return slices.Contains(tree.At[[]any](c.hostState, keyAnswers, answer), any(keyLabel(key)))
		}
		if !answered("approved") && (c.loggedIn || answered("rejected")) {
			c.env = c.env.Without(apiKey)
		}
	}
	if key := tree.At[string](c.hostState, "primaryApiKey"); key != "" && c.env.Get(apiKey) == "" && !c.loggedIn {
		c.env = c.env.Set(apiKey, key)
	}
}

func (c *session) Needs() spec.Needs {
	needs := spec.Needs{SignsIn: c.invocation.SignsIn, Settings: spec.Settings{
		Copies: map[string][]byte{settingsFile: tree.FormatJSON(c.user)},
		Links: []string{"CLAUDE.md", "agents", "commands", "skills", "rules", "output-styles", "hooks", "scripts",
			"themes", "workflows", "keybindings.json", "remote-settings.json"},
		Mixed: map[string][]string{"plugins": {"data"}},
		// Claude prefers this to .claude.json.
		Absent: []string{".config.json"},
	}}
	base := c.env.Get(baseURL)
	for _, name := range tokenVariables {
		if token := c.env.Get(name); token != "" {
			needs.Keys = append(needs.Keys, policy.Key{Env: name, Host: apiHost, BaseURLEnv: baseURL})
			needs.KeyEnv = append(needs.KeyEnv, name+"="+token)
		}
	}
	needs.Env = c.launch.Env.Keep(harmlessVariable)
	switch {
	case base != "" && needs.Keys != nil:
		needs.KeyEnv = append(needs.KeyEnv, baseURL+"="+base)
	case base != "":
		needs.Hosts = []string{c.modelHost}
		needs.Env = append(needs.Env, baseURL+"="+base)
	}
	// An interactive start checks that it can reach both.
	if base == "" || c.loggedIn || c.invocation.SignsIn {
		needs.Hosts = append(needs.Hosts, apiHost+":443", "platform.claude.com:443")
	}
	return needs
}

// harmlessVariable accepts Claude's own options, but for its secrets, the paths
// and ports of the host, and what describes a session that started paddock.
func harmlessVariable(name string) bool {
	own := slices.ContainsFunc([]string{"ANTHROPIC_", "CLAUDE_CODE_", "CLAUDE_BASH_", "DISABLE_", "MCP_"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	own = own || slices.Contains([]string{"API_TIMEOUT_MS", "BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS", "BASH_MAX_OUTPUT_LENGTH",
		"MAX_THINKING_TOKENS", "MAX_MCP_OUTPUT_TOKENS", "USE_BUILTIN_RIPGREP", "ENABLE_TOOL_SEARCH"}, name)
	local := slices.ContainsFunc(strings.Split(name, "_"), func(word string) bool {
		return slices.Contains([]string{"URL", "PORT", "SOCKET", "DIR", "TMPDIR", "PATH", "EXECPATH", "FILE", "CERT",
			"SESSION", "ENTRYPOINT", "REMOTE", "SIMPLE", "SAFE", "PREFIX"}, word)
	})
	return own && !local && !secrets.IsName(name)
}

func (c *session) Project(plan *policy.Plan, o spec.Options) (*spec.Projection, error) {
	inv := c.invocation
	o.Instructions = inv.Instructions
	if inv.InstructionsFile != "" {
		data, _, err := c.launch.ReadNamed(inv.InstructionsFile)
		if err != nil {
			return nil, fmt.Errorf("claude --append-system-prompt-file: %w", err)
		}
		o.Instructions = string(data)
	}
	if c.launch.OnlySkills {
		tree.Merge(c.flagged, tree.Map{"permissions": tree.Map{"deny": []any{"Skill"}}})
	}
	// The projected flag would override a careful default from the user's settings.
	preferred := cmp.Or(tree.At[string](c.flagged, "permissions", "defaultMode"), tree.At[string](c.user, "permissions", "defaultMode"))
	if inv.Mode == "" && preferred == "plan" {
		inv.Mode = preferred
	}
	p, err := project(plan, inv, tree.FormatJSON(c.flagged), o)
	if err != nil {
		return nil, err
	}
	if c.onlyManagedHooks() {
		if o.Managed {
			// Our file turns hooks back on; this keeps everyone else's off.
			p.Managed["managed-settings.d/zz-paddock-hooks.json"] = tree.FormatJSON(tree.Map{"allowManagedHooksOnly": true})
		} else {
			p.Notices = append(p.Notices, "your organisation allows Claude only managed hooks, so on this host subagent roles are not applied, and command rules only to plain commands")
		}
	}
	p.State = map[string][]byte{stateFile: c.state(o.ProxyEnv.Get(apiKey))}
	p.Env = []string{"CLAUDE_CODE_TMPDIR=" + c.launch.Temp}
	// The program and its plugins are read-only inside, so these would only fill the digest of denials.
	p.Env = append(p.Env, "DISABLE_AUTOUPDATER=1", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1")
	if o.Fenced {
		// Without it, Claude refuses bypassPermissions to root.
		p.Env = append(p.Env, "IS_SANDBOX=1")
	}
	return p, nil
}

func (c *session) onlyManagedHooks() bool {
	dir := c.launch.Etc
	files := []string{"managed-settings.json"}
	for _, name := range c.launch.List(filepath.Join(dir, "managed-settings.d")) {
		files = append(files, filepath.Join("managed-settings.d", name))
	}
	return slices.ContainsFunc(files, func(name string) bool {
		data, _ := c.launch.Read(filepath.Join(dir, name))
		managed, _ := tree.ParseJSON(data)
		return filepath.Ext(name) == ".json" && (tree.At[bool](managed, "disableAllHooks") || tree.At[bool](managed, "allowManagedHooksOnly"))
	})
}
