package codex

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/secrets"
	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

const (
	apiURL     = "https://api.openai.com/v1"
	chatgptURL = "https://chatgpt.com/backend-api"

	apiKey      = "OPENAI_API_KEY"
	execKey     = "CODEX_API_KEY"
	accessToken = "CODEX_ACCESS_TOKEN"
	bearerToken = "experimental_bearer_token"
)

func providerHosts() []string {
	return []string{"api.openai.com:443", "chatgpt.com:443", "auth.openai.com:443"}
}

// findModel settles where the model is.
func (c *session) findModel() (err error) {
	env := c.launch.Env
	c.provider = cmp.Or(tree.At[string](c.config, "model_provider"), "openai")
	if c.invocation.has("--oss") {
		c.provider = cmp.Or(c.invocation.value("--local-provider"), tree.At[string](c.config, "oss_provider"), "ollama")
	}
	base := tree.At[string](c.config, "model_providers", c.provider, "base_url")
	switch port := map[string]string{"ollama": "11434", "lmstudio": "1234"}[c.provider]; {
	case c.provider == "openai":
		base = cmp.Or(tree.At[string](c.config, "openai_base_url"), env.Get("OPENAI_BASE_URL"))
	case port != "":
		base = cmp.Or(base, env.Get("CODEX_OSS_BASE_URL"), "http://localhost:"+cmp.Or(env.Get("CODEX_OSS_PORT"), port)+"/v1")
	}
	if c.gateway, err = spec.ParseGateway(base, fmt.Sprintf("the base URL of Codex's provider %q", c.provider), "PADDOCK_MODEL_URL"); err != nil {
		return err
	}
	c.backend, err = spec.ParseGateway(tree.At[string](c.config, "chatgpt_base_url"), "Codex's chatgpt_base_url", "PADDOCK_CHATGPT_URL")
	return err
}

// keep lets a secret go to a gateway, or to the usual URL if there is none.
func (c *session) keep(credential spec.Credential, to spec.Gateway, usual string) {
	credential.URL, credential.Route = cmp.Or(to.URL, usual), to.Route
	c.needs.Credentials = append(c.needs.Credentials, credential)
}

func (c *session) fixed(name, secret string) spec.Credential {
	return spec.Credential{Name: name, Secret: secret, StandIn: c.launch.StandIn(name, secret)}
}

// fromEnv hands the sandbox a variable with a stand-in.
func (c *session) fromEnv(name string) spec.Credential {
	credential := c.fixed("$"+name, c.launch.Env.Get(name))
	c.standIns = c.standIns.Set(name, credential.StandIn)
	return credential
}

// keepCredentialsOutside gives each a stand-in, and opens the model's hosts.
func (c *session) keepCredentialsOutside() {
	n, env := &c.needs, c.launch.Env
	provider := tree.At[tree.Map](c.config, "model_providers", c.provider)
	account := c.findAccount()
	switch variable, token := tree.At[string](provider, "env_key"), tree.At[string](provider, bearerToken); {
	case variable != "" && env.Get(variable) != "":
		c.keep(c.fromEnv(variable), c.gateway, apiURL)
	case token != "":
		c.keep(c.fixed(providerLabel(c.provider, bearerToken), token), c.gateway, apiURL)
	case variable == "" && (c.provider == "openai" || tree.At[bool](provider, "requires_openai_auth")):
		if account(); c.gateway.URL == "" || n.Subscription != nil {
			n.Hosts = providerHosts()
		}
	}
	if c.gateway.URL != "" && (len(n.Credentials) == 0 || c.organisation.setsGateway(c.provider)) {
		n.Hosts = append(n.Hosts, c.gateway.Address)
	}
	for _, header := range slices.Sorted(maps.Keys(tree.At[tree.Map](provider, "http_headers"))) {
		if value := tree.At[string](provider, "http_headers", header); secrets.IsHeader(header, value) {
			credential := c.fixed(providerLabel(c.provider, header), value)
			credential.Header = header
			c.keep(credential, c.gateway, apiURL)
		}
	}
	for _, header := range slices.Sorted(maps.Keys(tree.At[tree.Map](provider, "env_http_headers"))) {
		variable := tree.At[string](provider, "env_http_headers", header)
		if value := env.Get(variable); secrets.IsHeader(header+" "+variable, value) {
			credential := c.fromEnv(variable)
			credential.Header = header
			c.keep(credential, c.gateway, apiURL)
		} else if value != "" {
			c.standIns = c.standIns.Set(variable, value)
		}
	}
	if provider["auth"] != nil || provider["aws"] != nil || strings.Contains(c.provider, "bedrock") {
		n.Omit(policy.Omission{What: fmt.Sprintf("the login of the provider %q", c.provider), Remedy: "grant it with env.pass, read.allow and network.allow"})
	}
}

