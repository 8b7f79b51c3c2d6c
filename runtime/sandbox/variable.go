package sandbox

import (
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/host"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
)

// CheckVariable says whether a sandbox started with cfg gets the variable of this name, and why.
func CheckVariable(cfg Config, name string) (policy.Decision, error) {
	if err := policy.CheckVariableName(name); err != nil {
		return policy.Decision{}, err
	}
	d, err := draft.Read(site.Config(cfg))
	if err == nil {
		d, err = d.Compile(host.Kernel())
	}
	if err != nil {
		return policy.Decision{}, err
	}
	return d.CheckVariable(name), nil
}
