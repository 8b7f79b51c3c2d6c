package codex

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/secrets"
	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/internal/servers"
)

const configFile = "config.toml"

func parseTOML(path string, data []byte) (tree.Map, error) {
	config := tree.Map{}
	err := toml.Unmarshal(data, &config)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		path = fmt.Sprintf("%s:%d", path, line)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; correct or remove it", path, err)
	}
	return config, nil
}

// readConfig merges the system's, the user's, the profile's, the flags' and the managed
// config, and makes the copies that the sandbox gets. A project's config is no
// part of it: it must not choose where the key goes.
func (c *session) readConfig() error {
	tree.Overlay(c.config, c.organisation[configFile])
	names := []string{configFile}
	if profile := c.invocation.Profile; profile != "" {
		if strings.Contains(profile, "/") {
			return fmt.Errorf("%q cannot name a Codex profile", profile)
		}
		names = append(names, profile+"."+configFile)
	}
	for _, name := range names {
		if err := c.readLayer(name); err != nil {
			return err
		}
	}
	flags := tree.Map{}
	for _, override := range c.invocation.Overrides {
		tree.Overlay(flags, parseOverride(override))
	}
	tree.Overlay(c.config, flags)
	tree.Overlay(c.config, c.organisation[managedFile])
	for _, key := range []string{"model_provider", "model_providers", "openai_base_url", "chatgpt_base_url"} {
		if required, ok := c.organisation[requirementsFile][key]; ok {
			tree.Overlay(c.config, tree.Map{key: required})
		}
	}
	c.instructions = tree.At[string](flags, "developer_instructions")
	c.hideInFlags()
	c.settleTrust()
	c.readProject()
	return nil
}

func (c *session) readLayer(name string) error {
	data, err := c.launch.Read(filepath.Join(c.launch.Folder, name))
	if err != nil {
		return err
	}
	if data == nil && name != configFile {
		c.needs.Settings.Absent = append(c.needs.Settings.Absent, name)
		return nil
	}
	config, err := parseTOML(filepath.Join(c.launch.Folder, name), data)
	if err != nil {
		return err
	}
	if !c.invocation.SkipsUserConfig {
		tree.Overlay(c.config, tree.Clone(config))
	}
	c.localise(filepath.Join(c.launch.Folder, name), config)
	c.needs.Settings.Copies[name], err = toml.Marshal(config)
	return err
}

// localise makes a host's config right for the inside of a sandbox.
func (c *session) localise(file string, config tree.Map) {
	c.withStandIns(config)
	servers.NoteHidden(&c.needs, file, secrets.Scrub(config))
	delete(config, "log_dir")
	delete(config, "sqlite_home")
	// The host's keyring is out of reach.
	config["cli_auth_credentials_store"] = "file"
	// The program is read-only inside.
	config["check_for_update_on_startup"] = false
	projects := tree.At[tree.Map](config, "projects")
	for path := range projects {
		if !abspath.Within(path, c.launch.Project) && !abspath.Within(c.launch.Project, path) {
			delete(projects, path)
		}
	}
	// A hook is trusted under the path of the file that defines it.
	trusted := tree.At[tree.Map](config, "hooks", "state")
	for key, entry := range trusted {
		for _, dir := range []string{c.launch.Folder, c.launch.Home + "/.codex"} {
			if rest, ok := strings.CutPrefix(key, dir+"/"); ok {
				trusted[c.launch.Inside+"/"+rest] = entry
			}
		}
	}
	files := []string{tree.At[string](config, "model_instructions_file"), tree.At[string](config, "model_catalog_json")}
	for role := range tree.At[tree.Map](config, "agents") {
		files = append(files, tree.At[string](config, "agents", role, "config_file"))
	}
	for _, file := range files {
		file = strings.Replace(file, "~/", c.launch.Home+"/", 1)
		switch top, _, _ := strings.Cut(filepath.Clean(file), "/"); {
		case filepath.IsAbs(file):
			c.needs.Settings.Shared = append(c.needs.Settings.Shared, file)
		case filepath.IsLocal(file) && top != ".":
			c.needs.Settings.Links = append(c.needs.Settings.Links, top)
		}
	}
}

