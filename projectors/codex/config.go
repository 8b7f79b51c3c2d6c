package codex

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/projectors/internal/secrets"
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

// readConfig merges the system's, the user's, the profile's and the flags'
// config, and makes the copies that the sandbox gets. A project's config is no
// part of it: it must not choose where the key goes.
func (c *session) readConfig() error {
	system := filepath.Join(c.launch.Etc, configFile)
	if data, _ := c.launch.Read(system); data != nil {
		config, err := parseTOML(system, data)
		if err != nil {
			return err
		}
		tree.Overlay(c.config, config)
	}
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
	c.instructions = tree.At[string](flags, "developer_instructions")
	c.settleTrust()
	return nil
}

func (c *session) readLayer(name string) error {
	data, err := c.launch.Read(filepath.Join(c.launch.Folder, name))
	if err != nil {
		return err
	}
	if data == nil && name != configFile {
		c.shared.Absent = append(c.shared.Absent, name)
		return nil
	}
	config, err := parseTOML(filepath.Join(c.launch.Folder, name), data)
	if err != nil {
		return err
	}
	if !c.invocation.SkipsUserConfig {
		tree.Overlay(c.config, config)
	}
	c.localise(config)
	c.shared.Copies[name], err = toml.Marshal(config)
	return err
}

// localise makes a host's config right for the inside of a sandbox.
func (c *session) localise(config tree.Map) {
	secrets.Scrub(config)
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
			c.shared.Shared = append(c.shared.Shared, file)
		case filepath.IsLocal(file) && top != ".":
			c.shared.Links = append(c.shared.Links, top)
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

// trust is the user's decision on the project: "trusted", "untrusted" or "".
func (c *session) trust() string {
	for _, path := range []string{c.launch.Dir, c.launch.Project, c.mainWorktree()} {
		if level := tree.At[string](c.config, "projects", path, "trust_level"); level != "" {
			return level
		}
	}
	return ""
}

// mainWorktree is the folder under which Codex records its trust of a linked worktree.
func (c *session) mainWorktree() string {
	pointer, _ := c.launch.Read(filepath.Join(c.launch.Project, ".git"))
	main, _, _ := strings.Cut(strings.TrimPrefix(string(pointer), "gitdir: "), "/.git/worktrees/")
	return main
}

// settleTrust answers the question that an interactive Codex would ask, and
// could not record in the protected config. Trust only switches on a project's
// .codex folder, so where there is none it grants nothing.
func (c *session) settleTrust() {
	level := c.trust()
	if c.invocation.Headless && level == "" || c.invocation.SignsIn {
		return
	}
	if level == "" {
		level = "trusted"
		for dir := c.launch.Dir; abspath.Within(c.launch.Project, dir); dir = filepath.Dir(dir) {
			if c.launch.Exists(filepath.Join(dir, ".codex")) {
				level, c.distrusted = "untrusted", true
			}
		}
	}
	project, err := toml.Marshal(struct {
		Projects tree.Map `toml:"projects,inline"`
	}{tree.Map{c.launch.Project: tree.Map{"trust_level": level}}})
	if err == nil {
		c.invocation.Overrides = append(c.invocation.Overrides, strings.TrimSpace(string(project)))
	}
}

// projectInstructions are a trusted project's developer_instructions, which the summary would displace.
func (c *session) projectInstructions() string {
	if c.trust() != "trusted" {
		return ""
	}
	data, _, _ := c.launch.ReadNamed(filepath.Join(c.launch.Project, ".codex", configFile))
	config, _ := parseTOML("", data)
	return tree.At[string](config, "developer_instructions")
}
