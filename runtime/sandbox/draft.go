package sandbox

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/agent"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/host"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/load"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/toolchain"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/view"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// ownRoot holds paddock's own folders in a sandbox that has mounts.
const ownRoot = "/run/paddock"

// intent is a Config with its policy read: everything that does not depend on the kernel.
type intent struct {
	*site
	loaded      load.Result
	name, agent string
	binary      string
	// tempRoot is for the temp folder and shm on the host, should they not be mounts.
	tempRoot string
	// contained is nil except under paddock-oci.
	contained *contained
}

func newIntent(cfg Config) (*intent, error) {
	site, err := locate(cfg)
	if err != nil {
		return nil, err
	}
	in := &intent{site: site, name: cfg.Name, tempRoot: filepath.Join(site.tempParent(), "paddock-"+randomWord())}
	if in.name == "" {
		in.name = "run-" + randomWord()
	}
	if err := state.CheckName(in.name); err != nil {
		return nil, err
	}
	if in.agent, err = agent.Recognise(cfg.Command, cfg.Agent); err != nil {
		return nil, err
	}
	if in.binary, err = site.binary(); err != nil {
		return nil, err
	}
	in.loaded, err = load.Policy(site.policyRequest())
	return in, err
}

func randomWord() string { return strings.ToLower(rand.Text()[:8]) }

// draft is an intent compiled for a kernel, with the findings that went into the plan. Making one changes nothing.
type draft struct {
	*intent
	plan   *policy.Plan
	layout state.Layout
	// shm stands in for /dev/shm where that cannot be a mount.
	shm   string
	links []wire.Mount
	repo  *gitrepo.Repo
	tools toolchain.Needs
	needs agent.Needs

	// setup is nil until init's instructions have been written.
	setup        *wire.Setup
	setupNotices []string
}

// factsOf is what every plan starts from, be it for a run, a container or the gate.
func (s *site) factsOf(loaded load.Result) policy.Facts {
	return policy.Facts{
		Project: s.project.Root, Home: s.dirs.Home,
		Links: loaded.Links, Protected: slices.Clone(loaded.Protected), IgnoresCase: loaded.IgnoresCase,
	}
}

func (in *intent) compile(kernel policy.Host) (*draft, error) {
	d := &draft{intent: in}
	facts := in.factsOf(in.loaded)
	facts.Host, facts.Private = kernel, d.layOut(kernel)
	facts.Off = []string{in.dirs.Config, in.dirs.State, in.dirs.Runtime}
	// The person runs this binary outside, and the agent's hook runs it inside.
	facts.Protected = append(facts.Protected, policy.Protected{Path: in.binary, Reason: "the paddock binary"})
	secrets := make(chan []string, 1)
	go func() { secrets <- host.Secrets() }()
	facts.System, d.links = host.System(in.dirs.Home)
	d.tools = toolchain.Discover(in.env, in.dirs.Home, in.project.Root, d.layout)

	var err error
	if d.repo, err = gitrepo.Inspect(in.project.Root, in.dirs.Home, in.env); err != nil {
		return nil, err
	}
	if d.repo != nil {
		d.repo.AddTo(&facts)
	}
	if in.agent != "" {
		if d.needs, err = agent.Discover(d.agentLaunch()); err != nil {
			return nil, err
		}
	}
	facts.System = slices.Concat(facts.System, d.tools.Read, d.needs.Read, []string{in.binary, d.layout.Run.Inside})
	facts.Protected = append(facts.Protected, d.needs.Protected...)
	facts.Secrets = append(host.Spare(in.project.Root, <-secrets, view.ListHost), d.tools.Secrets...)
	facts.Hosts = d.needs.Hosts
	d.plan, err = policy.Compile(in.loaded.Policy, facts)
	return d, err
}

// layOut places paddock's own folders, and returns the writable ones as seen inside.
func (d *draft) layOut(kernel policy.Host) []string {
	place := func(hostPath, name string) state.Place {
		if kernel.Namespaces {
			return state.Place{Host: hostPath, Inside: filepath.Join(ownRoot, name)}
		}
		return state.Place{Host: hostPath, Inside: hostPath}
	}
	d.layout.Home = place(d.project.Home(), "home")
	d.layout.Run = place(filepath.Join(d.dirs.RunDir(d.name), "inside"), "run")
	private := []string{d.layout.Home.Inside}
	if d.agent != "" {
		d.layout.Agent = place(d.project.Agent(d.agent), "agent")
		private = append(private, d.layout.Agent.Inside)
	}
	if kernel.Namespaces {
		d.layout.Temp.Inside = "/tmp"
		return append(private, scratchFolders()...)
	}
	d.layout.Temp, d.shm = place(filepath.Join(d.tempRoot, "tmp"), ""), filepath.Join(d.tempRoot, "shm")
	return append(private, d.layout.Temp.Inside, d.shm)
}

func (s *site) tempParent() string {
	if dir := s.env.Get("TMPDIR"); filepath.IsAbs(dir) {
		if real, err := realFolder(dir); err == nil && !abspath.Within(s.project.Root, real) {
			return real
		}
	}
	return abspath.Real("/tmp")
}

func scratchFolders() []string { return []string{"/tmp", "/var/tmp", "/dev/shm"} }

func (d *draft) agentLaunch() agent.Launch {
	return agent.Launch{Name: d.agent, Argv: d.cfg.Command, HostEnv: d.env,
		Home: d.dirs.Home, Project: d.project.Root, Dir: d.workDir(), Layout: d.layout}
}

// workDir is where the command starts: the caller's folder, unless that is outside the project.
func (s *site) workDir() string {
	if abspath.Within(s.project.Root, s.dir) {
		return s.dir
	}
	return s.project.Root
}

// paddockInside is the binary's name on the sandbox's PATH.
func (d *draft) paddockInside() string { return filepath.Join(d.layout.Run.Inside, "bin", "paddock") }

func (d *draft) notices() []string {
	var notices []string
	if d.repo != nil {
		for _, withheld := range d.repo.Withheld {
			if !d.plan.Check(policy.Read, withheld.Path).Permits() {
				notices = append(notices, fmt.Sprintf("git wants %s, which stays hidden: %s", printable.Text(withheld.Path), withheld.Advice))
			}
		}
	}
	return notices
}
