package claude

import (
	"cmp"
	"path"
	"reflect"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/internal/secrets"
	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/internal/rules"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

const (
	// remoteFile is Claude's cache of the settings that an organisation's server gave it.
	remoteFile     = "remote-settings.json"
	managedServers = "managed-mcp.json"
)

// organisation is the managed settings, lowest first.
type organisation []managed

type managed struct {
	// name is relative to the folder under /etc, or empty for remoteFile.
	name, path string
	settings   tree.Map
}

func readOrganisation(l spec.Launch) (files organisation) {
	add := func(name, file string) {
		data, _ := l.Read(file)
		if settings, _ := tree.ParseJSON(data); len(settings) > 0 {
			files = append(files, managed{name, file, settings})
		}
	}
	names := []string{managedServers, "managed-settings.json"}
	for _, name := range l.List(path.Join(l.Etc, "managed-settings.d")) {
		if path.Ext(name) == ".json" {
			names = append(names, "managed-settings.d/"+name)
		}
	}
	for _, name := range names {
		add(name, path.Join(l.Etc, name))
	}
	add("", path.Join(l.Folder, remoteFile))
	return files
}

// sets names the file that gives a key this value, unless a higher one gives it another.
func (files organisation) sets(value any, keys ...string) string {
	for _, file := range slices.Backward(files) {
		if found := tree.At[any](file.settings, keys...); found == value {
			return file.path
		} else if found != nil {
			break
		}
	}
	return ""
}

func (files organisation) setsGateway() bool {
	return slices.ContainsFunc(files, func(file managed) bool { return tree.At[string](file.settings, "env", baseURL) != "" })
}

// honour keeps the managed settings in force under a projection, or says why they cannot be.
func (files organisation) honour(plan *policy.Plan, mode string, env environ.Env, o spec.Options, p *spec.Projection) error {
	if file := files.sets(true, "sandbox", "enabled"); file != "" && o.Fenced {
		return spec.Clash(file, "require Claude's own sandbox, which cannot start inside paddock's", "")
	}
	if file := files.sets("disable", "permissions", "disableBypassPermissionsMode"); file != "" && mode == bypass {
		return spec.Clash(file, "forbid bypassPermissions, which the posture allow needs", "Use --posture ask")
	}
	if file := files.onlyManagedHooks(); file != "" {
		switch {
		case !files.shutsOutHook(o):
			// Our file turns hooks back on; this keeps everyone else's off.
			p.Managed["managed-settings.d/zz-paddock-hooks.json"] = tree.FormatJSON(tree.Map{"allowManagedHooksOnly": true})
		case rules.NeedHook(plan):
			return spec.Clash(file, "allow only managed hooks, and here the policy's command rules and roles need another", "")
		default:
			p.Notices = append(p.Notices, "your organisation allows Claude only managed hooks, so here paddock's does not run, and web search is off")
		}
	}
	for _, file := range files {
		inside, hadSecrets := localSettings(file.settings, env)
		switch {
		case file.name == "" || reflect.DeepEqual(inside, file.settings):
		case o.Managed:
			p.Managed[file.name] = tree.FormatJSON(inside)
		case hadSecrets:
			return spec.Exposed(file.path)
		}
	}
	return nil
}

// localSettings copies settings for the inside of a sandbox, where env has the variables that lead to the model.
func localSettings(settings tree.Map, env environ.Env) (inside tree.Map, hadSecrets bool) {
	inside = tree.Clone(settings)
	hadSecrets = len(secrets.Scrub(inside)) > 0
	for name := range tree.At[tree.Map](settings, "env") {
		if value := env.Get(name); routesModel(name) && value != "" {
			tree.Overlay(inside, tree.Map{"env": tree.Map{name: value}})
		} else if routesModel(name) || routesNetwork(name) {
			delete(tree.At[tree.Map](inside, "env"), name)
		}
	}
	return inside, hadSecrets
}

func (files organisation) onlyManagedHooks() (file string) {
	return cmp.Or(files.sets(true, "disableAllHooks"), files.sets(true, "allowManagedHooksOnly"))
}

// shutsOutHook reports whether paddock's hook cannot be made a managed one. The server's settings displace every file.
func (files organisation) shutsOutHook(o spec.Options) bool {
	file := files.onlyManagedHooks()
	return file != "" && (!o.Managed || path.Base(file) == remoteFile)
}
