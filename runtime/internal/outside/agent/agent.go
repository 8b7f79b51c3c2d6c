// Package agent readies a sandbox for an agent of the registry: it finds the
// program and the user's settings, writes the projection, and shares the login.
package agent

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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
	Layout             state.Layout
	// OnlySkills says that the role names its skills, so the agent is to find none by itself.
	OnlySkills bool
	// OtherFolders are the project's other folders for this agent, in which a conversation to resume may be.
	OtherFolders []string

	// etc stands for /etc in tests.
	etc string
}

// Needs is what the plan must give an agent.
type Needs struct {
	Read []string
	// Named are paths that lead to some of Read through links, which must exist inside too.
	Named     []string
	Protected []policy.Protected
	spec.Needs
}

// Request is a launch whose plan and proxy are ready.
type Request struct {
	Launch
	Plan *policy.Plan
	// ProxyEnv is what the proxy adds to the environment: it has the stand-in keys.
	ProxyEnv environ.Env
	// Paddock is the binary's path inside.
	Paddock string
	// Role is Markdown that follows the plan's summary in the system prompt.
	Role string
}

// Setup is how to start the agent. Close it when the sandbox has ended.
type Setup struct {
	Argv []string
	// Env overrides every other source of variables.
	Env []string
	// Etc maps a name under /etc to the host folder to mount there, read-only.
	Etc     map[string]string
	Notices []string

	login     login
	stopWatch func()
}

// opened is a launch whose settings have been read.
type opened struct {
	*spec.Agent
	session  spec.Session
	needs    spec.Needs
	settings *settings
}

func (l Launch) open() (o opened, err error) {
	if o.Agent = projectors.Find(l.Name); o.Agent == nil {
		return o, fmt.Errorf("unknown agent %q", l.Name)
	}
	_, args, _ := splitCommand(l.Name, l.Argv)
	hostDir := l.hostFolder(o.Agent)
	o.session, err = o.Open(spec.Launch{
		Host: machine{l}, Args: args, Env: l.HostEnv, Home: l.Home, Project: l.Project, Dir: l.Dir,
		Folder: hostDir, Etc: l.etcPath(o.Etc), Inside: l.Layout.Agent.Inside, Temp: l.Layout.Temp.Inside, OnlySkills: l.OnlySkills,
	})
	if err == nil {
		o.needs = o.session.Needs()
		o.settings = newSettings(l, o.Folder, hostDir, o.needs.Settings)
	}
	return o, err
}

