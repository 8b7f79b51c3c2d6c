package claude

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/secrets"
	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

const (
	apiHost = "api.anthropic.com"
	apiURL  = "https://" + apiHost

	apiKey        = "ANTHROPIC_API_KEY"
	baseURL       = "ANTHROPIC_BASE_URL"
	customHeaders = "ANTHROPIC_CUSTOM_HEADERS"
)

var tokenVariables = []string{apiKey, "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"}

// routesModel reports whether a variable says where the model is, or how to log in there.
func routesModel(name string) bool {
	return name == baseURL || name == customHeaders || slices.Contains(tokenVariables, name)
}

// chooseKey settles on the API key that Claude would use on the host, where an
// interactive session uses the variable only once the user has approved it.
func (c *session) chooseKey() {
	subscribes := tokens(c.login).Access != ""
	if key := c.env.Get(apiKey); key != "" && !c.invocation.Headless {
		answered := func(answer string) bool {
			return slices.Contains(tree.Strings(c.hostState, keyAnswers, answer), keyLabel(key))
		}
		if !answered("approved") && (subscribes || answered("rejected")) {
			c.env = c.env.Without(apiKey)
		}
	}
	if key := tree.At[string](c.hostState, "primaryApiKey"); key != "" && c.env.Get(apiKey) == "" && !subscribes {
		c.env = c.env.Set(apiKey, key)
	}
}

// keepCredentialsOutside gives each a stand-in, and opens the model's hosts.
func (c *session) keepCredentialsOutside() {
	n := &c.needs
	keep := func(name, secret, standIn, header string) string {
		n.Credentials = append(n.Credentials, spec.Credential{
			Name: name, URL: cmp.Or(c.gateway.URL, apiURL), Route: c.gateway.Route, Secret: secret, StandIn: standIn, Header: header,
		})
		return standIn
	}
	for _, name := range tokenVariables {
		if token := c.env.Get(name); token != "" {
			c.standIns = c.standIns.Set(name, keep("$"+name, token, c.launch.StandIn(name, token), ""))
		}
	}
	subscribes := tokens(c.login).Access != ""
	if subscribes {
		n.Subscription = c.subscription()
		standIn := keep("your Claude login", "", tokens(c.standInLogin()).Access, "")
		if c.gateway.URL != "" {
			n.Credentials = append(n.Credentials, spec.Credential{Name: "your Claude login", URL: apiURL, StandIn: standIn})
		}
	}
	keyed := len(n.Credentials) > 0
	var headers []string
	for line := range strings.Lines(c.env.Get(customHeaders)) {
		name, value, _ := strings.Cut(line, ":")
		if name, value = strings.TrimSpace(name), strings.TrimSpace(value); secrets.IsHeader(name, value) {
			value = keep("the header "+name, value, c.launch.StandIn(name, value), name)
		}
		if name != "" {
			headers = append(headers, name+": "+value)
		}
	}
	if headers != nil {
		c.standIns = c.standIns.Set(customHeaders, strings.Join(headers, "\n"))
	}

	if c.gateway.URL != "" && (!keyed || c.organisation.setsGateway()) {
		n.Hosts = append(n.Hosts, c.gateway.Address)
	}
	// An interactive start checks that it can reach both.
	if c.gateway.URL == "" || subscribes {
		n.Hosts = append(n.Hosts, providerHosts()...)
	}
}

func providerHosts() []string { return []string{apiHost + ":443", "platform.claude.com:443"} }

// nameOtherLogins says which ways of logging in do not reach the sandbox.
func (c *session) nameOtherLogins() {
	n := &c.needs
	variables := []string{"CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY", "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE"}
	for _, cloud := range []struct{ flag, name, variables string }{
		{"CLAUDE_CODE_USE_BEDROCK", "Bedrock", "AWS_PROFILE AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_BEARER_TOKEN_BEDROCK ANTHROPIC_BEDROCK_BASE_URL"},
		{"CLAUDE_CODE_USE_VERTEX", "Vertex", "GOOGLE_APPLICATION_CREDENTIALS ANTHROPIC_VERTEX_BASE_URL"},
		{"CLAUDE_CODE_USE_FOUNDRY", "Foundry", "ANTHROPIC_FOUNDRY_API_KEY ANTHROPIC_FOUNDRY_AUTH_TOKEN ANTHROPIC_FOUNDRY_BASE_URL"},
	} {
		if value := c.env.Get(cloud.flag); value != "" && value != "0" && value != "false" {
			variables = append(variables, strings.Fields(cloud.variables)...)
			n.Omit(policy.Omission{What: "the login and hosts of " + cloud.name + " ($" + cloud.flag + ")", Remedy: "grant them with env.pass, read.allow and network.allow"})
		}
	}
	for _, name := range variables {
		if c.launch.Env.Get(name) != "" {
			n.Omit(policy.Omission{What: "$" + name, Variable: name})
		}
	}
	if len(n.Credentials) > 0 {
		return
	}
	profiles := cmp.Or(c.env.Get("ANTHROPIC_CONFIG_DIR"), path.Join(cmp.Or(c.env.Get("XDG_CONFIG_HOME"), c.launch.Home+"/.config"), "anthropic"))
	if c.launch.Exists(profiles) {
		n.Omit(policy.Omission{What: "the login in " + profiles, Remedy: "export " + apiKey + ", or use `paddock run -- " + login.Command + "`"})
	}
	if tree.At[string](c.user, "apiKeyHelper") != "" {
		n.Omit(policy.Omission{What: "what apiKeyHelper reads on the host", Remedy: "export its key as " + apiKey + ", which then stays outside"})
	}
	if len(n.Omissions) == 0 && c.gateway.URL == "" && !c.invocation.subcommand && !c.invocation.has("--version", "-v", "--help", "-h") {
		n.Omit(login.Missing())
	}
}

// harmlessVariable accepts Claude's own options, but for its secrets, the paths
// and ports of the host, and what describes a session that started paddock.
func harmlessVariable(name string) bool {
	own := slices.ContainsFunc([]string{"ANTHROPIC_", "CLAUDE_CODE_", "CLAUDE_BASH_", "DISABLE_", "MCP_", "VERTEX_REGION_"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	own = own || slices.Contains([]string{"API_TIMEOUT_MS", "BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS", "BASH_MAX_OUTPUT_LENGTH",
		"MAX_THINKING_TOKENS", "MAX_MCP_OUTPUT_TOKENS", "USE_BUILTIN_RIPGREP", "ENABLE_TOOL_SEARCH", "AWS_REGION", "CLOUD_ML_REGION"}, name)
	local := slices.ContainsFunc(strings.Split(name, "_"), func(word string) bool {
		return slices.Contains([]string{"URL", "PORT", "SOCKET", "DIR", "TMPDIR", "PATH", "EXECPATH", "FILE", "CERT",
			"SESSION", "ENTRYPOINT", "REMOTE", "SIMPLE", "SAFE", "PREFIX"}, word)
	})
	return own && !local && !secrets.IsName(name)
}
