package claude

import (
	"cmp"
	"encoding/json"
	"io"
	"strings"

	"github.com/paddock-sandbox/paddock/projectors/internal/stream"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// turnArgs returns the arguments of one headless turn that reads its prompt
// from stdin. resume is a conversation's id, or empty.
func turnArgs(resume string, extra []string) []string {
	args := []string{"-p", "--output-format", "stream-json", "--verbose"}
	if resume != "" {
		args = append(args, "--resume="+resume)
	}
	return append(args, extra...)
}

// readTurn reads a turn's output to its end, and passes each event to observe.
// A turn that stops before its result is an error, with an empty Result.
func readTurn(r io.Reader, observe func(event []byte)) (spec.Outcome, error) {
	outcome := spec.Outcome{IsError: true}
	err := stream.Each(r, func(line []byte) {
		observe(line)
		var event struct {
			Type      string   `json:"type"`
			Subtype   string   `json:"subtype"`
			SessionID string   `json:"session_id"`
			Result    string   `json:"result"`
			IsError   bool     `json:"is_error"`
			Errors    []string `json:"errors"`
		}
		// A field of an unexpected type leaves the others filled.
		_ = json.Unmarshal(line, &event)
		if event.Type == "result" || event.Type == "system" && event.Subtype == "init" {
			outcome.ConversationID = cmp.Or(event.SessionID, outcome.ConversationID)
		}
		if event.Type == "result" {
			// A failed API call has the subtype "success".
			outcome.IsError = event.IsError || event.Subtype != "success"
			outcome.Result = cmp.Or(event.Result, strings.Join(event.Errors, "\n"))
		}
	})
	return outcome, err
}
