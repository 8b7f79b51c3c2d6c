// Package codex holds what paddock knows of Codex.
package codex

import (
	"path"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// Agent is Codex.
var Agent = &spec.Agent{
	Name: "codex", Aliases: []string{"codex.js"}, Release: release, Tested: "0.177.3",
	Folder: ".codex", FolderVariable: "CODEX_HOME", Etc: "codex",
	Files: policy.AgentFiles{
		Config:       []string{".codex"},
		Instructions: []string{"AGENTS.override.md"},
		Settings:     []string{"~/.codex/config.toml", "~/.codex/hooks.json", "~/.codex/rules/default.rules", "/etc/codex/requirements.toml", "/etc/codex/config.toml"},
	},
	ServerFiles:   []string{".codex/config.toml"},
	Skills:        spec.Skills{Project: []string{".agents/skills", ".codex/skills"}, Home: []string{".agents/skills", ".codex/skills"}},
	Domains:       []string{"openai.com", "chatgpt.com"},
	KeyVariables:  []string{apiKey, execKey},
	Login:         login,
	CAVariable:    "CODEX_CA_CERTIFICATE",
	Conversations: conversations,
	AddedFolders:  func(args []string) []string { return parse(args).values("--add-dir") },
	Open:          open,
	Hook:          &spec.Hook{Tool: tool, PromptsItself: promptsItself},
	Turn:          &spec.Turn{Args: turnArgs, Read: readTurn},
	Export: []spec.ExportFile{
		{Name: ".codex/config.toml", Merged: true, Ours: exported, Content: exportConfig},
		{Name: ".codex/rules/paddock.rules", Ours: exported, Content: exportRules},
	},
}

// release finds the folder of a standalone release by its manifest.
func release(program string, host spec.Host) string {
	for _, dir := range []string{path.Dir(program), path.Dir(path.Dir(program))} {
		if host.Exists(path.Join(dir, "codex-package.json")) {
			return dir
		}
	}
	return ""
}
