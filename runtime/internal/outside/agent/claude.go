package agent

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors"
	"github.com/paddock-sandbox/paddock/projectors/claude"
)

const (
	anthropicHost    = "api.anthropic.com"
	anthropicKey     = "ANTHROPIC_API_KEY"
	anthropicBaseURL = "ANTHROPIC_BASE_URL"
)

var claudeTokens = []string{anthropicKey, "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"}

type claudeDriver struct {
	launch     Launch
	invocation claude.Invocation
	shared     *settings
	// user and flagged are the user's settings and those of --settings, without secrets.
	user, flagged tree
	// hostState is the host's .claude.json.
	hostState tree
	// env is what Claude would see on the host, with the variables that its settings set.
	env      environ.Env
	loggedIn bool
	// modelHost is the host:port of a custom base URL.
	modelHost string
}

func newClaude(l Launch, args []string) (*claudeDriver, error) {
	hostDir := l.configDir("CLAUDE_CONFIG_DIR", ".claude")
	c := &claudeDriver{launch: l, invocation: claude.Parse(args), shared: newSettings(l, hostDir), env: l.HostEnv}
	data, err := c.shared.load("settings.json")
	if err == nil {
		c.user, err = parseJSON(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; correct or remove it", filepath.Join(hostDir, "settings.json"), err)
	}
	c.takeEnv(c.user, true)
	if err := c.readFlagged(); err != nil {
		return nil, fmt.Errorf("claude --settings: %w", err)
	}
	if base := c.env.Get(anthropicBaseURL); base != "" {
		if _, c.modelHost, err = endpoint(base, anthropicBaseURL); err != nil {
			return nil, err
		}
	}
	c.readHostState()
	c.chooseKey()

	c.shared.copies["settings.json"] = formatJSON(c.user)
	c.shared.link("CLAUDE.md", "agents", "commands", "skills", "rules", "output-styles", "hooks", "scripts",
		"themes", "workflows", "keybindings.json", "remote-settings.json")
	c.shared.linkEach("plugins", "data")
	c.shared.linkLoose()
	// Claude prefers this to .claude.json.
	c.shared.absent = append(c.shared.absent, ".config.json")
	return c, nil
}

// takeEnv moves the variables that would bypass the proxy out of a settings file.
func (c *claudeDriver) takeEnv(settings tree, trusted bool) {
	variables := at[tree](settings, "env")
	for name, value := range variables {
		routes := name == anthropicBaseURL || slices.Contains(claudeTokens, name)
		if text, ok := value.(string); ok && routes && trusted {
			c.env = c.env.Set(name, text)
		}
		if routes || strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
			delete(variables, name)
		}
	}
	scrub(settings)
}

func (c *claudeDriver) readFlagged() (err error) {
	data, inProject := []byte(c.invocation.Settings), false
	if len(data) > 0 && !strings.HasPrefix(strings.TrimSpace(c.invocation.Settings), "{") {
		if data, inProject, err = c.launch.readNamed(c.invocation.Settings); err != nil {
			return err
		}
	}
	if c.flagged, err = parseJSON(data); err == nil {
		// A file that a sandbox could have written does not choose where the key goes.
		c.takeEnv(c.flagged, !inProject)
	}
	return err
}

// readHostState treats a broken file as Claude does: as a first start.
func (c *claudeDriver) readHostState() {
	dir := c.launch.Home
	if c.launch.HostEnv.Get("CLAUDE_CONFIG_DIR") != "" {
		dir = c.shared.hostDir
	}
	data, _ := readHost(filepath.Join(dir, claudeStateFile))
	c.hostState, _ = parseJSON(data)
	data, _ = readHost(c.login().hostFile())
	credentials, _ := parseJSON(data)
	c.loggedIn = claudeLogin{}.inside(credentials) != nil
}

// chooseKey settles on the API key that Claude would use on the host, where an
// interactive session uses the variable only once the user has approved it.
func (c *claudeDriver) chooseKey() {
	if key := c.env.Get(anthropicKey); key != "" && !c.invocation.Headless {
		answered := func(answer string) bool {
			return slices.Contains(at[[]any](c.hostState, keyAnswers, answer), any(keyLabel(key)))
		}
		if !answered("approved") && (c.loggedIn || answered("rejected")) {
			c.env = c.env.Without(anthropicKey)
		}
	}
	if key := at[string](c.hostState, "primaryApiKey"); key != "" && c.env.Get(anthropicKey) == "" && !c.loggedIn {
		c.env = c.env.Set(anthropicKey, key)
	}
}

