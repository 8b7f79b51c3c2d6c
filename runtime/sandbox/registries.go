package sandbox

import (
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
)

// Registries lists what "@registries" stands for: where the person's own package managers download from.
func Registries(cfg Config) ([]policy.Registry, error) {
	s, err := site.Locate(site.Config(cfg))
	if err != nil {
		return nil, err
	}
	return s.Registries(nil), nil
}
