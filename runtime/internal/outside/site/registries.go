package site

import (
	"path/filepath"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/registries"
)

// Registries is what "@registries" stands for. The first call after a tool has changed starts that tool.
func (s *Site) Registries() []policy.Registry { return s.person().Find() }

// RegistryTokens are the credentials that the person's settings hold for these registries.
func (s *Site) RegistryTokens(known []policy.Registry) []registries.Token {
	return s.person().Tokens(known)
}

func (s *Site) person() registries.Person {
	return registries.Person{Env: s.Env, Home: s.Dirs.Home, Project: s.Project.Root, Cache: filepath.Join(s.Dirs.State, "registries")}
}