// findAccount makes the login file for the sandbox. The result puts to use the login that Codex would choose on the host.
func (c *session) findAccount() (use func()) {
	env, mode := c.launch.Env, tree.At[string](c.login, "auth_mode")
	key, personal := tree.At[string](c.login, apiKey), tree.At[string](c.login, "personal_access_token")
	subscribes := tokens(c.login).Access != "" && mode != "apikey" && (mode != "" || key == "")
	if key == "" && personal == "" && !subscribes {
		key = cmp.Or(env.Get(execKey), env.Get(apiKey))
	}
	use = c.nameMissingLogin
	switch {
	case subscribes:
		standIns := c.standInTokens()
		c.insideLogin = tree.Map{"auth_mode": "chatgpt", "tokens": tree.Clone(standIns), "last_refresh": c.login["last_refresh"]}
		tree.At[tree.Map](c.insideLogin, "tokens")["account_id"] = tree.At[any](c.login, "tokens", "account_id")
		use = func() {
			c.needs.Subscription = &spec.Subscription{TokenURL: cmp.Or(env.Get("CODEX_REFRESH_TOKEN_URL_OVERRIDE"), tokenURL), Answer: standIns}
			c.useAccount(spec.Credential{Name: "your ChatGPT login", StandIn: tree.At[string](standIns, "access_token")})
		}
	case personal != "":
		credential := c.fixed("your Codex access token", personal)
		c.insideLogin, use = tree.Map{"personal_access_token": credential.StandIn}, func() { c.useAccessToken(credential) }
	case key != "":
		credential := c.fixed("your OpenAI key", key)
		c.insideLogin, use = tree.Map{"auth_mode": "apikey", apiKey: credential.StandIn}, func() { c.useKey(credential) }
	}
	// As on the host, only these variables outrank a login.
	switch {
	case c.invocation.Headless && env.Get(execKey) != "":
		return func() { c.useKey(c.fromEnv(execKey)) }
	case strings.HasPrefix(env.Get(accessToken), "at-"):
		return func() { c.useAccessToken(c.fromEnv(accessToken)) }
	case env.Get(accessToken) != "":
		// Any other kind holds a private key, with which Codex signs each request.
		c.needs.Omit(policy.Omission{What: "the agent identity in $" + accessToken, Variable: accessToken})
	}
	return use
}

func (c *session) useKey(key spec.Credential) {
	if c.keep(key, c.gateway, apiURL); c.gateway.URL == "" {
		c.keep(key, spec.Gateway{}, chatgptURL+"/codex/models")
	}
}

func (c *session) useAccount(token spec.Credential) {
	c.usesAccount = true
	if c.keep(token, c.backend, chatgptURL); c.gateway.URL != "" {
		c.keep(token, c.gateway, "")
	} else if c.backend.URL != "" {
		c.keep(token, spec.Gateway{}, chatgptURL)
	}
}

func (c *session) useAccessToken(token spec.Credential) {
	c.useAccount(token)
	c.keep(token, spec.Gateway{}, authURL+"/api/accounts/v1/user-auth-credential/whoami")
}

func (c *session) nameMissingLogin() {
	switch store := tree.At[string](c.config, "cli_auth_credentials_store"); {
	case c.login["agent_identity"] != nil:
		c.needs.Omit(policy.Omission{What: "the agent identity in " + loginFile, Remedy: "log in with a key or with `paddock run -- " + login.Command + "`"})
	case store == "keyring" || store == "auto":
		c.needs.Omit(policy.Omission{What: "a login in the keyring", Remedy: `set cli_auth_credentials_store = "file", and log in again`})
	case c.gateway.URL == "" && (c.invocation.command == "" || c.invocation.Headless) && !c.invocation.has("--version") && !c.invocation.has("--help"):
		c.needs.Omit(login.Missing())
	}
}

func providerLabel(provider, setting string) string {
	return fmt.Sprintf("%s of the provider %q", setting, provider)
}

// withStandIns puts stand-ins in place of the providers' secrets in one layer of config, and reports whether it had any.
func (c *session) withStandIns(config tree.Map) (had bool) {
	for name := range tree.At[tree.Map](config, "model_providers") {
		provider := tree.At[tree.Map](config, "model_providers", name)
		if token := tree.At[string](provider, bearerToken); token != "" {
			provider[bearerToken], had = c.launch.StandIn(providerLabel(name, bearerToken), token), true
		}
		headers := tree.At[tree.Map](provider, "http_headers")
		for header := range headers {
			if value := tree.At[string](headers, header); secrets.IsHeader(header, value) {
				headers[header], had = c.launch.StandIn(providerLabel(name, header), value), true
			}
		}
	}
	return had
}

// routing is the config that leads to the gateways. It is given by flags, because a route differs between concurrent sandboxes.
func (c *session) routing(o spec.Options) tree.Map {
	config := tree.Map{}
	switch base := c.gateway.Inside(o); {
	case base != "" && c.provider == "openai":
		config["openai_base_url"] = base
	case base != c.gateway.URL:
		config["model_providers"] = tree.Map{c.provider: tree.Map{"base_url": base}}
	}
	if base := c.backend.Inside(o); base != c.backend.URL {
		config["chatgpt_base_url"] = base
	}
	return config
}
