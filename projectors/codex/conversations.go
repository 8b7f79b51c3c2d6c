package codex

import (
	"slices"

	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// byDay is where all projects' conversations lie together.
func byDay(string) string { return "sessions/*/*/*" }

var conversations = &spec.Conversations{
	Folder: byDay, Near: byDay, Portable: portable, Resume: "codex resume",
	Dir: func(record tree.Map) string { return tree.At[string](record, "payload", "cwd") },
}

// portable keeps what was said. The rest restores the sandbox mode, the approval policy and the tools of the run.
func portable(record tree.Map) bool {
	payload := tree.At[tree.Map](record, "payload")
	switch record["type"] {
	case "session_meta":
		for key := range payload {
			if !slices.Contains([]string{"id", "session_id", "timestamp", "cwd", "originator", "cli_version", "source", "model_provider"}, key) {
				delete(payload, key)
			}
		}
		return true
	case "response_item":
		return payload["role"] != "developer" && payload["role"] != "system"
	case "event_msg":
		return slices.Contains([]string{"user_message", "agent_message", "item_completed", "task_started", "task_complete"}, tree.At[string](payload, "type"))
	}
	return record["type"] == "compacted"
}
