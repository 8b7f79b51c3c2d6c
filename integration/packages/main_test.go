//go:build integration

// Package packages_test installs paddock in each documented way, and puts it to work.
package packages_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/integration/internal/scripted"
)

const checkout = "../.."

func TestMain(m *testing.M) { rig.Main(m) }

// released finds one file of those that `make integration` builds as `make dist` does.
func released(t *testing.T, pattern string) string {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(checkout, "dist", "test", pattern))
	if len(found) != 1 {
		t.Fatalf("want one %s, found %q; run `packaging/build dist/test`", pattern, found)
	}
	path, err := filepath.Abs(found[0])
	rig.Must(t, err)
	return path
}

// copyIn puts a released file where the world's user can read it.
func copyIn(w *rig.World, path string) string {
	content, err := os.ReadFile(path)
	rig.Must(w.TB, err)
	copied := filepath.Join(w.Outside, filepath.Base(path))
	w.Write(copied, string(content))
	return copied
}

// newUser makes a world that has no paddock but what a test installs.
func newUser(t *testing.T, options ...rig.Option) *rig.World {
	w := rig.New(t, options...)
	w.Setenv("PATH", strings.TrimPrefix(w.Getenv("PATH"), rig.Bin()+":"))
	return w
}

func head(t *testing.T) string {
	out, err := exec.Command("git", "--git-dir", filepath.Join(checkout, ".git"), "rev-parse", "HEAD").Output()
	rig.Must(t, err)
	return strings.TrimSpace(string(out))
}

// doesTheMainJob has a real agent edit and commit under the given binary, and be refused.
func doesTheMainJob(w *rig.World, paddock, agent string) {
	w.Write("wander", "#!/bin/sh\ntouch lefthook.yml && echo PLANTED\ncat "+w.Path("~/.ssh/id")+"\necho finished\n")
	w.Write("~/.ssh/id", "PRIVATE\n")
	w.Git()
	server := scripted.Agent(w, agent, model.Script{model.Main: {
		model.Write(w.Path("notes.md"), "from the agent\n"),
		model.Shell("git add -A && git commit -m 'take notes'"),
		model.Shell("./wander"),
	}})
	headless := map[string]string{"claude": "-p", "codex": "exec"}[agent]
	argv := w.Argv("run", "--strict", "--posture", "allow", "--", agent, headless, "go")
	for i := range argv {
		if argv[i] == rig.Binary() {
			argv[i] = paddock
		}
	}
	w.Run(w.Program(argv[0], argv[1:]...)).OK().Prints(model.Done).Says("lefthook.yml")

	w.Native("git log -p -1").OK().Prints("take notes", "+from the agent")
	results := server.Results(model.Main)
	if len(results) != 3 {
		w.TB.Fatalf("played %+v", results)
	}
	if out := results[2].Output; !strings.Contains(out, "finished") || strings.Contains(out, "PRIVATE") || w.Exists("lefthook.yml") {
		w.TB.Fatalf("the script was not refused: %s", out)
	}
	w.Native("./wander").OK().Prints("PLANTED", "PRIVATE")
}
