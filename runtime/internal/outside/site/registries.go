package site

import (
	"os"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/registries"
)

// Registries is what "@registries" stands for. The first call after a tool has changed starts that tool.
func (s *Site) Registries(rules []policy.Rule) []policy.Registry { return s.person(rules).Find() }

// RegistryTokens are the credentials that the person's settings hold for these registries.
func (s *Site) RegistryTokens(rules []policy.Rule, known []policy.Registry) []registries.Token {
	return s.person(rules).Tokens(known)
}

// person starts no tool that lies in another project, or where these rules let a sandbox write.
func (s *Site) person(rules []policy.Rule) registries.Person {
	var grants []string
	facts := policy.Facts{Project: s.Project.Root, Home: s.Dirs.Home}
	for _, r := range rules {
		if r.Class == policy.Write && r.Action != policy.Deny {
			facts.Locate(r, func(base, _ string) { grants = append(grants, abspath.Real(base)) })
		}
	}
	return registries.Person{
		Env: s.Env, Home: s.Dirs.Home, Project: s.Project.Root, Cache: filepath.Join(s.Dirs.State, "registries"),
		Writable: func(path string) bool { return abspath.WithinAny(grants, path) || s.inAnyProject(path) },
	}
}

func (s *Site) inAnyProject(path string) bool {
	for ; len(path) > 1 && path != s.Dirs.Home; path = filepath.Dir(path) {
		if _, err := os.Lstat(s.Dirs.Project(path).Dir); err == nil {
			return true
		}
	}
	return false
}
