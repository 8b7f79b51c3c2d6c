// Package opencode holds what paddock knows of OpenCode.
package opencode

import (
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// Agent is OpenCode.
var Agent = &spec.Agent{
	Name: "opencode", Folder: ".config/opencode",
	Files: policy.AgentFiles{Config: []string{".opencode", "opencode.json", "opencode.jsonc"}},
}
