package sandbox

import (
	"context"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/launch"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/turn"
)

// MaxPrompt is the size in bytes of the longest prompt of a turn.
const MaxPrompt = turn.MaxPrompt

// TurnRequest is one headless turn of an agent.
type TurnRequest struct {
	Agent  string
	Prompt string
	// Resume is the id of the conversation to continue, if any.
	Resume    string
	AgentArgs []string
	// Observe, if set, gets each of the agent's own events, as JSON.
	Observe func(event []byte)
}

// TurnResult is how a turn ended.
type TurnResult struct {
	ConversationID string `json:"conversation_id"`
	// Result is the final answer, or what went wrong.
	Result  string `json:"result"`
	IsError bool   `json:"is_error"`
	// ExitCode is what `paddock turn` exits with.
	ExitCode int `json:"-"`
}

// Turn runs one turn in a sandbox. It sets cfg's Command, Stdin and Stdout itself. Without a report, nothing was run.
func Turn(ctx context.Context, cfg Config, request TurnRequest) (TurnResult, *Report, error) {
	file, err := openReport(cfg)
	if err != nil {
		return TurnResult{}, nil, err
	}
	r, outcome, err := launch.Turn(ctx, site.Config(cfg), turn.Request(request))
	if err != nil {
		return TurnResult{}, nil, writeRefusal(file, err)
	}
	report, err := writeReport(file, outcome)
	return TurnResult{ConversationID: r.ConversationID, Result: r.Result, IsError: r.IsError, ExitCode: r.ExitCode}, report, err
}
