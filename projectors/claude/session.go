package claude

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/internal/secrets"
	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/internal/servers"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// session is one launch of Claude, with what it would have found on the host.
type session struct {
	launch     spec.Launch
	invocation invocation
	needs      spec.Needs
	// user and flagged are the user's settings and those of --settings, without secrets.
	user, flagged tree.Map
	organisation  organisation
	// hostState and login are the host's stateFile and loginFile.
	hostState, login tree.Map
	// env is what Claude would see on the host, with the variables that its settings set.
	// standIns replace those that hold a credential.
	env, standIns environ.Env
	gateway       spec.Gateway
}

func open(l spec.Launch) (spec.Session, error) {
	c := &session{launch: l, invocation: parse(l.Args), env: l.Env, organisation: readOrganisation(l)}
	if c.invocation.SignsIn {
		return c.signIn(), nil
	}
	c.needs = spec.Needs{
		Env: l.Env.Keep(harmlessVariable), Resumes: c.invocation.Resumes,
		Saved: c.savedFiles(), Interactive: !c.invocation.Headless,
		Chatter: []string{apiHost, "downloads.claude.ai", "mcp-proxy.anthropic.com", "raw.githubusercontent.com", "datadoghq.com"},
		Settings: spec.Settings{
			Links: []string{"CLAUDE.md", "agents", "commands", "skills", "rules", "output-styles", "hooks", "scripts", "themes", "workflows", "keybindings.json"},
			Mixed: map[string][]string{"plugins": {"data", "store"}},
			// Claude prefers this to stateFile.
			Absent: []string{".config.json"},
		},
	}
	c.needs.Probes = []string{l.Inside + ".lock", path.Join(l.Inside, remoteFile), path.Join(l.Inside, "plugins") + "/", path.Join(l.Folder, "plugins") + "/"}
	err := c.readSettings()
	if err == nil {
		c.gateway, err = spec.ParseGateway(c.env.Get(baseURL), baseURL, baseURL)
	}
	if err != nil {
		return nil, err
	}
	// Claude too takes a broken file for a first start.
	c.hostState, c.login = c.readJSON(c.hostStateFile()), c.readJSON(path.Join(l.Folder, loginFile))
	c.chooseKey()
	c.keepCredentialsOutside()
	c.nameOtherLogins()
	c.findInstructions()
	c.findExtensions()
	return c, nil
}

func (c *session) Needs() spec.Needs { return c.needs }

func (c *session) readJSON(file string) tree.Map {
	data, _ := c.launch.Read(file)
	parsed, _ := tree.ParseJSON(data)
	return parsed
}

func (c *session) hostStateFile() string {
	if c.launch.Env.Get("CLAUDE_CONFIG_DIR") != "" {
		return path.Join(c.launch.Folder, stateFile)
	}
	return path.Join(c.launch.Home, stateFile)
}

func (c *session) signIn() spec.Session {
	return spec.SignIn{Args: c.launch.Args, Env: []string{"DISABLE_AUTOUPDATER=1"}, Hosts: providerHosts(), Files: []spec.SignInFile{
		{Name: loginFile, Host: path.Join(c.launch.Folder, loginFile)},
		{Name: stateFile, Host: c.hostStateFile(), Keys: []string{"primaryApiKey", "oauthAccount", keyAnswers}},
	}}
}

func (c *session) readSettings() error {
	file := path.Join(c.launch.Folder, settingsFile)
	data, err := c.launch.Read(file)
	if err == nil {
		c.user, err = tree.ParseJSON(data)
	}
	if err != nil {
		return fmt.Errorf("%s: %w; correct or remove it", file, err)
	}
	c.takeEnv(file, c.user, true)
	if err := c.readFlagged(); err != nil {
		return fmt.Errorf("claude --settings: %w", err)
	}
	c.needs.Settings.Copies = map[string][]byte{settingsFile: tree.FormatJSON(c.user), remoteFile: nil}
	for _, file := range c.organisation {
		inside := tree.Clone(file.settings)
		if c.takeEnv(file.path, inside, true); file.name == "" {
			c.needs.Settings.Copies[remoteFile] = tree.FormatJSON(inside)
		}
	}
	return nil
}

