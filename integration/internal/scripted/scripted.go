//go:build integration

// Package scripted gives a world a real agent CLI that talks to the scripted model.
package scripted

import (
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// Agent puts "claude" or "codex" on the world's PATH, pointed at a model that plays the script.
func Agent(w *rig.World, agent string, script model.Script) *model.Server {
	bin := filepath.Join(rig.Tools(), "agents", "node_modules", ".bin")
	rig.Need(w.TB, filepath.Join(bin, agent))
	w.Setenv("PATH", bin+":"+w.Getenv("PATH")+":"+filepath.Dir(rig.Need(w.TB, "node")))
	server := model.Start(script)
	w.TB.Cleanup(server.Close)
	for _, entry := range server.Env(agent) {
		name, value, _ := strings.Cut(entry, "=")
		w.Setenv(name, value)
	}
	if agent == "codex" {
		w.Write("~/.codex/config.toml", server.CodexConfig())
	}
	return server
}
