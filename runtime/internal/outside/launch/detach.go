package launch

import (
	"context"
	"fmt"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/detach"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
)

// DetachedVerb is the argument with which paddock is a detached launcher.
const DetachedVerb = "__detached"

// Detach hands a launch to a process of its own, and returns the sandbox's name once it runs.
func Detach(ctx context.Context, cfg site.Config) (name string, err error) {
	d, err := draft.Read(cfg)
	if err != nil {
		return "", err
	}
	cfg.Name, cfg.Dir, cfg.Binary, cfg.Env = d.Name, d.Site.Dir, d.Binary, nil
	stderr := cfg.Stderr
	cfg.Stdin, cfg.Stdout, cfg.Stderr = nil, nil, nil
	cfg.Report = d.Site.Absolute(cfg.Report)
	notices, err := detach.Start(ctx, d.Site.Dirs.TerminalSocket(d.Name), []string{d.Binary, DetachedVerb}, d.Site.Env, cfg)
	for i := 0; stderr != nil && i < len(notices); i++ {
		fmt.Fprintln(stderr, "paddock:", notices[i])
	}
	return d.Name, err
}
