package codex

import (
	"encoding/json"
	"io"
	"slices"

	"github.com/paddock-sandbox/paddock/projectors/internal/stream"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// turnArgs returns the arguments of one headless turn that reads its prompt
// from stdin. resume is a conversation's id, or empty.
func turnArgs(resume string, extra []string) []string {
	// --json comes after extra to end the values of a last --image.
	args := slices.Concat([]string{"exec"}, slices.DeleteFunc(slices.Clone(extra), isJSONFlag), []string{"--json"})
	if resume != "" {
		return append(args, "resume", "--", resume, "-")
	}
	return append(args, "-")
}

func isJSONFlag(arg string) bool { return arg == "--json" }

// readTurn reads a turn's output to its end, and passes each event to observe.
// A turn that stops before it completes is an error, whose Result may be empty.
func readTurn(r io.Reader, observe func(event []byte)) (spec.Outcome, error) {
	outcome := spec.Outcome{IsError: true}
	var answer string
	err := stream.Each(r, func(line []byte) {
		observe(line)
		var event struct {
			Type     string `json:"type"`
			ThreadID string `json:"thread_id"`
			Message  string `json:"message"`
			Item     struct {
				Type string `json:"type"`
				Text string `json:"text"`
			} `json:"item"`
			Error struct {
				Message string `json:"message"`
			} `json:"error"`
		}
		// A field of an unexpected type leaves the others filled.
		_ = json.Unmarshal(line, &event)
		switch event.Type {
		case "thread.started":
			outcome.ConversationID = event.ThreadID
		case "item.completed":
			if event.Item.Type == "agent_message" {
				answer = event.Item.Text
			}
		case "error":
			// It may be a warning, so it stands only if the turn never completes.
			if outcome.IsError {
				outcome.Result = event.Message
			}
		case "turn.completed":
			outcome.Result, outcome.IsError = answer, false
		case "turn.failed":
			outcome.Result, outcome.IsError = event.Error.Message, true
		}
	})
	return outcome, err
}
