//go:build integration

package packages_test

import (
	"debug/buildinfo"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

const module = "github.com/paddock-sandbox/paddock"

func goEnv(t *testing.T, name string) string {
	out, err := exec.Command("go", "env", name).Output()
	rig.Must(t, err)
	return strings.TrimSpace(string(out))
}

// The module comes from a local repository of the work tree, and its dependencies from the module cache.
func TestGoInstallFromAGitURL(t *testing.T) {
	builder := newUser(t, rig.AsRoot)
	source, err := filepath.Abs(checkout)
	rig.Must(t, err)
	commit := builder.Native("git init -q && git --work-tree " + rig.Quote(source) + " add -A && git commit -qm snapshot && git rev-parse HEAD").OK().Stdout
	builder.Native("git config --global url.file://" + builder.Project + ".insteadOf https://" + module).OK()
	for name, value := range map[string]string{
		"GOPRIVATE": module, "GOPROXY": "file://" + goEnv(t, "GOMODCACHE") + "/cache/download", "GOSUMDB": "off",
		"GOCACHE": goEnv(t, "GOCACHE"), "GOTOOLCHAIN": "local", "GOBIN": builder.Outside, "GIT_ALLOW_PROTOCOL": "file",
	} {
		builder.Setenv(name, value)
	}
	builder.Native("cd ~ && " + rig.Quote(filepath.Join(goEnv(t, "GOROOT"), "bin", "go")) + " install " + module + "/cmd/paddock@main").OK()

	paddock := filepath.Join(builder.Outside, "paddock")
	info, err := buildinfo.ReadFile(paddock)
	rig.Must(t, err)
	if !slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"}) {
		t.Fatalf("want the default build, with cgo: %v", info.Settings)
	}
	newUser(t).Native(paddock + " --version").OK().Prints("commit: " + commit[:12])
	t.Run("namespaces", func(t *testing.T) { doesTheMainJob(newUser(t), paddock, "claude") })
	t.Run("none", func(t *testing.T) { doesTheMainJob(newUser(t, rig.Without(rig.Namespaces)), paddock, "codex") })
}
