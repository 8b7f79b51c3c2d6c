package spec

import "github.com/paddock-sandbox/paddock/policy"

// Hook is what the PreToolUse hook must know of an agent.
type Hook struct {
	// Tool describes one of the agent's tools. The zero Tool is an unknown one.
	Tool func(name string) Tool
	// Prompts reports whether the agent shows a prompt when the hook answers "ask".
	Prompts bool
	// PromptsItself reports whether the agent's own rules, in a sandbox, prompt for a shell command. It may be nil.
	PromptsItself func(plan *policy.Plan, command string) bool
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
	SpawnsAgent
)
