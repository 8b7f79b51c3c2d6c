package sandbox

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/agent"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/container"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/egress"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/load"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

const (
	// noProject stands in when the working folder is /, which as a project would open every volume.
	noProject = container.Dir + "/no-project"
	// defaultPath is what engines give a process that sets none.
	defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// draftContainer compiles the plan from the request and the mounts. It reads no policy file: any would be the image's or the project's.
func draftContainer(c *contained, kernel policy.Host) (*draft, error) {
	in, err := containerIntent(c)
	if err != nil {
		return nil, err
	}
	mounts, err := container.ReadMounts()
	if err != nil {
		return nil, err
	}
	d := &draft{intent: in}
	facts := in.factsOf(in.loaded)
	facts.Host = kernel
	facts.Protected = append(facts.Protected, policy.Protected{Path: container.Dir, Reason: "paddock's own files"})
	for _, path := range c.Protected {
		facts.Protected = append(facts.Protected, policy.Protected{Path: abspath.Real(path), Reason: "the host's paddock programs and policy"})
	}
	if err := container.CheckGrants(&facts, in.loaded.Policy, mounts); err != nil {
		return nil, err
	}
	container.AddFolders(&facts, in.loaded.Policy, mounts)
	d.layOutContainer(&facts)
	if d.repo, err = gitrepo.Inspect(in.project.Root, in.dirs.Home, nil); err != nil {
		return nil, err
	}
	if d.repo != nil {
		d.repo.AddTo(&facts)
	}
	if d.needs, err = agent.Discover(d.agentLaunch()); err != nil {
		return nil, err
	}
	facts.Protected, facts.Hosts = append(facts.Protected, d.needs.Protected...), d.needs.Hosts
	if c.Operator != nil {
		if err := d.checkModelHosts(facts); err != nil {
			return nil, err
		}
	}
	d.plan, err = policy.Compile(in.loaded.Policy, facts)
	return d, err
}

func containerIntent(c *contained) (*intent, error) {
	c.Env = withDefaults(c.Env)
	s := &site{cfg: Config{Command: c.Args}}
	var err error
	if s.env, err = c.OwnEnv(); err != nil {
		return nil, err
	}
	if s.dir, err = realFolder("."); err != nil {
		return nil, fmt.Errorf("the working folder: %w", err)
	}
	root := s.dir
	if root == "/" {
		root, err = noProject, os.Mkdir(noProject, 0o500)
	} else {
		err = container.CheckProject(root)
	}
	if err != nil {
		return nil, err
	}
	s.dirs = state.Dirs{Home: abspath.Real(filepath.Join("/", s.env.Get("HOME"))), State: container.Dir + "/state", Runtime: container.Dir + "/run"}
	s.project = s.dirs.Project(root)

	in := &intent{site: s, name: "container", binary: container.Program, contained: c}
	if in.agent, err = agent.Recognise(c.Args, ""); err != nil {
		return nil, err
	}
	in.loaded, err = load.Policy(load.Request{Project: root, Home: s.dirs.Home, Documents: c.Layers()})
	return in, err
}

// withDefaults adds PATH, and the HOME that libcontainer found for this process in the image's /etc/passwd.
func withDefaults(env environ.Env) environ.Env {
	return env.With("PATH="+cmp.Or(env.Get("PATH"), defaultPath), "HOME="+cmp.Or(env.Get("HOME"), os.Getenv("HOME")))
}

func (d *draft) layOutContainer(facts *policy.Facts) {
	place := func(path string) state.Place { return state.Place{Host: path, Inside: path} }
	// The command keeps the container's HOME. The layout's is one that paddock may rearrange, so it must be another.
	d.layout = state.Layout{Home: place(d.project.Home()), Temp: place("/tmp"), Run: place(filepath.Join(d.dirs.RunDir(d.name), "inside"))}
	if d.agent != "" {
		d.layout.Agent = place(container.Dir + "/agent")
		facts.Private = append(facts.Private, d.layout.Agent.Inside)
	}
}

// checkModelHosts keeps an image's settings, variables and arguments from opening a
// host, or sending a key to one, that is neither the provider's nor in the policy.
func (d *draft) checkModelHosts(facts policy.Facts) error {
	wanted, err := egress.ReroutedKeys(slices.Concat(d.needs.Keys, d.loaded.Policy.Keys), d.env.With(d.needs.KeyEnv...))
	if err != nil {
		return err
	}
	wanted = append(wanted, d.needs.Hosts...)
	if len(wanted) == 0 {
		return nil
	}
	// With no settings at all, an agent asks for its provider's hosts.
	stock, err := agent.Discover(agent.Launch{Name: d.agent, Home: noProject, Project: noProject, Dir: noProject, Layout: d.layout})
	if err != nil {
		return err
	}
	facts.Hosts = stock.Hosts
	for _, key := range d.loaded.Policy.Keys {
		facts.Hosts = append(facts.Hosts, key.Host)
	}
	plan, err := policy.Compile(d.loaded.Policy, facts)
	if err != nil {
		return err
	}
	for _, address := range wanted {
		name, port, _ := net.SplitHostPort(address)
		number, _ := strconv.Atoi(port)
		if !slices.Contains(facts.Hosts, address) && !plan.CheckNet(name, number).Permits() {
			return fmt.Errorf("the container's settings send model traffic to %q, which the operator's policy does not allow.\n  If that is meant, add it to network.allow there", address)
		}
	}
	return nil
}

// containerEnvironment keeps the engine's environment, which is the container's own and not a host's.
func (d *draft) containerEnvironment(given environ.Env, dir string) environ.Env {
	env := withDefaults(given).Set("PWD", dir)
	for _, name := range slices.Sorted(maps.Keys(d.plan.Env.Set)) {
		// Only the operator may overrule what an exec asks for.
		if _, taken := given.Lookup(name); !taken || d.contained.Operator != nil {
			env = env.Set(name, d.plan.Env.Set[name])
		}
	}
	if d.agent != "" && !slices.Contains(d.plan.Private, "/tmp") && env.Get("TMPDIR") == "" {
		env = env.Set("TMPDIR", d.layout.Agent.Inside) // neither agent starts without a temp folder
	}
	return env.With("PATH="+filepath.Dir(d.paddockInside())+":"+env.Get("PATH"), insideVariable+"="+d.layout.Run.Inside)
}

// containerFence checks a granted write in the first scratch folder. A bundle may leave none.
func (d *draft) containerFence() wire.Fence {
	fence := wire.Fence{Outside: d.layout.Run.Inside}
	if len(d.plan.Private) > 0 {
		fence.Brokered = d.plan.Private[0]
		if slices.Contains(d.plan.Direct, policy.Grant{Path: fence.Brokered, Write: true}) {
			fence.Direct = fence.Brokered
		}
	}
	return fence
}
