package codex

import (
	"fmt"
	"path"
	"reflect"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/paddock-sandbox/paddock/internal/secrets"
	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// managedFile outranks flags, as requirementsFile does. The configFile beside them is the lowest layer.
const managedFile = "managed_config.toml"

// organisation is the files under /etc, by name.
type organisation map[string]tree.Map

func readOrganisation(l spec.Launch) (organisation, error) {
	files := organisation{}
	for _, name := range []string{configFile, managedFile, requirementsFile} {
		data, err := l.Read(path.Join(l.Etc, name))
		if err == nil && data != nil {
			files[name], err = parseTOML(path.Join(l.Etc, name), data)
		}
		if err != nil && name == requirementsFile || files[name] == nil && data != nil {
			return nil, err
		}
	}
	return files, nil
}

func (files organisation) setsGateway(provider string) bool {
	return slices.ContainsFunc([]string{managedFile, requirementsFile}, func(name string) bool {
		return files[name]["openai_base_url"] != nil || tree.At[any](files[name], "model_providers", provider, "base_url") != nil
	})
}

// localOrganisation returns the files that have to differ inside, which takes a mount.
func (c *session) localOrganisation(o spec.Options) (map[string][]byte, error) {
	changed := map[string][]byte{}
	for name, config := range c.organisation {
		inside := tree.Clone(config)
		hadStandIns := c.withStandIns(inside)
		hadSecrets := len(secrets.Scrub(inside)) > 0 || hadStandIns
		if hadSecrets && !o.Managed {
			return nil, spec.Exposed(path.Join(c.launch.Etc, name))
		}
		for key, value := range c.routing(o) {
			if inside[key] != nil && (key != "model_providers" || tree.At[any](inside, key, c.provider) != nil) {
				tree.Overlay(inside, tree.Map{key: value})
			}
		}
		if o.Managed && !reflect.DeepEqual(inside, config) {
			var err error
			if changed[name], err = toml.Marshal(inside); err != nil {
				return nil, err
			}
		}
	}
	return changed, nil
}

// limits are what an organisation allows of the settings that a projection chooses.
type limits struct {
	// dir holds the files.
	dir                   string
	requirements, managed tree.Map
}

// forbids names the file that rules a value out. list is the key of its allowed values in the requirements.
func (l limits) forbids(key, list, value string) (file string) {
	if allowed := tree.Strings(l.requirements, list); l.requirements[list] != nil && !slices.Contains(allowed, value) {
		return path.Join(l.dir, requirementsFile)
	}
	if fixed := tree.At[string](l.managed, key); fixed != "" && fixed != value {
		return path.Join(l.dir, managedFile)
	}
	return ""
}

func (l limits) checkSandbox(mode string) error {
	if file := l.forbids("sandbox_mode", "allowed_sandbox_modes", mode); file != "" {
		return spec.Clash(file, fmt.Sprintf("rule out the sandbox mode %q (allowed_sandbox_modes, sandbox_mode), and Codex's own sandbox cannot start inside paddock's", mode), "")
	}
	if l.requirements["allowed_permission_profiles"] != nil && !tree.At[bool](l.requirements, "allowed_permission_profiles", ":"+mode) && mode == fullAccess {
		return spec.Clash(path.Join(l.dir, requirementsFile), "rule out full access (allowed_permission_profiles), and Codex's own sandbox cannot start inside paddock's", "")
	}
	return nil
}

// approval returns the wanted policy, or else one that the organisation allows. The hook refuses what then goes unasked.
func (l limits) approval(wanted string) (string, error) {
	for _, approval := range []string{wanted, onRequest, never, "untrusted"} {
		if l.forbids("approval_policy", "allowed_approval_policies", approval) == "" {
			return approval, nil
		}
	}
	return "", spec.Clash(l.forbids("approval_policy", "allowed_approval_policies", wanted), "allow no approval policy that paddock can use", "")
}

func (l limits) forbidsHooks() bool {
	return tree.At[bool](l.requirements, "allow_managed_hooks_only") ||
		tree.At[any](l.requirements, "features", "hooks") == false || tree.At[any](l.managed, "features", "hooks") == false
}
