// Package spec is what an agent's folder must supply to the registry. Nothing here or in those
// folders acts on the host: they read it through Host, and answer with data.
package spec

import (
	"io"

	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
)

// Agent is all that paddock knows of one agent.
type Agent struct {
	// Name is the agent's usual command, and its name in flags and reports.
	Name string
	// Aliases are the other file names that start it.
	Aliases []string
	// Release returns the folder or file of a release outside npm that holds a program, or "".
	Release func(program string, host Host) string

	// Tested is the version that the tests run.
	Tested string

	// Folder holds its settings and state, below HOME unless FolderVariable moves it, or ParentVariable the folder above it.
	Folder, FolderVariable, ParentVariable string
	// Etc is the folder of an organisation's settings, below /etc.
	Etc string
	// Files are protected in every run, whichever agent it starts.
	Files policy.AgentFiles
	// ServerFiles, below the project, list MCP servers or set variables. Their credentials are hidden in every run.
	ServerFiles []string
	// Skills are where it looks for NAME/SKILL.md.
	Skills Skills
	// Domains are its provider's. They never count as a gateway, which may have a private address.
	Domains []string
	// KeyVariables usually hold its API key.
	KeyVariables []string
	// CAVariable names a file of authorities for it alone.
	CAVariable string
	// Login and Conversations may be nil.
	Login         *Login
	Conversations *Conversations
	// AddedFolders lists those that its arguments ask it to work in, besides the project. It may be nil.
	AddedFolders func(args []string) []string

	// Open reads the person's settings for one launch.
	Open func(Launch) (Session, error)
	// Hook, Turn and Export are nil or empty for an agent that gets no projection.
	Hook   *Hook
	Turn   *Turn
	Export []ExportFile
}

// Conversations is how an agent stores them: each in a file whose name ends in its id and ".jsonl", one JSON record a line.
type Conversations struct {
	// Folder is a pattern, below the agent's folder, for where those of one working folder lie.
	// Near is one that covers all of a project's, and perhaps more.
	Folder, Near func(dir string) string
	// Dir returns the working folder if a record names it.
	Dir func(record tree.Map) string
	// Portable trims a record from a sandbox to what the host's agent may safely load, or rejects it.
	Portable func(record tree.Map) bool
	// Resume is the command that takes an id.
	Resume string
}

// Skills are folders below the project, and below HOME.
type Skills struct{ Project, Home []string }

// Turn is how an agent runs one headless turn, with its prompt on stdin.
type Turn struct {
	// Args continue the conversation that resume names, if it is not empty.
	Args func(resume string, extra []string) []string
	// Read consumes the turn's output and passes each event to observe. A turn that stops early is an error.
	Read func(r io.Reader, observe func(event []byte)) (Outcome, error)
}

// Outcome is the result of one headless turn.
type Outcome struct {
	ConversationID string `json:"conversation_id"`
	// Result is the final answer, or what went wrong.
	Result  string `json:"result"`
	IsError bool   `json:"is_error"`
}

// ExportFile is one file of an agent that runs without paddock.
type ExportFile struct {
	// Name is relative to the folder that the agent starts in.
	Name string
	// Merged is set if Content keeps what the person wrote in the file.
	Merged bool
	// Ours reports whether paddock wrote all of the content. It fails for a newer paddock's.
	Ours func(content []byte) (bool, error)
	// Content restates a plan, given the hook's command and the file's present content.
	Content func(plan *policy.Plan, hook string, old []byte) (content []byte, notices []string, err error)
}