func (c *session) readFlagged() (err error) {
	data, inProject := []byte(c.invocation.Settings), false
	if len(data) > 0 && !strings.HasPrefix(strings.TrimSpace(c.invocation.Settings), "{") {
		if data, inProject, err = c.launch.ReadNamed(c.invocation.Settings); err != nil {
			return err
		}
	}
	if c.flagged, err = tree.ParseJSON(data); err == nil {
		// A file that a sandbox could have written does not choose where the key goes.
		c.takeEnv("--settings", c.flagged, !inProject)
		if !inProject {
			servers.AddHooks(&c.needs, c.flagged["hooks"])
		}
	}
	return err
}

func routesNetwork(name string) bool {
	return strings.HasSuffix(strings.ToUpper(name), "_PROXY") || name == "NODE_EXTRA_CA_CERTS"
}

// takeEnv moves the variables that would bypass the proxy out of settings, and removes their other secrets.
func (c *session) takeEnv(source string, settings tree.Map, trusted bool) {
	variables := tree.At[tree.Map](settings, "env")
	for name, value := range variables {
		text, isText := value.(string)
		if isText && trusted {
			c.env = c.env.Set(name, text)
		}
		if isText && trusted && routesNetwork(name) {
			c.needs.ProxyEnv = append(c.needs.ProxyEnv, name+"="+text)
		}
		if routesModel(name) || routesNetwork(name) {
			delete(variables, name)
		}
	}
	servers.NoteHidden(&c.needs, source, secrets.Scrub(settings))
}

func (c *session) Project(plan *policy.Plan, o spec.Options) (*spec.Projection, error) {
	inv, flagged := c.invocation, tree.Clone(o.Chosen)
	tree.Merge(flagged, c.flagged)
	o.Instructions = inv.Instructions
	if inv.InstructionsFile != "" {
		data, _, err := c.launch.ReadNamed(inv.InstructionsFile)
		if err != nil {
			return nil, fmt.Errorf("claude --append-system-prompt-file: %w", err)
		}
		o.Instructions = string(data)
	}
	if c.launch.OnlySkills {
		tree.Merge(flagged, tree.Map{"permissions": tree.Map{"deny": []any{"Skill"}}})
	}
	if c.organisation.shutsOutHook(o) && !plan.NetworkIsOpen() {
		tree.Merge(flagged, tree.Map{"permissions": tree.Map{"deny": []any{"WebSearch"}}})
	}
	if !plan.CheckNet(apiHost, 443).Permits() {
		// WebFetch would first ask that host about the domain. The network rules judge it in its place.
		flagged["skipWebFetchPreflight"] = true
	}
	// The projected flag would override a careful default from the user's settings.
	preferred := cmp.Or(tree.At[string](flagged, "permissions", "defaultMode"), tree.At[string](c.user, "permissions", "defaultMode"))
	if inv.Mode == "" && preferred == "plan" {
		inv.Mode = preferred
	}
	p, err := project(plan, inv, tree.FormatJSON(flagged), o)
	if err != nil {
		return nil, err
	}
	env := c.standIns
	if c.gateway.URL != "" {
		env = env.Set(baseURL, c.gateway.Inside(o))
	}
	mode, _ := chooseMode(plan.Posture, inv.Mode)
	if err := c.organisation.honour(plan, mode, env, o, p); err != nil {
		return nil, err
	}
	p.State = map[string][]byte{stateFile: c.state(), loginFile: nil}
	if c.needs.Subscription != nil {
		p.State[loginFile] = tree.FormatJSON(c.standInLogin())
	}
	// The program and its plugins are read-only inside.
	p.Env = env.With("CLAUDE_CODE_TMPDIR="+c.launch.Temp, "DISABLE_AUTOUPDATER=1", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1")
	if o.Fenced {
		// Without it, Claude refuses bypassPermissions to root.
		p.Env = append(p.Env, "IS_SANDBOX=1")
	}
	return p, nil
}
