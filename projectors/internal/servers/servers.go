// Package servers works out what MCP servers, and other commands in an agent's settings, need inside.
package servers

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// Add notes what a table of servers needs. own says that the person defined them, and not the project.
func Add(needs *spec.Needs, table tree.Map, own bool) {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		server, what := tree.At[tree.Map](table, name), fmt.Sprintf("the MCP server %q", name)
		if enabled, said := server["enabled"].(bool); said && !enabled {
			continue
		}
		if command := tree.At[string](server, "command"); command != "" {
			words := append([]string{command}, tree.Strings(server, "args")...)
			needs.Programs = append(needs.Programs, spec.Program{What: what, Words: words, Dir: tree.At[string](server, "cwd"), Own: own})
		}
		if u, err := url.Parse(cmp.Or(tree.At[string](server, "url"), tree.At[string](server, "httpUrl"))); err == nil && u.Hostname() != "" {
			port, err := strconv.Atoi(u.Port())
			if err != nil {
				port = map[string]int{"http": 80, "https": 443, "ws": 80, "wss": 443}[u.Scheme]
			}
			needs.Omit(policy.Omission{What: what, Host: u.Hostname(), Port: port})
		}
		if variable := tree.At[string](server, "bearer_token_env_var"); variable != "" {
			needs.Omit(policy.Omission{What: "the token of " + what, Variable: variable})
		}
	}
}

// NoteHidden names the credentials that secrets.Scrub took out of a file.
func NoteHidden(needs *spec.Needs, file string, changed [][]string) {
	for _, keys := range changed {
		o := policy.Omission{What: "the credential in " + strings.Join(keys, ".") + " of " + file,
			Remedy: "have the setting read a variable, and name that in `keys` or env.pass"}
		if len(keys) > 1 && keys[len(keys)-2] == "env" {
			o.Variable, o.Remedy = keys[len(keys)-1], ""
		}
		needs.Omit(o)
	}
}

// AddHooks notes the programs of every command in a table of the person's own hooks, however deep.
func AddHooks(needs *spec.Needs, value any) {
	switch value := value.(type) {
	case tree.Map:
		if words := strings.Fields(tree.At[string](value, "command")); len(words) > 0 {
			for i, word := range words {
				words[i] = strings.Trim(word, `"'`)
			}
			needs.Programs = append(needs.Programs, spec.Program{Words: words, Own: true})
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			AddHooks(needs, value[key])
		}
	case []any:
		for _, item := range value {
			AddHooks(needs, item)
		}
	}
}