// Discover reads the user's installation and settings. It changes nothing.
func Discover(l Launch) (Needs, error) {
	if l.Name == "" {
		return Needs{}, nil
	}
	if err := l.checkPaths(); err != nil {
		return Needs{}, err
	}
	d, err := l.open()
	if err != nil {
		return Needs{}, err
	}
	needs := Needs{Needs: d.needs}
	needs.Read, needs.Protected = d.settings.grants(l.Layout.Agent.Inside)
	needs.Named = d.settings.named
	word := l.Name
	if start, _, _ := splitCommand(l.Name, l.Argv); len(start) > 0 && programName(start[len(start)-1]) == l.Name {
		word = start[len(start)-1]
	}
	needs.Read = append(needs.Read, l.findProgram(word).read...)
	return needs, nil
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

// Prepare fills the agent's folder, writes this run's projection below
// Layout.Run, and starts to keep the login in step with the host's.
func Prepare(r Request) (*Setup, error) {
	if r.Name == "" {
		return &Setup{Argv: r.Argv}, nil
	}
	d, err := r.open()
	if err != nil {
		return nil, err
	}
	dir, err := openFolder(r.Layout.Agent.Host)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	run := filepath.Join(r.Layout.Run.Host, "agent")
	projection, err := d.session.Project(r.Plan, spec.Options{
		ProxyEnv: r.ProxyEnv, Role: r.Role,
		Hook:    projectors.HookCommand(r.Paddock, "--agent", r.Name, "--sandbox", r.Layout.Run.Inside),
		Fenced:  r.Plan.Host.Namespaces || r.Plan.Host.LandlockABI > 0,
		Managed: r.Plan.Host.Namespaces,
		Dir:     filepath.Join(r.Layout.Run.Inside, "agent"),
	})
	if err != nil {
		return nil, err
	}
	if err := d.settings.install(dir); err != nil {
		return nil, fmt.Errorf("copying your %s settings: %w", r.Name, err)
	}
	for name, content := range projection.State {
		if err := dir.write(name, content); err != nil {
			return nil, err
		}
	}
	if err := writeFiles(run, projection.Files); err != nil {
		return nil, err
	}
	s := &Setup{Env: append(projection.Env, d.FolderVariable+"="+r.Layout.Agent.Inside), Notices: projection.Notices}
	s.login = login{format: d.Login, hostDir: d.settings.hostDir, agentDir: r.Layout.Agent.Host, signingIn: d.needs.SignsIn}
	if projection.Managed != nil {
		managed := filepath.Join(run, "etc")
		if err := copyManaged(r.etcPath(d.Etc), managed, 0); err != nil {
			return nil, fmt.Errorf("copying your organisation's %s settings: %w", r.Name, err)
		}
		if err := writeFiles(managed, projection.Managed); err != nil {
			return nil, err
		}
		s.Etc = map[string]string{d.Etc: managed}
	}
	s.setArgv(r.Launch, projection.Args)

	s.login.recoverOthers()
	if err := s.login.sync(atStart); err != nil {
		return nil, fmt.Errorf("sharing your %s login: %w", r.Name, err)
	}
	s.stopWatch = s.login.watch()
	return s, nil
}

func (s *Setup) setArgv(l Launch, args []string) {
	start, _, reachable := splitCommand(l.Name, l.Argv)
	if !reachable {
		s.Argv = l.Argv
		s.Notices = append(s.Notices, fmt.Sprintf("a shell cannot be given %s's flags, so the posture and the summary do not reach it, nor the hook on a host without namespaces", l.Name))
		return
	}
	if len(start) == 1 && programName(start[0]) == l.Name {
		if direct := l.findProgram(start[0]).start; direct != nil {
			start = direct
		}
	}
	s.Argv = slices.Concat(start, args)
}

// Close hands the host a login that was renewed at the last moment.
func (s *Setup) Close() error {
	if s == nil || s.stopWatch == nil {
		return nil
	}
	s.stopWatch()
	s.stopWatch = nil
	return s.login.sync(atEnd)
}

func (l Launch) etcPath(name string) string { return filepath.Join(cmp.Or(l.etc, "/etc"), name) }

// hostFolder is the agent's folder on the host.
func (l Launch) hostFolder(agent *spec.Agent) string {
	dir := cmp.Or(l.HostEnv.Get(agent.FolderVariable), filepath.Join(l.Home, agent.Folder))
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(l.Dir, dir)
	}
	return abspath.Real(dir)
}

func writeFiles(dir string, files map[string][]byte) error {
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// copyManaged copies an organisation's files, which the mount would hide. It
// follows links, and leaves out what the user, and so the agent, cannot read.
func copyManaged(from, to string, depth int) error {
	const maxDepth = 16
	info, err := os.Stat(from)
	switch {
	case err != nil || depth > maxDepth:
		return nil
	case info.Mode().IsRegular():
		data, err := os.ReadFile(from)
		if os.IsPermission(err) {
			return nil
		}
		if err != nil {
			return err
		}
		return os.WriteFile(to, data, info.Mode().Perm()&0o100|0o600)
	case info.Mode().Type() != fs.ModeDir:
		return nil
	}
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	entries, _ := os.ReadDir(from)
	for _, entry := range entries {
		if err := copyManaged(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()), depth+1); err != nil {
			return err
		}
	}
	return nil
}
