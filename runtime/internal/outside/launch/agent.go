package launch

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/agent"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/proposal"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// readyStandIns comes before the plan, since an agent's settings are read with their stand-ins.
func (r *Run) readyStandIns(context.Context) error {
	state := r.draft.Site.Dirs.State
	if r.draft.Agent == "" {
		r.whileInitBuilds(func() error {
			_ = agent.ReadyState(state, false) // this command has no use for it
			return nil
		})
	} else if err := agent.ReadyState(state, true); err != nil {
		return fmt.Errorf("cannot keep paddock's state: %w\n  Set XDG_STATE_HOME to a folder that you can write", err)
	}
	return nil
}

// prepareAgent writes the agent's config, and puts its command line and variables in place.
func (r *Run) prepareAgent() error {
	if r.draft.Agent == "" {
		return nil
	}
	setup, err := r.draft.Needs.Prepare(agent.Request{
		Plan: r.Plan(), Env: r.env, ProxyEnv: r.network.Env(nil, r.draft), Paddock: r.draft.PaddockInside(), Role: r.roleContext,
		Proposals: proposal.Open(r.draft.Site.Project.Proposals()),
	})
	if err != nil {
		return err
	}
	r.argv, r.env, r.etc = setup.Argv, r.env.With(setup.Env...), setup.Etc
	r.warnings = append(r.warnings, setup.Notices...)
	r.onEnd(func(outcome *Outcome) {
		if err := setup.FinishSignIn(r.main != nil && outcome.CommandExitCode == 0); err != nil && outcome.Failure == nil {
			outcome.Failure = err
		}
	})
	r.onRelease(setup.Close)
	if r.engine == nil { // a container's state ends with it
		r.keepChoices(setup)
	}
	return nil
}

// keepChoices lets the agent save what the person chooses in it.
func (r *Run) keepChoices(setup *agent.Setup) {
	r.onRequest(func(_ context.Context, request *wire.Request, _ []*os.File) (wire.Answer, bool) {
		if request.Changes == nil || len(request.Changes.List) == 0 {
			return wire.Answer{}, false
		}
		return setup.Judge(request.Program, request.Changes)
	})
	var text strings.Builder
	r.onEnd(func(*Outcome) {
		for _, line := range setup.Collect() {
			text.WriteString("paddock: " + printable.Text(line) + "\n")
		}
	})
	r.onLastLines(func(*Outcome) string { return text.String() })
}
