// Package gemini holds what paddock knows of Gemini CLI.
package gemini

import (
	"cmp"
	"maps"
	"path"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/internal/plain"
	"github.com/paddock-sandbox/paddock/projectors/internal/servers"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

const (
	apiKey    = "GEMINI_API_KEY"
	baseURL   = "GOOGLE_GEMINI_BASE_URL"
	trustFile = "trustedFolders.json"
)

// Agent is Gemini CLI.
var Agent = &spec.Agent{
	Name: "gemini", Aliases: []string{"gemini.js", "gemini-cli"}, Tested: "0.72.0", Folder: ".gemini", ParentVariable: "GEMINI_CLI_HOME",
	Files:        policy.AgentFiles{Config: []string{".gemini"}, Instructions: []string{"GEMINI.md"}},
	ServerFiles:  []string{".gemini/settings.json"},
	Domains:      []string{"googleapis.com"},
	KeyVariables: []string{apiKey},
	Open:         open,
}

func open(l spec.Launch) (spec.Session, error) {
	s := plain.New(l, "gemini", spec.Needs{
		Env:     l.Env.Keep(plain.Named("GEMINI_MODEL", "GEMINI_CLI_TRUST_WORKSPACE", "GEMINI_DEFAULT_AUTH_TYPE", "GEMINI_API_KEY_AUTH_MECHANISM", "GOOGLE_GENAI_API_VERSION")),
		Chatter: []string{"play.googleapis.com"},
		Settings: spec.Settings{
			Links:  []string{"GEMINI.md", "agents", "commands", "extensions", "policies", "skills"},
			InHome: []string{".agents/skills"}, Absent: []string{".env"},
		},
	})
	err := s.CopySettings("settings.json", localise, "model name", "ui", "general vimMode", "general preferredEditor", "security auth selectedType", "ide")
	if err != nil {
		return nil, err
	}
	servers.Add(&s.Wants, tree.At[tree.Map](s.Config, "mcpServers"), true)
	servers.AddHooks(&s.Wants, s.Config["hooks"])
	shareTrust(s)
	key := cmp.Or(l.Env.Get(apiKey), fromEnvFile(l, apiKey))
	if kind := tree.At[string](s.Config, "security", "auth", "selectedType"); kind == "oauth-personal" || kind == "vertex-ai" || key == "" {
		s.Wants.Omit(policy.Omission{What: "any login but a key", Remedy: "export " + apiKey + ", and choose it with /auth"})
	}
	return s, s.Reach(plain.Provider{
		Name: "Gemini", URL: "https://generativelanguage.googleapis.com", BaseURL: cmp.Or(l.Env.Get(baseURL), fromEnvFile(l, baseURL)), Key: key,
		Use: func(standIn, base string) {
			s.Setenv(apiKey, standIn)
			s.Setenv(baseURL, base)
		},
	})
}

// localise switches off the updates of a program that is read-only inside, and a container that cannot start there.
func localise(settings tree.Map) {
	tree.Overlay(settings, tree.Map{"general": tree.Map{"enableAutoUpdate": false, "enableAutoUpdateNotification": false}})
	delete(tree.At[tree.Map](settings, "tools"), "sandbox")
}

// shareTrust adds the person's decisions about this project to those made inside.
func shareTrust(s *plain.Session) {
	host, _ := s.ReadJSON(path.Join(s.Folder, trustFile))
	maps.DeleteFunc(host, func(dir string, level any) bool {
		if level == "TRUST_PARENT" {
			dir = path.Dir(dir)
		}
		return !abspath.Within(dir, s.Launch.Project) && !abspath.Within(s.Launch.Project, dir)
	})
	inside, _ := tree.ParseJSON(s.ReadState(trustFile))
	inside = tree.Clone(inside)
	maps.Copy(inside, host)
	// It saves this by a rename, which would replace a link in HOME.
	s.Setenv("GEMINI_CLI_TRUSTED_FOLDERS_PATH", path.Join(s.Inside, trustFile))
	s.Files[trustFile] = tree.FormatJSON(inside)
}

// fromEnvFile reads a variable from where the manual says to keep the key.
func fromEnvFile(l spec.Launch, name string) string {
	data, _ := l.Read(path.Join(l.Folder, ".env"))
	for line := range strings.Lines(string(data)) {
		if key, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "="); strings.TrimSpace(key) == name {
			value, _, _ = strings.Cut(value, " #")
			return strings.Trim(value, `"' `)
		}
	}
	return ""
}
