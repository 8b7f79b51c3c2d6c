//go:build integration

// Package team_test has the real Claude Code and Codex hand work to each other, against the scripted model.
package team_test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func TestMain(m *testing.M) { rig.Main(m) }

const crew = `posture = "allow"
[roles.lead]
agent = "claude"
write.allow = []
delegate = ["dev", "qa"]
[roles.qa]
agent = "claude"
write.allow = ["reviews"]
delegate = ["lead"]
[roles.dev]
agent = "codex"
`

// hire installs both agents for the world's user, and points them at a model that plays the script.
func hire(t *testing.T, w *rig.World, policy string, script model.Script) *model.Server {
	bin := filepath.Join(rig.Tools(), "agents", "node_modules", ".bin")
	w.Setenv("PATH", bin+":"+w.Getenv("PATH")+":"+filepath.Dir(rig.Need(t, "node")))
	server := model.Start(script)
	t.Cleanup(server.Close)
	for _, entry := range slices.Concat(server.Env("claude"), server.Env("codex")) {
		name, value, _ := strings.Cut(entry, "=")
		w.Setenv(name, value)
	}
	w.Write("~/.codex/config.toml", server.CodexConfig())
	w.Policy(policy)
	w.Write("src/app.txt", "old\n")
	w.Write("reviews/.keep", "")
	w.Git()
	return server
}

// sent is the body of the last request that a marker's steps got.
func sent(t *testing.T, server *model.Server, marker string) string {
	t.Helper()
	for _, request := range slices.Backward(server.Requests()) {
		if request.Marker == marker {
			return request.Body
		}
	}
	t.Fatalf("the model was never asked for %s", marker)
	return ""
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return value
}

func role(t *testing.T, w *rig.World, name string) sandbox.Role {
	t.Helper()
	roles := decode[[]sandbox.Role](t, w.Paddock("ps", "--roles", "--json").OK().Stdout)
	at := slices.IndexFunc(roles, func(r sandbox.Role) bool { return r.Role == name })
	if at < 0 {
		t.Fatalf("ps lacks %s: %+v", name, roles)
	}
	return roles[at]
}
