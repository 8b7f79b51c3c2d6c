// Package opencode holds what paddock knows of OpenCode.
package opencode

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/internal/plain"
	"github.com/paddock-sandbox/paddock/projectors/internal/servers"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// Agent is OpenCode.
var Agent = &spec.Agent{
	Name: "opencode", Aliases: []string{"opencode.exe", "opencode-ai"}, Tested: "1.19.5",
	Folder: ".config/opencode", ParentVariable: "XDG_CONFIG_HOME",
	Files:        policy.AgentFiles{Config: []string{".opencode", "opencode.json", "opencode.jsonc"}},
	ServerFiles:  []string{"opencode.json", "opencode.jsonc"},
	Domains:      []string{"opencode.ai"},
	KeyVariables: []string{"OPENCODE_API_KEY"},
	Open:         open,
}

// provider is one that OpenCode knows with no settings.
type provider struct {
	url, baseVariable string
	keyVariables      []string
}

func providers() map[string]provider {
	return map[string]provider{
		"anthropic":  {"https://api.anthropic.com", "ANTHROPIC_BASE_URL", []string{"ANTHROPIC_API_KEY"}},
		"deepseek":   {"https://api.deepseek.com", "", []string{"DEEPSEEK_API_KEY"}},
		"google":     {"https://generativelanguage.googleapis.com", "", []string{"GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"}},
		"groq":       {"https://api.groq.com", "", []string{"GROQ_API_KEY"}},
		"mistral":    {"https://api.mistral.ai", "", []string{"MISTRAL_API_KEY"}},
		"openai":     {"https://api.openai.com", "OPENAI_BASE_URL", []string{"OPENAI_API_KEY"}},
		"opencode":   {"https://opencode.ai", "", []string{"OPENCODE_API_KEY"}},
		"openrouter": {"https://openrouter.ai", "", []string{"OPENROUTER_API_KEY"}},
		"xai":        {"https://api.x.ai", "", []string{"XAI_API_KEY"}},
	}
}

func open(l spec.Launch) (spec.Session, error) {
	s := plain.New(l, "opencode", spec.Needs{
		Env: l.Env.Keep(func(name string) bool {
			return strings.HasPrefix(name, "OPENCODE_DISABLE_") || strings.HasPrefix(name, "OPENCODE_EXPERIMENTAL") || name == "OPENCODE_PERMISSION"
		}),
		Chatter: []string{"models.opencode.ai"},
		Settings: spec.Settings{
			Links:  []string{"AGENTS.md", "agent", "agents", "command", "commands", "plugin", "plugins", "skill", "skills", "themes", "tool", "tools", "tui.json"},
			InHome: []string{".agents/skills"},
		},
	})
	s.Setenv("OPENCODE_DISABLE_AUTOUPDATE", "1")
	for _, name := range []string{"config.json", "opencode.json", "opencode.jsonc"} {
		if err := s.CopySettings(name, localise, "$schema", "model", "theme"); err != nil {
			return nil, err
		}
	}
	if s.Config["plugin"] == nil {
		// It asks the package registry for the library that plugins use.
		s.Wants.Chatter = append(s.Wants.Chatter, "registry.")
	}
	addServers(s)
	return s, reachProviders(s)
}

// localise leaves the keys to reachProviders.
func localise(config tree.Map) {
	for name := range tree.At[tree.Map](config, "provider") {
		delete(tree.At[tree.Map](config, "provider", name, "options"), "apiKey")
	}
	// OpenCode would write this itself.
	config["$schema"] = "https://opencode.ai/config.json"
}

func addServers(s *plain.Session) {
	table := tree.Clone(tree.At[tree.Map](s.Config, "mcp"))
	for name := range table {
		if words := tree.At[[]any](table, name, "command"); len(words) > 0 {
			tree.Overlay(table, tree.Map{name: tree.Map{"command": words[0], "args": words[1:]}})
		}
	}
	servers.Add(&s.Wants, table, true)
}

// reachProviders hands over stand-ins and routes in the one layer of config that differs between concurrent runs.
func reachProviders(s *plain.Session) error {
	logins, _ := s.ReadJSON(path.Join(cmp.Or(s.Env.Get("XDG_DATA_HOME"), s.Home+"/.local/share"), "opencode/auth.json"))
	known, inside := providers(), tree.Map{}
	names := slices.Concat(slices.Collect(maps.Keys(known)), slices.Collect(maps.Keys(logins)), slices.Collect(maps.Keys(tree.At[tree.Map](s.Config, "provider"))))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		usual, settings := known[name], tree.At[tree.Map](s.Config, "provider", name)
		key := cmp.Or(expand(s, tree.At[string](settings, "options", "apiKey")), tree.At[string](logins, name, "key"))
		for _, variable := range slices.Concat(tree.Strings(settings, "env"), usual.keyVariables) {
			key = cmp.Or(key, s.Env.Get(variable))
		}
		base := cmp.Or(expand(s, tree.At[string](settings, "options", "baseURL")), tree.At[string](settings, "api"), s.Env.Get(usual.baseVariable))
		if logins[name] != nil && key == "" || key != "" && base+usual.url == "" {
			s.Wants.Omit(policy.Omission{What: "your login to " + name, Remedy: "give the provider an apiKey and a baseURL in your opencode.json"})
		}
		err := s.Reach(plain.Provider{Name: name, URL: usual.url, BaseURL: base, Key: key, Open: name == "opencode", Use: func(standIn, base string) {
			for option, value := range map[string]string{"apiKey": standIn, "baseURL": base} {
				if value != "" {
					tree.Change{Keys: []string{"provider", name, "options", option}, Value: value}.Apply(inside)
				}
			}
			s.Setenv("OPENCODE_CONFIG_CONTENT", string(tree.FormatJSON(inside)))
		}})
		if err != nil {
			return err
		}
	}
	return nil
}

// expand reads a value that is all one {env:NAME} or {file:PATH}.
func expand(s *plain.Session, value string) string {
	if name, ok := strings.CutPrefix(value, "{env:"); ok {
		return s.Env.Get(strings.TrimSuffix(name, "}"))
	}
	if name, ok := strings.CutPrefix(value, "{file:"); ok {
		data, _, _ := s.ReadNamed(spec.Launch{Home: s.Home, Dir: s.Folder}.Absolute(strings.TrimSuffix(name, "}")))
		return strings.TrimSpace(string(data))
	}
	return value
}
