package agent

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// Request is a launch whose plan and proxy are ready.
type Request struct {
	Plan *policy.Plan
	// Env is the command's environment so far, and ProxyEnv the part of it that the proxy added.
	Env, ProxyEnv environ.Env
	// Paddock is the binary's path inside.
	Paddock string
	// Role is Markdown that follows the plan's summary in the system prompt.
	Role      string
	Proposals Proposals
}

// Proposals takes changes to the person's own files for their review. proposal.Store is one.
type Proposals interface {
	Patch(path string, changes []tree.Change) (id string, err error)
	Amend(path string, change func(content []byte) ([]byte, error)) (id string, err error)
}

// Setup is how to start the agent. Close it when the sandbox has ended.
type Setup struct {
	Argv []string
	// Env overrides every other source of variables.
	Env []string
	// Etc maps a name under /etc to the host folder to mount there, read-only.
	Etc     map[string]string
	Notices []string

	needs   Needs
	request Request
	signIn  *signIn
	choices choices
	saved   []savedFile
	// notes is the agent's memory at the start.
	notes map[string][]byte

	mu sync.Mutex
	// proposed has a line for the person about each file of theirs with a proposal from this run.
	proposed map[string]string
}

// Prepare fills the agent's folder, and writes this run's projection below Layout.Run.
func (n Needs) Prepare(r Request) (_ *Setup, err error) {
	l, s := n.launch, &Setup{needs: n, request: r, proposed: map[string]string{}}
	if s.choices, err = l.readChoices(); err != nil {
		return nil, err
	}
	projection, err := n.session.Project(r.Plan, spec.Options{
		ProxyEnv: r.ProxyEnv, Role: r.Role, Chosen: s.chosenInProject(),
		Hook:    projectors.HookCommand(r.Paddock, "--agent", l.Name, "--sandbox", l.Layout.Run.Inside),
		Fenced:  r.Plan.Host.Namespaces || r.Plan.Host.LandlockABI > 0,
		Managed: r.Plan.Host.Namespaces,
		Dir:     filepath.Join(l.Layout.Run.Inside, "agent"),
	})
	if err != nil {
		return nil, err
	}
	s.Env, s.Notices = projection.Env, slices.Concat(projection.Notices, r.Plan.LeftOut())
	if n.agent.FolderVariable != "" {
		s.Env = append(s.Env, n.agent.FolderVariable+"="+l.Layout.Agent.Inside)
	}
	s.setArgv(l, projection.Args)
	dir, err := openFolder(l.Layout.Agent.Host)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	if n.SignIn != nil {
		return s, s.beginSignIn(dir, r)
	}
	if err := s.fill(dir, projection.State); err != nil {
		return nil, err
	}
	return s, s.writeProjection(projection)
}

// fill puts the person's settings, memory and conversations in the agent's folder.
func (s *Setup) fill(dir folder, files map[string][]byte) error {
	n := s.needs
	for name, content := range n.settings.copies {
		n.settings.copies[name] = s.withChoices(name, content, false)
	}
	if err := n.settings.install(dir); err != nil {
		return fmt.Errorf("copying your %s settings: %w", n.agent.Name, err)
	}
	for name, content := range files {
		if err := dir.put(name, s.withChoices(name, content, true)); err != nil {
			return err
		}
	}
	if err := s.bringNotes(dir); err != nil {
		return fmt.Errorf("copying your %s memory: %w", n.agent.Name, err)
	}
	if err := n.bringConversations(dir); err != nil {
		return fmt.Errorf("bringing in the conversation to resume: %w", err)
	}
	return n.settings.linkHome(dir, s.request.Plan)
}

func (s *Setup) writeProjection(projection *spec.Projection) error {
	l, etc := s.needs.launch, s.needs.agent.Etc
	run := filepath.Join(l.Layout.Run.Host, "agent")
	if err := writeFiles(run, projection.Files); err != nil || projection.Managed == nil {
		return err
	}
	managed := filepath.Join(run, "etc")
	if err := copyManaged(l.etcPath(etc), managed, 0); err != nil {
		return fmt.Errorf("copying your organisation's %s settings: %w", l.Name, err)
	}
	s.Etc = map[string]string{etc: managed}
	return writeFiles(managed, projection.Managed)
}

// FinishSignIn hands the host a login that the command made. succeeded says that it ran, and ended with status 0.
func (s *Setup) FinishSignIn(succeeded bool) error {
	if s.signIn == nil || !succeeded {
		return nil
	}
	return s.signIn.finish()
}

// Collect keeps the choices of a run that has ended, and proposes its memory. It returns what to tell the person.
func (s *Setup) Collect() (lines []string) {
	if s.signIn != nil {
		return nil
	}
	dir, err := openFolder(s.needs.launch.Layout.Agent.Host)
	if err == nil {
		defer dir.Close()
		err = s.collect(dir)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if lines = slices.Sorted(maps.Values(s.proposed)); err != nil {
		lines = append(lines, "not all that the agent saved was kept: "+err.Error())
	}
	return lines
}

// Close waits for a renewal of the login, and says if the last one failed.
func (s *Setup) Close() error { return s.needs.subscription.close() }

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
