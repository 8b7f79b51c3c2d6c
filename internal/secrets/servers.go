package secrets

import (
	"bytes"
	"path"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"github.com/paddock-sandbox/paddock/internal/tree"
)

// IsServerFile tells a JSON or TOML file, in which a project lists MCP servers, from a git config.
func IsServerFile(name string) bool {
	return path.Ext(name) == ".json" || path.Ext(name) == ".jsonc" || path.Ext(name) == ".toml"
}

// WithoutServers returns such a file without the credentials of its servers and variables, and reports whether it had any.
// Nothing is left of one that does not parse.
func WithoutServers(name string, data []byte) (shown []byte, had bool) {
	settings, err := parse(name, data)
	if err != nil {
		return nil, false
	}
	had = len(scrubTable(tree.At[tree.Map](settings, "env"))) > 0
	for _, table := range []string{"mcpServers", "mcp_servers", "mcp", "servers"} {
		had = len(Scrub(tree.At[tree.Map](settings, table))) > 0 || had
	}
	if !had {
		return data, false
	}
	return format(name, settings), true
}

// WithServers makes, in the file that is held, the changes that an edit made in what WithoutServers showed.
func WithServers(name string, held, edited []byte) []byte {
	shown, had := WithoutServers(name, held)
	after, err := parse(name, edited)
	switch {
	case bytes.Equal(shown, edited):
		return held
	case !had || err != nil:
		return edited
	}
	whole, _ := parse(name, held)
	before, _ := parse(name, shown)
	for _, change := range tree.Diff(before, after) {
		change.Apply(whole)
	}
	return format(name, whole)
}

func parse(name string, data []byte) (settings tree.Map, err error) {
	data = bytes.Clone(bytes.TrimPrefix(data, []byte("\ufeff")))
	if path.Ext(name) == ".toml" {
		settings = tree.Map{}
		return settings, toml.Unmarshal(data, &settings)
	}
	if data, err = hujson.Standardize(append(data, '\n')); err != nil {
		return nil, err
	}
	return tree.ParseJSON(data)
}

func format(name string, settings tree.Map) []byte {
	if path.Ext(name) != ".toml" {
		return tree.FormatJSON(settings)
	}
	data, _ := toml.Marshal(settings) // what was decoded from TOML always encodes
	return data
}
