package codex

import (
	"bytes"
	"encoding/json"
	"path"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// defaultRules is where "don't ask again" adds a line.
const defaultRules = "rules/default.rules"

// findSavedFiles also copies the rules, since Codex skips a file of them that is a link.
func (c *session) findSavedFiles() {
	l, n := c.launch, &c.needs
	for name := range n.Settings.Copies {
		n.Saved = append(n.Saved, spec.Saved{
			Name: name, Host: path.Join(l.Folder, name), Format: spec.Format{Parse: parseConfig, Print: printConfig, Appends: true},
			Lasting:   []string{"model", "model_reasoning_effort", "plan_mode_reasoning_effort", "model_verbosity", "service_tier", "personality", "tui", "notice"},
			Approvals: []string{"mcp_servers * tools * approval_mode", "apps * tools * approval_mode"},
			Passing:   []string{"projects"}, Proposed: []string{"mcp_servers"},
		})
	}
	n.Settings.Copies[defaultRules] = []byte{}
	for _, name := range l.List(path.Join(l.Folder, "rules")) {
		if path.Ext(name) != ".rules" {
			continue
		}
		if data, _, _ := l.ReadNamed(path.Join(l.Folder, "rules", name)); data != nil {
			n.Settings.Copies["rules/"+name] = data
		}
	}
	n.Saved = append(n.Saved, spec.Saved{Name: defaultRules, Format: spec.Format{Parse: parseRules, Print: printRules}, Approvals: []string{"allow"}})
}

func parseConfig(data []byte) (tree.Map, error) { return parseTOML(configFile, data) }

// printConfig leaves out the heading of a table that holds only tables, as the file that it is added to may have that already.
func printConfig(config tree.Map) []byte {
	var out bytes.Buffer
	// What came from TOML or JSON always encodes.
	_ = toml.NewEncoder(&out).SetMarshalJSONNumbers(true).Encode(config)
	var kept []string
	for line := range strings.Lines(out.String()) {
		if last := len(kept) - 1; last >= 0 && strings.HasPrefix(line, "[") && strings.HasPrefix(line, strings.TrimSuffix(kept[last], "]\n")+".") {
			kept = kept[:last]
		}
		kept = append(kept, line)
	}
	return []byte(strings.Join(kept, ""))
}

// parseRules sets the lines that Codex writes for an approval apart from the rest, which is a program.
func parseRules(data []byte) (tree.Map, error) {
	var allow []any
	var rest strings.Builder
	for line := range strings.Lines(string(data)) {
		pattern, begins := strings.CutPrefix(line, "prefix_rule(pattern=")
		pattern, ends := strings.CutSuffix(strings.TrimSpace(pattern), `, decision="allow")`)
		if words := []string(nil); begins && ends && json.Unmarshal([]byte(pattern), &words) == nil && len(words) > 0 {
			allow = append(allow, strings.TrimSpace(line))
		} else {
			rest.WriteString(strings.TrimSuffix(line, "\n") + "\n")
		}
	}
	return tree.Map{"allow": allow, "rest": rest.String()}, nil
}

func printRules(rules tree.Map) []byte {
	return []byte(tree.At[string](rules, "rest") + strings.Join(append(tree.Strings(rules, "allow"), ""), "\n"))
}
