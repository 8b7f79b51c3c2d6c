package launch

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/initctl"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/view"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// prepareCommand settles the command line and environment, and writes the agent's config.
func (r *Run) prepareCommand(context.Context) error {
	r.argv, r.env = r.draft.Site.Config.Command, r.network.Env(r.draft.Environment(), r.draft)
	if err := r.prepareAgent(); err != nil {
		return err
	}
	r.argv, r.env = r.scrub(r.argv), r.scrub(r.env)
	return nil
}

// announce says that the sandbox is on, and what it lacks.
func (r *Run) announce(context.Context) error {
	if r.draft.Site.Project.Root == draft.NoProject {
		r.say("sandbox on (posture %s); the working folder is /, so there is no project to write", r.Plan().Posture)
	} else if !r.draft.Site.Config.Quiet {
		access := "read-only"
		if r.Plan().Check(policy.Write, r.Plan().Project).Permits() {
			access = "writable"
		} else if projectWritable(r.Plan()) {
			access = "partly writable"
		}
		r.say("sandbox on (%s, posture %s); project %s is %s", r.draft.Name, r.Plan().Posture, printable.Text(r.draft.Site.Project.Root), access)
	}
	for _, notice := range r.launchNotices() {
		r.say("%s", notice)
	}
	return nil
}

func (r *Run) launchNotices() (list []string) {
	for _, protection := range r.Plan().Protections {
		if protection.State != policy.Enforced {
			list = append(list, strings.TrimSpace(protection.String()+"\n  "+protection.Remedy))
		}
	}
	return append(list, r.warnings...)
}

// Launched is for whoever cannot see the run's terminal: what the launch said there, and why the command did not start.
func (r *Run) Launched() (notices []string, err error) {
	if r.unstarted != nil {
		return nil, r.unstarted
	}
	return r.launchNotices(), nil
}

// projectWritable reports whether the plan grants a write anywhere in the project.
func projectWritable(plan *policy.Plan) bool {
	return slices.ContainsFunc(view.Shown(plan), func(grant policy.Grant) bool {
		return grant.Write && (abspath.Within(plan.Project, grant.Path) || abspath.Within(grant.Path, plan.Project))
	})
}

func (r *Run) startCommand(ctx context.Context) (err error) {
	if r.engine != nil {
		return r.startContainerCommand(ctx)
	}
	if len(r.argv) == 0 {
		return nil
	}
	spawn := r.spawnRequest(r.argv)
	spawn.Foreground = r.shell && r.init.Namespaces.Has(wire.PIDNamespace) && r.streams.InForeground()
	r.main, err = r.client.Ask(ctx, wire.Message{ID: wire.MainID, Spawn: spawn})
	if refusal, ok := errors.AsType[*initctl.Refusal](err); ok && refusal.Code != wire.ExitRefused {
		r.unstarted = refusal
		return r.client.Tell(wire.Message{Stop: &wire.Stop{}})
	}
	return err
}

func (r *Run) spawnRequest(argv []string) *wire.Spawn {
	return &wire.Spawn{Program: argv[0], Argv: argv, Env: r.env, Dir: r.draft.Site.WorkDir()}
}
