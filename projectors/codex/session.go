package codex

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

const (
	apiHost = "api.openai.com"
	// The proxy's route for the model's key is named by these, unless the
	// provider has a variable of its own for the key.
	modelKey     = "PADDOCK_MODEL_KEY"
	modelBaseURL = "PADDOCK_MODEL_URL"
)

type session struct {
	launch     spec.Launch
	invocation invocation
	shared     spec.Settings
	// config is all the layers that the user controls, merged, with their secrets.
	config tree.Map
	// instructions are the developer_instructions of -c, if any.
	instructions string
	// distrusted is set when the project's own config is left out for want of a decision.
	distrusted bool
	model      model
}

// model is where the model is, and the API key for it, if there is one.
type model struct {
	provider             string
	base, host, hostPort string
	keyEnv, key          string
	// needsLogin is set for a provider that takes OpenAI's login.
	needsLogin bool
}

func open(l spec.Launch) (spec.Session, error) {
	c := &session{launch: l, invocation: parse(l.Args), config: tree.Map{}, shared: spec.Settings{
		Copies: map[string][]byte{},
		Links:  []string{"AGENTS.md", "AGENTS.override.md", "agents", "prompts", "rules", "hooks", "hooks.json", "scripts", "themes"},
		Mixed:  map[string][]string{"skills": {".system"}, "plugins": {"data"}},
		InHome: []string{".agents/skills"},
		// Codex would load these as variables, and as config that outranks flags.
		Absent: []string{".env", "managed_config.toml"},
	}}
	if err := c.readConfig(); err != nil {
		return nil, err
	}
	return c, c.findModel()
}

func (c *session) findModel() (err error) {
	m := model{provider: cmp.Or(tree.At[string](c.config, "model_provider"), "openai"), keyEnv: modelKey}
	env := c.launch.Env
	provider := tree.At[tree.Map](c.config, "model_providers", m.provider)
	local := map[string]string{"ollama": "http://localhost:11434/v1", "lmstudio": "http://localhost:1234/v1"}
	m.base = cmp.Or(tree.At[string](provider, "base_url"), local[m.provider])
	m.needsLogin = m.provider == "openai" || tree.At[bool](provider, "requires_openai_auth")
	if m.provider == "openai" {
		m.base = cmp.Or(tree.At[string](c.config, "openai_base_url"), env.Get("OPENAI_BASE_URL"))
	}

	switch name := tree.At[string](provider, "env_key"); {
	case name != "":
		m.keyEnv, m.key = name, env.Get(name)
	case tree.At[string](provider, "experimental_bearer_token") != "":
		m.key = tree.At[string](provider, "experimental_bearer_token")
	case m.needsLogin:
		data, _ := c.launch.Read(filepath.Join(c.launch.Folder, login{}.Name()))
		auth, _ := tree.ParseJSON(data)
		m.key = login{}.key(auth)
		if (login{}).Inside(auth) == nil {
			m.key = cmp.Or(env.Get("CODEX_API_KEY"), env.Get(apiKey))
		} else if c.invocation.Headless {
			// As on the host, only this variable outranks a login, and only headless.
			m.key = cmp.Or(env.Get("CODEX_API_KEY"), m.key)
		}
	}
	if m.base != "" {
		m.host, m.hostPort, err = spec.Endpoint(m.base, fmt.Sprintf("the base URL of Codex's provider %q", m.provider))
	}
	c.model = m
	return err
}

func (c *session) Needs() spec.Needs {
	m := c.model
	needs := spec.Needs{Settings: c.shared, SignsIn: c.invocation.SignsIn, Env: c.launch.Env.Keep(func(name string) bool {
		return slices.Contains([]string{"RUST_LOG", "OPENAI_ORGANIZATION", "OPENAI_PROJECT"}, name)
	})}
	switch {
	case m.key != "":
		needs.Keys = []policy.Key{{Env: m.keyEnv, Host: cmp.Or(m.host, apiHost), BaseURLEnv: modelBaseURL}}
		needs.KeyEnv = []string{m.keyEnv + "=" + m.key, modelBaseURL + "=" + cmp.Or(m.base, "https://"+apiHost+"/v1")}
	case m.base != "":
		needs.Hosts = []string{m.hostPort}
	}
	if m.needsLogin && m.key == "" || c.invocation.SignsIn {
		needs.Hosts = append(needs.Hosts, apiHost+":443", "chatgpt.com:443", "auth.openai.com:443")
		if _, hostPort, err := spec.Endpoint(tree.At[string](c.config, "chatgpt_base_url"), ""); err == nil {
			needs.Hosts = append(needs.Hosts, hostPort)
		}
	}
	return needs
}

func (c *session) Project(plan *policy.Plan, o spec.Options) (*spec.Projection, error) {
	inv := c.invocation
	routing, err := c.routing(o.ProxyEnv.Get(modelBaseURL))
	if err != nil {
		return nil, err
	}
	inv.Overrides = slices.Concat(inv.Overrides, routing)
	for i, override := range inv.Overrides {
		if c.model.key != "" && strings.Contains(override, "experimental_bearer_token") {
			inv.Overrides[i] = strings.ReplaceAll(override, c.model.key, keptOutside)
		}
	}
	if c.launch.OnlySkills {
		inv.Overrides = append(inv.Overrides, "skills.include_instructions=false")
	}
	o.Instructions = cmp.Or(c.instructions, c.projectInstructions(), tree.At[string](c.config, "developer_instructions"))
	requirements, err := c.launch.Read(filepath.Join(c.launch.Etc, "requirements.toml"))
	if err != nil {
		return nil, err
	}
	p, err := project(plan, inv, requirements, o)
	if err != nil {
		return nil, err
	}
	if c.distrusted {
		p.Notices = append(p.Notices, "Codex leaves out this project's .codex folder and AGENTS.md until you trust the project in Codex outside the sandbox")
	}
	// Codex runs the hook through the user's shell, and zsh would first read a .zshenv that a sandbox wrote.
	p.Env = []string{"ZDOTDIR=" + o.Dir}
	return p, nil
}

// routing sends the model's traffic to the proxy's route for the key. It is
// given by flags because the route differs between concurrent sandboxes.
func (c *session) routing(route string) ([]string, error) {
	m := c.model
	switch {
	case m.key == "" && m.provider == "openai" && m.base != "":
		return []string{fmt.Sprintf("openai_base_url=%q", m.base)}, nil
	case m.key == "":
		return nil, nil
	case route == "":
		return nil, errors.New("the proxy has no route for Codex's API key")
	case m.provider == "openai":
		// The built-in provider takes no key from the environment, and cannot be redefined.
		const provider = `model_providers.paddock={name="OpenAI",base_url=%q,env_key=%q,` +
			`env_http_headers={OpenAI-Organization="OPENAI_ORGANIZATION",OpenAI-Project="OPENAI_PROJECT"}}`
		return []string{`model_provider="paddock"`, fmt.Sprintf(provider, route, m.keyEnv)}, nil
	case strings.ContainsAny(m.provider, ".="):
		// A key of -c is split at every dot, even within quotes.
		return []string{fmt.Sprintf("model_providers={%q={base_url=%q,env_key=%q}}", m.provider, route, m.keyEnv)}, nil
	}
	prefix := "model_providers." + m.provider
	return []string{fmt.Sprintf("%s.base_url=%q", prefix, route), fmt.Sprintf("%s.env_key=%q", prefix, m.keyEnv)}, nil
}
