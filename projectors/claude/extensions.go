package claude

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/secrets"
	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/internal/servers"
)

// findExtensions notes what the MCP servers, hooks and plugins need from elsewhere on the host.
func (c *session) findExtensions() {
	l, n := c.launch, &c.needs
	own := []tree.Map{c.hostState}
	for _, dir := range slices.Compact([]string{l.Project, l.Dir}) {
		own = append(own, tree.At[tree.Map](c.hostState, "projects", dir))
	}
	for _, holder := range own {
		table := tree.At[tree.Map](holder, "mcpServers")
		servers.NoteHidden(n, c.hostStateFile(), secrets.Scrub(table))
		servers.Add(n, table, true)
	}
	for _, file := range c.organisation {
		servers.Add(n, tree.At[tree.Map](file.settings, "mcpServers"), true)
		servers.AddHooks(n, file.settings["hooks"])
	}
	data, _, _ := l.ReadNamed(path.Join(l.Project, ".mcp.json"))
	project, _ := tree.ParseJSON(data)
	servers.Add(n, tree.At[tree.Map](project, "mcpServers"), false)
	c.readServerFlags()
	if len(tree.At[tree.Map](c.login, "mcpOAuth")) > 0 {
		n.Omit(policy.Omission{What: "your logins to MCP servers", Remedy: "give a server a token in a header that reads a variable, and name that in `keys`"})
	}

	servers.AddHooks(n, []any{c.user["hooks"], c.user["statusLine"], c.user["fileSuggestion"]})
	markets := tree.Clone(c.readJSON(path.Join(l.Folder, "plugins/known_marketplaces.json")))
	maps.Copy(markets, tree.At[tree.Map](c.user, "extraKnownMarketplaces"))
	for _, name := range slices.Sorted(maps.Keys(markets)) {
		if dir := tree.At[string](markets, name, "source", "path"); path.IsAbs(dir) {
			n.Settings.Packages = append(n.Settings.Packages, dir)
		}
	}
	for _, dir := range c.invocation.values("--plugin-dir") {
		n.Settings.Packages = append(n.Settings.Packages, l.Absolute(dir))
	}
	for _, dir := range tree.Strings(c.user, "permissions", "additionalDirectories") {
		n.Omit(policy.Omission{What: dir + ", one of your additionalDirectories", Path: l.Real(l.Absolute(dir))})
	}
}

// readServerFlags takes in the values of --mcp-config, which then reach Claude as text without secrets.
func (c *session) readServerFlags() {
	c.invocation.replaceValues("--mcp-config", func(value string) string {
		data, inProject := []byte(value), false
		if !strings.HasPrefix(strings.TrimSpace(value), "{") {
			data, inProject, _ = c.launch.ReadNamed(value)
		}
		config, _ := tree.ParseJSON(data)
		if len(config) == 0 {
			return value // Claude explains what is wrong with it
		}
		servers.NoteHidden(&c.needs, "--mcp-config", secrets.Scrub(config))
		servers.Add(&c.needs, tree.At[tree.Map](config, "mcpServers"), !inProject)
		return string(tree.FormatJSON(config))
	})
}
