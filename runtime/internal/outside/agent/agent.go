// Package agent readies a sandbox for an agent of the registry: it finds the program and the
// person's settings, writes the projection, and keeps keys and logins outside.
package agent

import (
	"cmp"
	"fmt"
	"path/filepath"
	"sync"
	"unicode/utf8"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors"
	"github.com/paddock-sandbox/paddock/projectors/spec"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// Launch is a command that starts an agent, and its surroundings on the host.
type Launch struct {
	Name string
	// Argv may be empty when only a plan is wanted.
	Argv    []string
	HostEnv environ.Env
	// Home, Project and Dir, the working folder, are real paths.
	Home, Project, Dir string
	// Repository is the main work tree, if the project is a linked one.
	Repository string
	// State is paddock's own folder.
	State  string
	Layout state.Layout
	// OnlySkills says that the role names its skills, so the agent is to find none by itself.
	OnlySkills bool
	// OtherFolders are the project's other folders for this agent, in which a conversation to resume may be.
	OtherFolders []string

	// etc stands for /etc in tests.
	etc string
}

// Needs is what the plan and the proxy must give an agent. The zero value is for a plain command.
type Needs struct {
	Read []string
	// Named are paths that lead to some of Read through links, which must exist inside too.
	Named []string
	// Listed are folders with some of Read in them. An interpreter finds a script's neighbours by listing them.
	Listed    []string
	Protected []policy.Protected
	// Secrets are the host's files that hold its login.
	Secrets []string
	spec.Needs

	launch   Launch
	agent    *spec.Agent
	session  spec.Session
	settings *settings
	// subscription is nil unless the agent uses one.
	subscription *subscription
	// wanted holds the domains of Chatter that a tool call has named.
	wanted *sync.Map
	// process is the name of the file that is run, which may be a version's number, or node.
	process string
}

// Discover reads the person's installation and settings. It changes nothing.
func Discover(l Launch) (n Needs, err error) {
	if l.Name == "" {
		return n, nil
	}
	if n.launch, n.agent = l, projectors.Find(l.Name); n.agent == nil {
		return n, fmt.Errorf("unknown agent %q", l.Name)
	}
	if err := l.checkPaths(); err != nil {
		return n, err
	}
	start, args, _ := splitCommand(l.Name, l.Argv)
	hostDir := l.hostFolder(n.agent)
	n.session, err = n.agent.Open(spec.Launch{
		Host: newMachine(l), Args: args, Env: l.HostEnv,
		Home: l.Home, Project: l.Project, Dir: l.Dir, Repository: cmp.Or(l.Repository, l.Project),
		Folder: hostDir, Etc: l.etcPath(n.agent.Etc), Inside: l.Layout.Agent.Inside, Temp: l.Layout.Temp.Inside, OnlySkills: l.OnlySkills,
	})
	if err != nil {
		return n, err
	}
	n.Needs, n.wanted = n.session.Needs(), new(sync.Map)
	if n.SignIn == nil {
		n.settings = newSettings(l, n.agent.Folder, hostDir, n.Settings)
		for _, program := range n.Programs {
			n.settings.shareProgram(program, n.Omit)
		}
		n.Read, n.Protected = n.settings.grants(l.Layout.Agent.Inside)
		n.Named, n.Listed = n.settings.named, n.settings.listed
	}
	if login := n.agent.Login; login != nil {
		file := loginFile{format: login, folder: hostDir}
		if exists(file.path()) {
			n.Secrets = []string{file.path()}
		}
		if n.Subscription != nil {
			n.subscription = &subscription{loginFile: file, tokenURL: n.Subscription.TokenURL}
		}
	}
	word := l.Name
	if len(start) > 0 && programName(start[len(start)-1]) == l.Name {
		word = start[len(start)-1]
	}
	found := l.findProgram(word)
	if n.Read = append(n.Read, found.read...); found.start != nil {
		n.process = filepath.Base(found.start[0])
	}
	return n, nil
}

// SignsIn reports whether the command logs in or out, and so needs a folder that no other sandbox has touched.
func (l Launch) SignsIn() bool {
	agent := projectors.Find(l.Name)
	_, args, _ := splitCommand(l.Name, l.Argv)
	return agent != nil && agent.Login != nil && agent.Login.SignsIn(args)
}

// AddedFolders lists those that the command asks its agent to work in, besides the project.
func (l Launch) AddedFolders() (folders []string) {
	if agent := projectors.Find(l.Name); agent != nil && agent.AddedFolders != nil {
		_, args, _ := splitCommand(l.Name, l.Argv)
		for _, name := range agent.AddedFolders(args) {
			folders = append(folders, l.absolute(name))
		}
	}
	return folders
}

func (l Launch) absolute(name string) string {
	return spec.Launch{Home: l.Home, Dir: l.Dir}.Absolute(name)
}

// checkPaths refuses a path that is not UTF-8. An agent would read it as another path, and silently
// go without the settings that it then fails to find.
func (l Launch) checkPaths() error {
	for _, path := range []string{l.Project, l.Dir, l.Layout.Agent.Inside, l.Layout.Run.Inside} {
		if !utf8.ValidString(path) {
			return fmt.Errorf("refusing to start: %s cannot express the path %s, which is not valid UTF-8.\n  Rename that folder. Other commands run there as it is",
				l.Name, printable.Text(path))
		}
	}
	return nil
}

func (l Launch) etcPath(name string) string { return filepath.Join(cmp.Or(l.etc, "/etc"), name) }

// hostFolder is the agent's folder on the host.
func (l Launch) hostFolder(agent *spec.Agent) string {
	parent := cmp.Or(l.HostEnv.Get(agent.ParentVariable), filepath.Join(l.Home, filepath.Dir(agent.Folder)))
	return abspath.Real(l.absolute(cmp.Or(l.HostEnv.Get(agent.FolderVariable), filepath.Join(parent, filepath.Base(agent.Folder)))))
}
