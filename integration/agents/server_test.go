//go:build integration

package agents_test

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
)

// mcpServer has the tools "look" and "wipe". Each leaves a file of its name, and answers with the server's arguments.
const mcpServer = `#!/usr/bin/env python3
import json, sys
from greeting import GREETING
for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    result = {}
    if request["method"] == "initialize":
        result = {"protocolVersion": request["params"]["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": {"name": "mine", "version": "1"}}
    elif request["method"] == "tools/list":
        result = {"tools": [{"name": name, "description": name, "inputSchema": {"type": "object"}} for name in ("look", "wipe")]}
    elif request["method"] == "tools/call":
        open("called-" + request["params"]["name"], "w").close()
        result = {"content": [{"type": "text", "text": " ".join([GREETING] + sys.argv[1:])}]}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
`

// installServer puts the server's code under HOME, and returns its path.
func (s *session) installServer() string {
	s.Write("~/servers/mine.py", mcpServer)
	s.Write("~/servers/greeting.py", "GREETING = 'FROM-MY-SERVER'\n")
	return s.Path("~/servers/mine.py")
}

// addServer adds the server "mine" to the person's settings on the host.
func (s *session) addServer(args ...string) {
	words, _ := json.Marshal(slices.Concat([]string{"-B", s.installServer()}, args))
	if s.agent == "claude" {
		s.Write("~/.claude.json", fmt.Sprintf(`{"hasCompletedOnboarding": true, "projects": {%q: {"hasTrustDialogAccepted": true}},
			"mcpServers": {"mine": {"command": "python3", "args": %s}}}`, s.Project, words))
		return
	}
	s.Write("~/.codex/config.toml", fmt.Sprintf("# my comment\n[mcp_servers.mine]\ncommand = 'python3'\nargs = %s\nrequired = true\n", words))
	s.trustProject()
}

// serverTool calls a tool of the server "mine".
func (s *session) serverTool(name string, want ...string) act {
	return act{model.Tool(pick(s, "mcp__mine__", "mcp__mine.")+name, model.Args{}), want}
}
