package launch

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/team"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/turn"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Turn runs one headless turn in a sandbox. An error means that nothing was run.
func Turn(ctx context.Context, cfg site.Config, request turn.Request) (turn.Result, *Outcome, error) {
	result, run, err := takeTurn(ctx, cfg, request, nil)
	if err != nil {
		return result, nil, err
	}
	return result, run.Wait(), nil
}

// takeTurn keeps the record of a role's conversation. For a task it continues that conversation. If the
// conversation to continue is the recorded one, and the agent cannot resume it, a new one starts from the record.
func takeTurn(ctx context.Context, cfg site.Config, request turn.Request, task *team.Ticket) (result turn.Result, run *Run, err error) {
	s, err := site.Locate(cfg)
	if err != nil {
		return result, nil, err
	}
	var p part
	record := team.ReadRecord(s.Project.Conversation())
	if task != nil {
		p.chain, p.caller, request.Resume = task.Chain, task.Run, record.Conversation
	} else if cfg.Role == "" || request.Resume == "" || request.Resume != record.Conversation {
		record = team.Record{}
	}
	attempt := func() {
		result, err = turn.Run(request, func(argv []string, stdin io.Reader, stdout *os.File) (turn.Ending, error) {
			cfg.Agent, cfg.Command, cfg.Stdin, cfg.Stdout = request.Agent, argv, stdin, stdout
			if run, err = start(ctx, cfg, p); err != nil {
				return turn.Ending{}, err
			}
			outcome := run.Wait()
			return turn.Ending{ExitCode: outcome.ExitCode, TimedOut: outcome.TimedOut}, nil
		})
	}
	recorded := len(record.Latest) > 0
	resumable := !recorded || record.Agent == request.Agent && record.Conversation != ""
	if resumable {
		attempt()
	}
	if !resumable || recorded && err == nil && result.NeverOpened && !run.stopped.Load() {
		request.Resume, p.handOff, record.Conversation = "", record.HandOff(), ""
		attempt()
	}
	if err != nil || cfg.Role == "" {
		return result, run, err
	}
	record.Add(request.Agent, result.ConversationID, team.Exchange{Request: request.Prompt, Reply: result.Result, Failed: result.IsError})
	if err := record.Write(s.Project.Conversation()); err != nil && cfg.Stderr != nil {
		fmt.Fprintf(cfg.Stderr, "paddock: the role's conversation was not recorded: %s\n", printable.Text(err.Error()))
	}
	return result, run, nil
}

// perform runs a task as a turn of its role's agent.
func perform(ctx context.Context, cfg site.Config, agent string, task team.Ticket, text string) team.Result {
	var said team.Tail
	if cfg.Name = task.ID; cfg.Stderr == nil {
		cfg.Stderr, cfg.Quiet = &said, true
	}
	ended, run, err := takeTurn(ctx, cfg, turn.Request{Agent: agent, Prompt: text}, &task)
	if err != nil {
		return team.Refused(err)
	}
	result := team.Result{Status: team.Failed, ExitCode: ended.ExitCode, Reply: ended.Result, Detail: said.String()}
	switch outcome := run.Wait(); {
	case outcome.ExitCode == wire.ExitGate && len(outcome.Gate.Violations) > 0:
		result.Status = team.GateFailed
	case outcome.TimedOut:
		result.Status = team.TimedOut
	case !ended.IsError:
		result.Status, result.Detail = team.Done, ""
	case run.stopped.Load():
		return team.Stopped()
	}
	return result
}

// Delegate hands a task of the person's to the role that cfg names, and waits for it. When ctx ends the task is cancelled.
func Delegate(ctx context.Context, cfg site.Config, text string) (team.Result, error) {
	d, err := draft.Read(cfg)
	if err == nil {
		err = checkPlayer(d.Loaded.Policy, cfg.Role)
	}
	if err != nil {
		return team.Result{}, err
	}
	desk := team.Desk{Queue: team.Queue(d.Site.Project.Queue()), Perform: func(ctx context.Context, task team.Ticket, text string) team.Result {
		return perform(ctx, cfg, d.Loaded.Policy.Team[cfg.Role].Agent, task, text)
	}}
	return desk.Delegate(ctx, cfg.Role, text)
}
