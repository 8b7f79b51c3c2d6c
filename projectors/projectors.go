// Package projectors holds what the projections for all agents share. A
// projection restates a plan in an agent's own config, flags and hook, so that
// the agent asks and refuses as the policy does. All of it is pure: callers
// read and write the files.
package projectors

import (
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/projectors/internal/argv"
)

// Options say how an agent is about to be run.
type Options struct {
	// Hook is the shell command that judges each tool call.
	Hook string
	// Fenced says that the kernel confines the agent. Only then is the agent's
	// own sandbox, which cannot start under Landlock, switched off.
	Fenced bool
	// Managed says that the agent will find Projection.Managed in its folder under /etc.
	Managed bool
	// Dir is where the agent will find Projection.Files.
	Dir string
	// Instructions are the user's own additions to the system prompt. The
	// plan's summary follows them.
	Instructions string
}

// Projection is what makes one run of an agent follow a plan.
type Projection struct {
	// Args replace the agent's arguments.
	Args []string
	// Files and Managed map relative paths to content.
	Files, Managed map[string][]byte
	// Notices tell the user of each rule or flag that the agent will not follow.
	Notices []string
}

// Outcome is the result of one headless turn.
type Outcome struct {
	ConversationID string `json:"conversation_id"`
	// Result is the final answer, or what went wrong.
	Result  string `json:"result"`
	IsError bool   `json:"is_error"`
}

// HookCommand is the shell command that runs `paddock hook` with args. The
// agents let a call through on any status but 2, so every failure is made a 2.
func HookCommand(paddock string, args ...string) string {
	words := slices.Concat([]string{paddock, "hook"}, args)
	for i, word := range words {
		words[i] = argv.ShellWord(word)
	}
	return strings.Join(words, " ") + " || exit 2"
}
