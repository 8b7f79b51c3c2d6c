// Package gemini holds what paddock knows of Gemini CLI.
package gemini

import (
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// Agent is Gemini CLI.
var Agent = &spec.Agent{
	Name: "gemini", Folder: ".gemini",
	Files: policy.AgentFiles{Config: []string{".gemini"}, Instructions: []string{"GEMINI.md"}},
}
