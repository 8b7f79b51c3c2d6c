package site

import (
	"encoding/json"
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"github.com/paddock-sandbox/paddock/internal/plaintext"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// workspaces lists the patterns by which a project names its members. A file that its package manager
// could not read either names none.
func workspaces(project string) []string {
	read := func(name string) []byte {
		data, _ := gitrepo.ReadRegular(filepath.Join(project, name), 1<<20)
		return plaintext.Decode(data)
	}
	var manifest struct{ Workspaces json.RawMessage }
	var npm []string
	var yarn, pnpm struct{ Packages []string }
	if data := read("package.json"); len(data) > 0 && json.Unmarshal(data, &manifest) == nil {
		_ = json.Unmarshal(manifest.Workspaces, &npm)
		_ = json.Unmarshal(manifest.Workspaces, &yarn)
	}
	if data := read("pnpm-workspace.yaml"); len(data) > 0 {
		_ = yaml.Unmarshal(data, &pnpm)
	}
	return append(append(npm, yarn.Packages...), pnpm.Packages...)
}
