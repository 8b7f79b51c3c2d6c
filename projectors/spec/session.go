package spec

import (
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/internal/tree"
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
	// Real follows the links in a path.
	Real(path string) string
	// StandIn makes what a sandbox gets in place of a secret. It begins as the secret does, where that
	// tells its kind, and is the same for a label in all runs that share the agent's folder.
	StandIn(label, secret string) string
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
	// Repository is the main work tree if the project is a linked one, and else the project.
	Repository string
	// Folder and Etc are the agent's two folders on the host.
	Folder, Etc string
	// Inside and Temp are the agent's folder and the temporary folder in the sandbox.
	Inside, Temp string
	// OnlySkills says that the role names its skills, so the agent is to find none by itself.
	OnlySkills bool
}

// Absolute places a path that may be relative, or begin with "~/".
func (l Launch) Absolute(name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return path.Join(l.Home, rest)
	}
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(l.Dir, name)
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
	// Chatter are the domains that it calls of its own accord, and works without. One that ends in a dot begins a name.
	Chatter     []string
	Credentials []Credential
	// Subscription is set if a Credential stands for the login's access token.
	Subscription *Subscription
	// SignIn is set when the command logs in or out.
	SignIn []SignInFile
	// Env is for the command, and holds no secret. ProxyEnv is what its settings say of proxies and authorities.
	Env, ProxyEnv []string
	Settings      Settings
	Programs      []Program
	Saved         []Saved
	// Interactive is set if a person answers its prompts.
	Interactive bool
	// Notes are patterns, in its folder, for the Markdown that it writes for its later self.
	Notes   []string
	Resumes Resumes
	policy.AgentFacts
}

// Addresses lists, as host:port, all that the agent reaches with no rule, and all that its credentials go to.
func (n *Needs) Addresses() []string {
	var urls []string
	for _, credential := range n.Credentials {
		urls = append(urls, credential.URL)
	}
	if n.Subscription != nil {
		urls = append(urls, n.Subscription.TokenURL)
	}
	list := slices.Clone(n.Hosts)
	for _, address := range urls {
		if parsed, err := ParseGateway(address, "", ""); err == nil {
			list = append(list, parsed.Address)
		}
	}
	return list
}

// Omit notes something that the agent goes without.
func (n *Needs) Omit(o policy.Omission) {
	if !slices.Contains(n.Omissions, o) {
		n.Omissions = append(n.Omissions, o)
	}
}

// Program is a command that settings have the agent run.
type Program struct {
	// What names it in a notice of what it lacks. If it is empty there is none.
	What  string
	Words []string
	// Dir is its working folder, if it has one of its own.
	Dir string
	// Own is set if the person named it, and not the project. Only then is its code brought into view.
	Own bool
}

// Resumes says which earlier conversations a command asks for: the one with an ID, or any of the project's.
type Resumes struct {
	ID  string
	Any bool
}

// ResumeOf reads what a command gave as the conversation to resume, which may also be a name or nothing.
func ResumeOf(word string) Resumes {
	if len(word) == 36 && strings.Trim(word, "0123456789abcdef-") == "" {
		return Resumes{ID: word}
	}
	return Resumes{Any: true}
}

// Settings are the names in the agent's folder that the person decides. Each is protected inside,
// and is put right at every launch.
type Settings struct {
	// Copies take the place of the host's files of the same names. A nil one must not exist.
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
	// Packages are folders of code elsewhere. They are shared without their .git and their files of variables.
	Packages []string
}

// Share adds one file that the person's instructions name, by "~" if byHome is set.
func (s *Settings) Share(l Launch, file string, byHome bool) {
	if rest, ok := strings.CutPrefix(file, l.Folder+"/"); ok {
		if top, _, _ := strings.Cut(rest, "/"); top != "projects" && path.Ext(file) != ".json" {
			s.Links = append(s.Links, top)
		}
	} else if rest, ok := strings.CutPrefix(file, l.Home+"/"); ok && byHome {
		s.InHome = append(s.InHome, rest)
	} else {
		s.Shared = append(s.Shared, file)
	}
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
	// Chosen is what earlier runs tried to save to the project's own settings.
	Chosen tree.Map
	// ProxyEnv is what the proxy adds to the environment: it has the routes to gateways.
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
	// Files and Managed map relative paths to content. State does so for the agent's own folder, where it may change them,
	// and nil there removes a file.
	Files, Managed, State map[string][]byte
	// Notices tell the user of each rule or flag that the agent will not follow.
	Notices []string
}
