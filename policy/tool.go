package policy

import "strings"

// toolPrefix starts the agents' name of an MCP server, mcp__SERVER, and of its tools, mcp__SERVER__TOOL.
const toolPrefix = "mcp__"

// IsMCPTool reports whether a name is that of an MCP server or tool.
func IsMCPTool(name string) bool { return strings.HasPrefix(name, toolPrefix) }

// NamesMCPTool reports whether a command rule is about an MCP server or tool.
func (r Rule) NamesMCPTool() bool { return r.Class == Run && IsMCPTool(r.Pattern) }

// toolWords reads a tool's name as a command, the server first, so that a rule for a server is a prefix
// of its tools. The agents differ on which punctuation they keep in a name, so none counts.
func toolWords(name string) []string {
	rest, ok := strings.CutPrefix(name, toolPrefix)
	if !ok {
		return []string{name}
	}
	words := strings.Split(rest, "__")
	for i, word := range words {
		words[i] = strings.Map(func(r rune) rune {
			if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
				return r
			}
			return '_'
		}, word)
	}
	words[0] = toolPrefix + words[0]
	return words
}

// CheckTool is CheckRun for one of an agent's tools. ruled says that a rule of this plan's own role decided or agrees.
func (p *Plan) CheckTool(name string) (d Decision, ruled bool) {
	words := toolWords(name)
	if d = p.CheckRun(words); d.Rule == noRule {
		d.Remedy = p.match().allowLine(Run, name)
	}
	return d, p.match().commands.deciding(words) != nil
}

// AsksAboutServer reports whether an ask rule, of any role, names an MCP server or one of its tools.
func (p *Plan) AsksAboutServer(server string) bool {
	program := toolWords(toolPrefix + server)[0]
	for _, role := range append([]string{""}, p.Roles...) {
		plan, err := p.ForRole(role)
		if err != nil {
			continue
		}
		for _, c := range plan.match().commands[program] {
			if c.rule.Action == Ask && !c.exception {
				return true
			}
		}
	}
	return false
}

// ServerOf reports whether an MCP tool belongs to a server.
func ServerOf(tool, server string) bool {
	return toolWords(tool)[0] == toolWords(toolPrefix + server)[0]
}

// NetworkIsOpen reports whether every host is allowed. Only then can a tool that runs on the
// provider's side, beyond the proxy, not get past a rule.
func (p *Plan) NetworkIsOpen() bool {
	for _, r := range p.Rules {
		if r.Class == Net && r.Action != Allow {
			return false
		}
	}
	for _, r := range p.Exceptions {
		if r.Class == Net {
			return false
		}
	}
	return p.CheckNet("no-rule-names-this.paddock-test", 443).Permits() && (p.Outer == nil || p.Outer.NetworkIsOpen())
}

// RefusedByAgent is the rule in the log for a call that the hook passed and the agent then did not carry out.
const RefusedByAgent = "the agent's own rules, or its prompt"
