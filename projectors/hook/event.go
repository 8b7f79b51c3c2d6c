package hook

import (
	"bytes"
	"encoding/json"
	"io"

	"github.com/paddock-sandbox/paddock/projectors/internal/toolcall"
)

// The events at which the projections run the hook, besides PreToolUse.
const (
	// Prompted is the person's sending a prompt.
	Prompted = "UserPromptSubmit"
	// AboutToAsk comes before an agent's own prompt for a call that the hook has passed.
	AboutToAsk = "PermissionRequest"
	// Ran and RanAndFailed follow a call that the agent carried out.
	Ran          = "PostToolUse"
	RanAndFailed = "PostToolUseFailure"
	// Settled follows a group of calls, be they carried out or refused.
	Settled = "PostToolBatch"
)

// Event is a payload, read only far enough to tell what it is about.
type Event struct {
	Name   string `json:"hook_event_name"`
	Prompt string `json:"prompt"`
	CallID string `json:"tool_use_id"`
	Calls  []struct {
		ID string `json:"tool_use_id"`
	} `json:"tool_calls"`
	// Payload is all of it again, for Decide.
	Payload io.Reader `json:"-"`
}

// ReadEvent leaves a payload that it cannot read for Decide to refuse.
func ReadEvent(payload io.Reader) Event {
	data, _ := io.ReadAll(io.LimitReader(payload, toolcall.MaxPayload+1))
	var event Event
	_ = json.Unmarshal(data, &event)
	event.Payload = bytes.NewReader(data)
	return event
}

// HearsOutcome reports whether an agent's projection runs the hook at Ran, RanAndFailed and Settled.
func HearsOutcome(agent string) bool { return hookOf(agent).ReportsOutcome }
