package spec

import "github.com/paddock-sandbox/paddock/policy"

// Hook is what the PreToolUse hook must know of an agent.
type Hook struct {
	// Tool describes one of the agent's tools. The zero Tool is an unknown one.
	Tool func(name string) Tool
	// Prompts reports whether the agent shows a prompt when the hook answers "ask".
	Prompts bool
	// ReportsOutcome is set if the hook also runs after each call.
	ReportsOutcome bool
	// PromptsItself reports whether the agent's own rules, in a sandbox, prompt for a call with this target. It may be nil.
	PromptsItself func(plan *policy.Plan, tool, target string) bool
	// KeepsNotes reports whether the agent keeps its own notes at a path below HOME. It may be nil.
	KeepsNotes func(path string) bool
}

// Tool says what a tool does with which field of its input.
type Tool struct {
	Kind  ToolKind
	Field string
	// Optional is set if a call may lack the field.
	Optional bool
}

// ToolKind is what a tool does.
type ToolKind int

// The kinds of tool.
const (
	UnknownTool ToolKind = iota
	RunsShell
	RunsPowerShell
	AppliesPatch
	WritesFile
	ReadsFile
	SearchesFiles
	FetchesURL
	// SpawnsAgent starts a subagent of the type in Field, or sets a running one to work.
	SpawnsAgent
	// SearchesWeb runs on the provider's side. Field lists the domains that it is limited to.
	SearchesWeb
	// ReadsWebCache opens the provider's stored copy of each URL in its input.
	ReadsWebCache
	// CallsServer is an MCP server's tool, and CallsProvider one that the provider runs.
	CallsServer
	CallsProvider
	// ReadsServer reads the resources of the MCP server that Field names.
	ReadsServer
	// Harmless touches only the conversation.
	Harmless
)
