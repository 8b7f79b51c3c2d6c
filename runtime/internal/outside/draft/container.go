package draft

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
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

const (
	// NoProject stands in when the working folder is /, which as a project would open every volume.
	NoProject = container.Dir + "/no-project"
	// defaultPath is what engines give a process that sets none.
	defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// Container is what paddock-oci hands to a launcher that is a container's first process.
type Container struct {
	Process *container.Process
	Request *container.Request
}

// containerFacts looks at the container's mounts, its repository and the agent.
func (d *Draft) containerFacts(kernel policy.Host) (policy.Facts, error) {
	c, facts := d.Container.Request, d.Site.Facts(d.Loaded)
	mounts, err := container.ReadMounts()
	if err != nil {
		return facts, err
	}
	facts.Host = kernel
	facts.Protected = append(facts.Protected, policy.Protected{Path: container.Dir, Reason: "paddock's own files"})
	for _, path := range c.Protected {
		facts.Protected = append(facts.Protected, policy.Protected{Path: abspath.Real(path), Reason: "the host's paddock programs and policy"})
	}
	if err := container.CheckGrants(&facts, d.Loaded.Policy, mounts); err != nil {
		return facts, err
	}
	container.AddFolders(&facts, d.Loaded.Policy, mounts)
	d.layOutContainer(&facts)
	if d.Repo, err = gitrepo.Inspect(d.Site.Project.Root, d.Site.Dirs.Home, nil); err != nil {
		return facts, err
	}
	if d.Repo != nil {
		d.Repo.AddTo(&facts)
	}
	if err := d.findAgent(&facts); err != nil {
		return facts, err
	}
	if c.Operator != nil {
		return facts, d.checkModelHosts(facts)
	}
	return facts, nil
}

// ReadContainer is Read for a container. The policy comes with the request: any file here would be the image's or the project's.
func ReadContainer(process *container.Process) (*Draft, error) {
	c, err := container.ReadRequest(process.Channel)
	if err != nil {
		return nil, err
	}
	c.Env = withDefaults(c.Env)
	s := &site.Site{Config: site.Config{Command: c.Args}}
	if s.Env, err = c.OwnEnv(); err != nil {
		return nil, err
	}
	if s.Dir, err = site.RealFolder("."); err != nil {
		return nil, fmt.Errorf("the working folder: %w", err)
	}
	root := s.Dir
	if root == "/" {
		root, err = NoProject, os.Mkdir(NoProject, 0o500)
	} else {
		err = container.CheckProject(root)
	}
	if err != nil {
		return nil, err
	}
	s.Dirs = state.Dirs{Home: abspath.Real(filepath.Join("/", s.Env.Get("HOME"))), State: container.Dir + "/state", Runtime: container.Dir + "/run"}
	s.Project = s.Dirs.Project(root)

	d := &Draft{Site: s, Name: "container", Binary: container.Program, Container: &Container{Process: process, Request: c}}
	if d.Agent, err = agent.Recognise(c.Args, ""); err != nil {
		return nil, err
	}
	d.Loaded, err = load.Policy(load.Request{Project: root, Home: s.Dirs.Home, Documents: c.Layers()})
	return d, err
}

// withDefaults adds PATH, and the HOME that libcontainer found for this process in the image's /etc/passwd.
func withDefaults(env environ.Env) environ.Env {
	return env.With("PATH="+cmp.Or(env.Get("PATH"), defaultPath), "HOME="+cmp.Or(env.Get("HOME"), os.Getenv("HOME")))
}

func (d *Draft) layOutContainer(facts *policy.Facts) {
	place := func(path string) state.Place { return state.Place{Host: path, Inside: path} }
	// The command keeps the container's HOME. The layout's is one that paddock may rearrange, so it must be another.
	d.Layout = state.Layout{Home: place(d.Site.Project.Home()), Temp: place("/tmp"), Run: place(filepath.Join(d.Site.Dirs.RunDir(d.Name), "inside"))}
	if d.Agent != "" {
		d.Layout.Agent = place(container.Dir + "/agent")
		facts.Private = append(facts.Private, d.Layout.Agent.Inside)
	}
}

// checkModelHosts keeps an image's settings, variables and arguments from opening a
// host, or sending a key to one, that is neither the provider's nor in the policy.
func (d *Draft) checkModelHosts(facts policy.Facts) error {
	wanted, err := egress.ReroutedKeys(d.Loaded.Policy.Keys, d.Site.Env)
	if err != nil {
		return err
	}
	wanted = append(wanted, d.Needs.Addresses()...)
	if len(wanted) == 0 {
		return nil
	}
	// With no settings at all, an agent asks for its provider's hosts.
	stock, err := agent.Discover(agent.Launch{Name: d.Agent, Home: NoProject, Project: NoProject, Dir: NoProject, Layout: d.Layout})
	if err != nil {
		return err
	}
	facts.Hosts = stock.Hosts
	for _, key := range d.Loaded.Policy.Keys {
		facts.Hosts = append(facts.Hosts, key.Host)
	}
	plan, err := policy.Compile(d.Loaded.Policy, facts)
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

// ContainerEnvironment keeps the engine's environment, which is the container's own and not a host's.
func (d *Draft) ContainerEnvironment(given environ.Env, dir string) environ.Env {
	env := withDefaults(given).Set("PWD", dir)
	for _, name := range slices.Sorted(maps.Keys(d.Plan.Env.Set)) {
		// Only the operator may overrule what an exec asks for.
		if _, taken := given.Lookup(name); !taken || d.Container.Request.Operator != nil {
			env = env.Set(name, d.Plan.Env.Set[name])
		}
	}
	if d.Agent != "" && !slices.Contains(d.Plan.Private, "/tmp") && env.Get("TMPDIR") == "" {
		env = env.Set("TMPDIR", d.Layout.Agent.Inside) // neither agent starts without a temp folder
	}
	return env.With("PATH="+filepath.Dir(d.PaddockInside())+":"+env.Get("PATH"), InsideVariable+"="+d.Layout.Run.Inside)
}