// parseOverride reads the value of a -c as Codex does: what is not TOML is a string.
func parseOverride(override string) tree.Map {
	key, text, _ := strings.Cut(override, "=")
	var holder tree.Map
	if toml.Unmarshal([]byte("value="+text), &holder) != nil {
		holder = tree.Map{"value": strings.Trim(strings.TrimSpace(text), `"'`)}
	}
	for _, part := range slices.Backward(strings.Split(strings.TrimSpace(key), ".")) {
		holder = tree.Map{"value": tree.Map{part: holder["value"]}}
	}
	return tree.At[tree.Map](holder, "value")
}

// overrides spells config as values of -c. A key there is split at every dot, even within quotes,
// so a table with such a key goes whole. Any other would displace what the person's own -c put in it.
func overrides(prefix string, config tree.Map) (list []string) {
	for _, key := range slices.Sorted(maps.Keys(config)) {
		table, ok := config[key].(tree.Map)
		if ok && !strings.ContainsAny(strings.Join(slices.Collect(maps.Keys(table)), ""), ".=") {
			list = append(list, overrides(prefix+key+".", table)...)
		} else {
			list = append(list, prefix+key+"="+inline(config[key]))
		}
	}
	return list
}

func inline(value any) string {
	var text strings.Builder
	// What came from TOML, and strings, always encode.
	_ = toml.NewEncoder(&text).SetTablesInline(true).Encode(tree.Map{"value": value})
	return strings.TrimSpace(strings.TrimPrefix(text.String(), "value ="))
}

// hideInFlags takes the credentials of MCP servers out of the values of -c.
func (c *session) hideInFlags() {
	for i, override := range c.invocation.Overrides {
		config := parseOverride(override)
		if hidden := secrets.Scrub(tree.At[tree.Map](config, "mcp_servers")); hidden != nil {
			servers.NoteHidden(&c.needs, "-c", hidden)
			key, _, _ := strings.Cut(override, "=")
			value := tree.At[any](config, strings.Split(strings.TrimSpace(key), ".")...)
			if value == nil {
				value = secrets.Hidden
			}
			c.invocation.Overrides[i] = key + "=" + inline(value)
		}
	}
}

// trust is the user's decision on the project: "trusted", "untrusted" or "".
func (c *session) trust() string {
	for _, path := range []string{c.launch.Dir, c.launch.Project, c.launch.Repository} {
		if level := tree.At[string](c.config, "projects", path, "trust_level"); level != "" {
			return level
		}
	}
	return ""
}

// settleTrust answers the question that an interactive Codex would ask, and
// could not record in the protected config. Trust only switches on a project's
// .codex folder, so where there is none it grants nothing.
func (c *session) settleTrust() {
	level := c.trust()
	if c.invocation.Headless && level == "" {
		return
	}
	if level == "" {
		level = "trusted"
		for dir := c.launch.Dir; abspath.Within(c.launch.Project, dir); dir = filepath.Dir(dir) {
			if c.launch.Exists(filepath.Join(dir, ".codex")) {
				level = "untrusted"
				c.needs.Omit(policy.Omission{What: "this project's .codex folder and AGENTS.md", Remedy: "trust the project in Codex outside the sandbox"})
			}
		}
	}
	c.invocation.Overrides = append(c.invocation.Overrides, "projects="+inline(tree.Map{c.launch.Project: tree.Map{"trust_level": level}}))
}

// readProject reads a trusted project's config, from its root down to the working folder.
func (c *session) readProject() {
	for dir := c.launch.Dir; c.trust() == "trusted" && abspath.Within(c.launch.Project, dir) && dir != "/"; dir = filepath.Dir(dir) {
		data, _, _ := c.launch.ReadNamed(filepath.Join(dir, ".codex", configFile))
		if config, err := parseTOML("", data); err == nil {
			tree.Overlay(config, c.project)
			c.project = config
		}
	}
}
