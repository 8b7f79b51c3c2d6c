// Package draft gathers the facts about a project and a host, and compiles the plan from them.
// On a host it only reads.
package draft

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/agent"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/host"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/load"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/team"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/toolchain"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/view"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// OwnRoot holds paddock's own folders in a sandbox that has mounts.
const OwnRoot = "/run/paddock"

// InsideVariable names the per-run folder inside a sandbox.
const InsideVariable = "PADDOCK_SANDBOX"

// The files of the per-run folder.
const (
	PlanFile     = "plan.json"
	InsideSocket = "inside.sock"
)

// Draft is a sandbox on paper: its plan, and the findings that went into it.
type Draft struct {
	// These do not depend on the kernel. Read sets them.
	Site        *site.Site
	Loaded      load.Result
	Name, Agent string
	Binary      string
	// TempRoot holds the TempFolders on the host.
	TempRoot string
	// Container is nil except under paddock-oci.
	Container *Container

	// Compile sets the rest.
	Plan   *policy.Plan
	Layout state.Layout
	// Links are the host's links among the system folders, such as /bin.
	Links []wire.Mount
	Repo  *gitrepo.Repo
	Tools toolchain.Needs
	Needs agent.Needs
	// Skills are those that the role names.
	Skills []team.Skill

	// secretsInGit are the files of settings whose credential cannot be hidden.
	secretsInGit []string
}

// Read finds the project and loads its policy. It fails if that is bad or untrusted.
func Read(cfg site.Config) (*Draft, error) {
	s, err := site.Locate(cfg)
	if err != nil {
		return nil, err
	}
	d := &Draft{Site: s, Name: cfg.Name, TempRoot: filepath.Join(tempParent(s), "paddock-"+randomWord())}
	if d.Name == "" {
		d.Name = "run-" + randomWord()
	}
	if err := state.CheckName(d.Name); err != nil {
		return nil, err
	}
	if d.Agent, err = agent.Recognise(cfg.Command, cfg.Agent); err != nil {
		return nil, err
	}
	if d.Binary, err = s.Binary(); err != nil {
		return nil, err
	}
	request, notices, err := s.RunRequest()
	if err != nil {
		return nil, err
	}
	request.Options.Permits = append(request.Options.Permits, d.addedFolders()...)
	d.Loaded, err = load.Policy(request)
	d.Loaded.Notices = notices
	return d, err
}

func randomWord() string { return strings.ToLower(rand.Text()[:8]) }

// Compile returns a new draft with the plan for this kernel.
func (d *Draft) Compile(kernel policy.Host) (*Draft, error) {
	next := &Draft{Site: d.Site, Loaded: d.Loaded, Name: d.Name, Agent: d.Agent, Binary: d.Binary, TempRoot: d.TempRoot, Container: d.Container}
	gather := next.hostFacts
	if d.Container != nil {
		gather = next.containerFacts
	}
	facts, err := gather(kernel)
	if err != nil {
		return nil, err
	}
	next.Plan, err = policy.CompileFirst(d.Loaded.Policy, facts)
	next.findSecretsInGit()
	return next, err
}

// hostFacts looks at the system folders, the person's tools, the repository and the agent.
func (d *Draft) hostFacts(kernel policy.Host) (policy.Facts, error) {
	facts := d.Site.Facts(d.Loaded)
	facts.Host, facts.Private = kernel, d.layOut(kernel)
	facts.Off = []string{d.Site.Dirs.Config, d.Site.Dirs.State, d.Site.Dirs.Runtime}
	// The person runs this binary outside, and the agent's hook runs it inside.
	facts.Protected = append(facts.Protected, policy.Protected{Path: d.Binary, Reason: "the paddock binary"})
	secrets := make(chan []string, 1)
	go func() { secrets <- host.Secrets() }()
	facts.System, d.Links = host.System(d.Site.Dirs.Home)
	d.Tools = toolchain.Discover(d.Site.Env, d.Site.Dirs.Home, d.Site.Project.Root, d.Layout, d.Loaded.Policy.OwnCaches)

	var err error
	if d.Repo, err = gitrepo.Inspect(d.Site.Project.Root, d.Site.Dirs.Home, d.Site.Env); err != nil {
		return facts, err
	}
	if d.Repo != nil {
		d.Repo.AddTo(&facts)
	}
	if err := d.findAgent(&facts); err != nil {
		return facts, err
	}
	skills, err := d.findSkills()
	if err != nil {
		return facts, err
	}
	facts.System = slices.Concat(facts.System, skills, d.Tools.Read, d.Needs.Read, []string{d.Binary, d.Layout.Run.Inside})
	facts.Secrets = slices.Concat(host.Spare(d.Site.Project.Root, <-secrets, view.ListHost), d.Tools.Secrets, d.Needs.Secrets)
	d.proposeHome(&facts)
	return facts, nil
}

// layOut places paddock's own folders, and returns the writable ones as seen inside.
func (d *Draft) layOut(kernel policy.Host) []string {
	place := func(hostPath, name string) state.Place {
		if kernel.Namespaces {
			return state.Place{Host: hostPath, Inside: filepath.Join(OwnRoot, name)}
		}
		return state.Place{Host: hostPath, Inside: hostPath}
	}
	d.Layout.Home = place(d.Site.Project.Home(), "home")
	d.Layout.Run = place(filepath.Join(d.Site.Dirs.RunDir(d.Name), "inside"), "run")
	private := []string{d.Layout.Home.Inside}
	if d.Agent != "" {
		d.Layout.Agent = place(d.agentFolder(), "agent")
		private = append(private, d.Layout.Agent.Inside)
	}
	for _, folder := range d.TempFolders() {
		if !kernel.Namespaces {
			folder.Inside = folder.Host
		}
		if d.Layout.Temp.Inside == "" {
			d.Layout.Temp = folder
		}
		private = append(private, folder.Inside)
	}
	return private
}

// PaddockInside is the binary's name on the sandbox's PATH.
func (d *Draft) PaddockInside() string { return filepath.Join(d.Layout.Run.Inside, "bin", "paddock") }

// Notices names the flags and saved answers that have no effect, and the files that git wants and the plan hides.
func (d *Draft) Notices() []string {
	notices := slices.Concat(d.Loaded.Notices, d.historyNotices(), d.serverNotices())
	for _, permit := range d.Plan.Permits {
		if decision := d.Plan.CheckPermit(permit); !decision.Permits() {
			notices = append(notices, fmt.Sprintf("%s (%s) has no effect: %s", permit.Words(), permit.Source, decision.Rule))
		}
	}
	if d.Repo != nil {
		for _, withheld := range d.Repo.Withheld {
			if !d.Plan.Check(policy.Read, withheld.Path).Permits() {
				notices = append(notices, fmt.Sprintf("git wants %s, which stays hidden: %s", printable.Text(withheld.Path), withheld.Advice))
			}
		}
	}
	return notices
}
