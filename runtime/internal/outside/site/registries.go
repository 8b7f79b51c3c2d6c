package site

import (
	"os"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/registries"
)

// Registries is what "@registries" stands for. The first call after a tool has changed starts that tool,
// unless it lies in another project, or where these rules let a sandbox write.
func (s *Site) Registries(rules []policy.Rule) []policy.Registry {
	var grants []string
	facts := policy.Facts{Project: s.Project.Root, Home: s.Dirs.Home}
	for _, r := range rules {
		if r.Class == policy.Write && r.Action != policy.Deny {
			facts.Locate(r, func(base, _ string) { grants = append(grants, abspath.Real(base)) })
		}
	}
	person := s.person()
	person.Writable = func(path string) bool { return abspath.WithinAny(grants, path) || s.inAnyProject(path) }
	return person.Find()
}

func (s *Site) inAnyProject(path string) bool {
	for ; len(path) > 1 && path != s.Dirs.Home; path = filepath.Dir(path) {
		if _, err := os.Lstat(s.Dirs.Project(path).Dir); err == nil {
			return true
		}
	}
	return false
}

// RegistryTokens are the credentials that the person's settings hold for these registries.
func (s *Site) RegistryTokens(known []policy.Registry) []registries.Token {
	return s.person().Tokens(known)
}

func (s *Site) person() registries.Person {
	return registries.Person{Env: s.Env, Home: s.Dirs.Home, Project: s.Project.Root, Cache: filepath.Join(s.Dirs.State, "registries")}
}
