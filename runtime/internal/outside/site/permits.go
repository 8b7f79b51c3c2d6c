package site

import (
	"fmt"
	"strconv"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/answers"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/load"
)

// Answers is the store of the project's saved answers.
func (s *Site) Answers() answers.Store { return answers.Open(s.Dirs, s.Project.Root) }

// RunRequest is PolicyRequest with the saved answers and the flags that widen one run.
// notices names the saved answers that no longer hold.
func (s *Site) RunRequest() (request load.Request, notices []string, err error) {
	request = s.PolicyRequest()
	permits, moved, err := s.Answers().InForce()
	for _, permit := range moved {
		notices = append(notices, fmt.Sprintf("a saved answer is left out, because its path now leads through a link; `paddock deny --save %s` removes it", permit.Words()))
	}
	add := func(flag string, operation policy.Operation, targets ...string) {
		for _, target := range targets {
			permit := policy.Permit{Operation: operation, Target: target, Role: s.Config.Role, Source: flag}
			if permit.IsPath() {
				permit.Target = s.Absolute(target)
			}
			permits = append(permits, permit)
		}
	}
	add("--allow-net", policy.OpNet, s.Config.AllowNet...)
	add("--allow-read", policy.OpRead, s.Config.AllowRead...)
	add("--allow-write", policy.OpWrite, s.Config.AllowWrite...)
	add("--allow-env", policy.OpEnv, s.Config.AllowEnv...)
	for _, port := range s.Config.Publish {
		add("--publish", policy.OpPort, strconv.Itoa(port))
	}
	request.Options.Permits, request.Options.Approve = permits, s.Config.Approve
	plain := request
	request.Registries = func() []policy.Registry {
		loaded, err := load.Policy(plain)
		if err != nil {
			return nil
		}
		return s.Registries(loaded.Policy.RulesOfEveryRole())
	}
	return request, notices, err
}
