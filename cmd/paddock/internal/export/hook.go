package export

import (
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/projectors"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

// HookCommand is the hook that reaches the same plan as cfg, from any folder.
func HookCommand(agent string, cfg sandbox.Config, project string) (string, error) {
	args := []string{"--agent", agent, "--project", project}
	if cfg.PolicyFile != "" {
		file, err := filepath.Abs(cfg.PolicyFile)
		if err != nil {
			return "", err
		}
		args = append(args, "--policy", file)
	}
	if cfg.Role != "" {
		args = append(args, "--role", cfg.Role)
	}
	if cfg.Posture != "" {
		args = append(args, "--posture", string(cfg.Posture))
	}
	for _, path := range cfg.Unprotect {
		if !strings.HasPrefix(path, "~/") {
			var err error
			if path, err = filepath.Abs(path); err != nil {
				return "", err
			}
		}
		args = append(args, "--unprotect", path)
	}
	return projectors.HookCommand(cfg.Binary, args...), nil
}
