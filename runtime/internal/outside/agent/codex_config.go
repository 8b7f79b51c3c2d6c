package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/paddock-sandbox/paddock/internal/abspath"
)

const codexConfigFile = "config.toml"

func parseTOML(path string, data []byte) (tree, error) {
	config := tree{}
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
func (c *codexDriver) readConfig() error {
	system := filepath.Join(c.launch.etcPath(c.etcName()), codexConfigFile)
	if data, _ := readHost(system); data != nil {
		config, err := parseTOML(system, data)
		if err != nil {
			return err
		}
		overlay(c.config, config)
	}
	names := []string{codexConfigFile}
	if profile := c.invocation.Profile; profile != "" {
		if strings.Contains(profile, "/") {
			return fmt.Errorf("%q cannot name a Codex profile", profile)
		}
		names = append(names, profile+"."+codexConfigFile)
	}
	for _, name := range names {
		if err := c.readLayer(name); err != nil {
			return err
		}
	}
	flags := tree{}
	for _, override := range c.invocation.Overrides {
		overlay(flags, parseOverride(override))
	}
	overlay(c.config, flags)
	c.instructions = at[string](flags, "developer_instructions")
	c.settleTrust()
	return nil
}

func (c *codexDriver) readLayer(name string) error {
	data, err := c.shared.load(name)
	if err != nil {
		return err
	}
	if data == nil && name != codexConfigFile {
		c.shared.absent = append(c.shared.absent, name)
		return nil
	}
	config, err := parseTOML(filepath.Join(c.shared.hostDir, name), data)
	if err != nil {
		return err
	}
	if !c.invocation.SkipsUserConfig {
		overlay(c.config, config)
	}
	c.localise(config)
	c.shared.copies[name], err = toml.Marshal(config)
	return err
}

// localise makes a host's config right for the inside of a sandbox.
func (c *codexDriver) localise(config tree) {
	scrub(config)
	delete(config, "log_dir")
	delete(config, "sqlite_home")
	// The host's keyring is out of reach.
	config["cli_auth_credentials_store"] = "file"
	// The program is read-only inside.
	config["check_for_update_on_startup"] = false
	projects := at[tree](config, "projects")
	for path := range projects {
		if !abspath.Within(path, c.launch.Project) && !abspath.Within(c.launch.Project, path) {
			delete(projects, path)
		}
	}
	// A hook is trusted under the path of the file that defines it.
	trusted := at[tree](config, "hooks", "state")
	for key, entry := range trusted {
		for _, dir := range []string{c.shared.hostDir, c.shared.usualDir} {
			if rest, ok := strings.CutPrefix(key, dir+"/"); ok {
				trusted[c.launch.Layout.Agent.Inside+"/"+rest] = entry
			}
		}
	}
	files := []string{at[string](config, "model_instructions_file"), at[string](config, "model_catalog_json")}
	for role := range at[tree](config, "agents") {
		files = append(files, at[string](config, "agents", role, "config_file"))
	}
	for _, file := range files {
		file = strings.Replace(file, "~/", c.launch.Home+"/", 1)
		switch top, _, _ := strings.Cut(filepath.Clean(file), "/"); {
		case filepath.IsAbs(file):
			c.shared.share(file)
		case filepath.IsLocal(file) && top != ".":
			c.shared.link(top)
		}
	}
}

// parseOverride reads the value of a -c as Codex does: what is not TOML is a string.
func parseOverride(override string) tree {
	key, text, _ := strings.Cut(override, "=")
	var holder tree
	if toml.Unmarshal([]byte("value="+text), &holder) != nil {
		holder = tree{"value": strings.Trim(strings.TrimSpace(text), `"'`)}
	}
	for _, part := range slices.Backward(strings.Split(strings.TrimSpace(key), ".")) {
		holder = tree{"value": tree{part: holder["value"]}}
	}
	return at[tree](holder, "value")
}

// trust is the user's decision on the project: "trusted", "untrusted" or "".
func (c *codexDriver) trust() string {
	for _, path := range []string{c.launch.Dir, c.launch.Project, mainWorktree(c.launch.Project)} {
		if level := at[string](c.config, "projects", path, "trust_level"); level != "" {
			return level
		}
	}
	return ""
}

// mainWorktree is the folder under which Codex records its trust of a linked worktree.
func mainWorktree(project string) string {
	pointer, _ := readHost(filepath.Join(project, ".git"))
	main, _, _ := strings.Cut(strings.TrimPrefix(string(pointer), "gitdir: "), "/.git/worktrees/")
	return main
}

// settleTrust answers the question that an interactive Codex would ask, and
// could not record in the protected config. Trust only switches on a project's
// .codex folder, so where there is none it grants nothing.
func (c *codexDriver) settleTrust() {
	level := c.trust()
	if c.invocation.Headless && level == "" || c.invocation.SignsIn {
		return
	}
	if level == "" {
		level = "trusted"
		for dir := c.launch.Dir; abspath.Within(c.launch.Project, dir); dir = filepath.Dir(dir) {
			if _, err := os.Lstat(filepath.Join(dir, ".codex")); err == nil {
				level, c.distrusted = "untrusted", true
			}
		}
	}
	project, err := toml.Marshal(struct {
		Projects tree `toml:"projects,inline"`
	}{tree{c.launch.Project: tree{"trust_level": level}}})
	if err == nil {
		c.invocation.Overrides = append(c.invocation.Overrides, strings.TrimSpace(string(project)))
	}
}

// projectInstructions are a trusted project's developer_instructions, which the summary would displace.
func (c *codexDriver) projectInstructions() string {
	if c.trust() != "trusted" {
		return ""
	}
	data, _, _ := c.launch.readNamed(filepath.Join(c.launch.Project, ".codex", codexConfigFile))
	config, _ := parseTOML("", data)
	return at[string](config, "developer_instructions")
}
