package spec

import (
	"strings"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/policy"
)

// Host reads the person's machine.
type Host interface {
	// Read returns one of the person's own files without a BOM, or nil if it is missing.
	Read(path string) ([]byte, error)
	// ReadNamed returns a file that may be in the project, where it follows no link that leads out.
	ReadNamed(path string) (data []byte, inProject bool, err error)
	// ReadState returns a file that earlier sandboxes left in the agent's folder, or nil. It is untrusted.
	ReadState(name string) []byte
	// List returns the names in a folder, sorted.
	List(dir string) []string
	// Exists reports whether anything is at a path.
	Exists(path string) bool
}

// Launch is one start of an agent.
type Launch struct {
	Host
	// Args follow the program's name.
	Args []string
	// Env is the host's environment.
	Env environ.Env
	// Home, Project and Dir, the working folder, are real paths.
	Home, Project, Dir string
	// Folder and Etc are the agent's two folders on the host.
	Folder, Etc string
	// Inside and Temp are the agent's folder and the temporary folder in the sandbox.
	Inside, Temp string
	// OnlySkills says that the role names its skills, so the agent is to find none by itself.
	OnlySkills bool
}

// Session is a launch whose settings have been read.
type Session interface {
	Needs() Needs
	// Project restates a plan in the agent's own config, flags and hook, so that it asks and refuses as the policy does.
	Project(*policy.Plan, Options) (*Projection, error)
}

// Needs is what an agent must be given.
type Needs struct {
	// Hosts are its model and login hosts, as host:port.
	Hosts []string
	Keys  []policy.Key
	// KeyEnv holds the Keys' real values and base URLs, wherever they were found. It is for the proxy alone.
	KeyEnv []string
	// Env is for the command. It holds no secret.
	Env      []string
	Settings Settings
	// SignsIn is set when the command logs in or out.
	SignsIn bool
}

// Settings are the names in the agent's folder that the person decides. Each is protected inside,
// and is put right at every launch.
type Settings struct {
	// Copies take the place of the host's files of the same names.
	Copies map[string][]byte
	// Links lead to what the host has under the same names, read-only. So do its loose scripts and Markdown.
	Links []string
	// Mixed are folders whose entries are linked one by one, except for the named ones, which are the agent's to write.
	Mixed map[string][]string
	// Absent must not exist.
	Absent []string
	// Shared are absolute paths elsewhere that settings refer to, and InHome the same for paths below HOME
	// that the agent looks for by itself.
	Shared, InHome []string
}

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
	// Instructions are the person's own additions to the system prompt. A Session fills them in.
	Instructions string
	// Role is Markdown about the run's role.
	Role string
	// ProxyEnv is what the proxy adds to the environment: it has the stand-in keys.
	ProxyEnv environ.Env
}

// Briefing is what the system prompt says of the sandbox.
func (o Options) Briefing(plan *policy.Plan) string {
	return strings.TrimSpace(plan.Summary() + "\n\n" + o.Role)
}

// Observer is Hook for an event that it must neither hold up nor add to.
func (o Options) Observer() string { return "(" + o.Hook + ") >/dev/null 2>&1 || true" }

// Projection is what makes one run of an agent follow a plan.
type Projection struct {
	// Args replace the agent's arguments, and Env overrides every other source of variables.
	Args, Env []string
	// Files and Managed map relative paths to content. State does so for the agent's own folder, where it may change them.
	Files, Managed, State map[string][]byte
	// Notices tell the user of each rule or flag that the agent will not follow.
	Notices []string
}