func (c *claudeDriver) needs() Needs {
	var needs Needs
	base := c.env.Get(anthropicBaseURL)
	for _, name := range claudeTokens {
		if token := c.env.Get(name); token != "" {
			needs.Keys = append(needs.Keys, policy.Key{Env: name, Host: anthropicHost, BaseURLEnv: anthropicBaseURL})
			needs.KeyEnv = append(needs.KeyEnv, name+"="+token)
		}
	}
	needs.Env = c.launch.HostEnv.Keep(harmlessToClaude)
	switch {
	case base != "" && needs.Keys != nil:
		needs.KeyEnv = append(needs.KeyEnv, anthropicBaseURL+"="+base)
	case base != "":
		needs.Hosts = []string{c.modelHost}
		needs.Env = append(needs.Env, anthropicBaseURL+"="+base)
	}
	// An interactive start checks that it can reach both.
	if base == "" || c.loggedIn || c.invocation.SignsIn {
		needs.Hosts = append(needs.Hosts, anthropicHost+":443", "platform.claude.com:443")
	}
	return needs
}

// harmlessToClaude accepts Claude's own options, but for its secrets, the paths
// and ports of the host, and what describes a session that started paddock.
func harmlessToClaude(name string) bool {
	own := slices.ContainsFunc([]string{"ANTHROPIC_", "CLAUDE_CODE_", "CLAUDE_BASH_", "DISABLE_", "MCP_"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	own = own || slices.Contains([]string{"API_TIMEOUT_MS", "BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS", "BASH_MAX_OUTPUT_LENGTH",
		"MAX_THINKING_TOKENS", "MAX_MCP_OUTPUT_TOKENS", "USE_BUILTIN_RIPGREP", "ENABLE_TOOL_SEARCH"}, name)
	local := slices.ContainsFunc(strings.Split(name, "_"), func(word string) bool {
		return slices.Contains([]string{"URL", "PORT", "SOCKET", "DIR", "TMPDIR", "PATH", "EXECPATH", "FILE", "CERT",
			"SESSION", "ENTRYPOINT", "REMOTE", "SIMPLE", "SAFE", "PREFIX"}, word)
	})
	return own && !local && !secretName(name)
}

func (c *claudeDriver) settings() *settings { return c.shared }

func (c *claudeDriver) etcName() string { return "claude-code" }

func (c *claudeDriver) login() login {
	return login{format: claudeLogin{}, hostDir: c.shared.hostDir, agentDir: c.launch.Layout.Agent.Host, signingIn: c.invocation.SignsIn}
}

func (c *claudeDriver) project(r Request, dir folder, o projectors.Options) (*projectors.Projection, []string, error) {
	inv := c.invocation
	o.Instructions = inv.Instructions
	if inv.InstructionsFile != "" {
		data, _, err := r.readNamed(inv.InstructionsFile)
		if err != nil {
			return nil, nil, fmt.Errorf("claude --append-system-prompt-file: %w", err)
		}
		o.Instructions = string(data)
	}
	// The projected flag would override a careful default from the user's settings.
	preferred := cmp.Or(at[string](c.flagged, "permissions", "defaultMode"), at[string](c.user, "permissions", "defaultMode"))
	if inv.Mode == "" && preferred == "plan" {
		inv.Mode = preferred
	}
	p, err := claude.Project(r.Plan, inv, formatJSON(c.flagged), o)
	if err != nil {
		return nil, nil, err
	}
	if c.onlyManagedHooks() {
		if o.Managed {
			// Our file turns hooks back on; this keeps everyone else's off.
			p.Managed["managed-settings.d/zz-paddock-hooks.json"] = formatJSON(tree{"allowManagedHooksOnly": true})
		} else {
			p.Notices = append(p.Notices, "your organisation allows Claude only managed hooks, so on this host subagent roles are not applied, and command rules only to plain commands")
		}
	}
	if err := c.writeState(dir, r.ProxyEnv.Get(anthropicKey)); err != nil {
		return nil, nil, err
	}
	env := []string{"CLAUDE_CONFIG_DIR=" + r.Layout.Agent.Inside, "CLAUDE_CODE_TMPDIR=" + r.Layout.Temp.Inside}
	// The program and its plugins are read-only inside, so these would only fill the digest of denials.
	env = append(env, "DISABLE_AUTOUPDATER=1", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1")
	if o.Fenced {
		// Without it, Claude refuses bypassPermissions to root.
		env = append(env, "IS_SANDBOX=1")
	}
	return p, env, nil
}

func (c *claudeDriver) onlyManagedHooks() bool {
	dir := c.launch.etcPath(c.etcName())
	files := []string{"managed-settings.json"}
	entries, _ := os.ReadDir(filepath.Join(dir, "managed-settings.d"))
	for _, entry := range entries {
		files = append(files, filepath.Join("managed-settings.d", entry.Name()))
	}
	return slices.ContainsFunc(files, func(name string) bool {
		data, _ := readHost(filepath.Join(dir, name))
		managed, _ := parseJSON(data)
		return filepath.Ext(name) == ".json" && (at[bool](managed, "disableAllHooks") || at[bool](managed, "allowManagedHooksOnly"))
	})
}
