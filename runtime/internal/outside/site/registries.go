package site

import (
	"path/filepath"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/registries"
)

// Registries is what "@registries" stands for. The first call after a tool has changed starts that tool.
func (s *Site) Registries() []policy.Registry {
	return registries.Person{Env: s.Env, Home: s.Dirs.Home, Project: s.Project.Root, Cache: filepath.Join(s.Dirs.State, "registries")}.Find()
}
