//go:build integration

package bench_test

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/bench/internal/figures"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

const native = "no sandbox"

var (
	sandboxes = []string{figures.Paddock, figures.Bubblewrap, figures.Runtime}
	// The filter that takes namespaces away has a start-up of its own, so Restricted is timed only from inside.
	everyone = append([]string{native, figures.Restricted}, sandboxes...)
)

func srt() string { return filepath.Join(rig.Tools(), "bench", "node_modules", ".bin", "srt") }

// project is a git repository, with the same rules written for each sandbox.
type project struct {
	*rig.World
	readOnly []string
}

func newProject(b *testing.B) *project {
	for _, program := range []string{"bwrap", "socat", "rg", srt()} {
		rig.Need(b, program)
	}
	p := &project{World: rig.New(b)}
	if node := filepath.Dir(rig.Need(b, "node")); !slices.Contains(filepath.SplitList(p.Getenv("PATH")), node) {
		p.Setenv("PATH", p.Getenv("PATH")+":"+node)
	}
	p.Write("README", "A project.\n")
	p.Git()
	p.rules(nil, nil)
	return p
}

// rules makes paths read-only and opens hosts. With neither, paddock has its default policy.
func (p *project) rules(readOnly, hosts []string) {
	list := func(items ...string) string {
		text, err := json.Marshal(append([]string{}, items...))
		rig.Must(p.TB, err)
		return string(text)
	}
	p.readOnly = readOnly
	if len(readOnly)+len(hosts) > 0 {
		p.Policy("write.deny = " + list(readOnly...) + "\nnetwork.allow = " + list(hosts...))
	}
	p.Write("~/.srt-settings.json", `{"network": {"allowedDomains": `+list(hosts...)+`, "deniedDomains": []},
		"filesystem": {"denyRead": [], "allowWrite": `+list(p.Project)+`, "denyWrite": `+list(readOnly...)+`}}`)
}

// under prepares a command in one of the sandboxes.
func (p *project) under(contender string, command ...string) *exec.Cmd {
	var argv []string
	switch contender {
	case figures.Paddock:
		argv = p.Argv("run", "--")
	case figures.Restricted:
		restricted := *p.World
		rig.Without(rig.Namespaces)(&restricted)
		argv = restricted.Argv("run", "--")
	case figures.Runtime:
		argv = []string{srt(), "--"}
	case figures.Bubblewrap:
		argv = []string{"bwrap", "--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--die-with-parent",
			"--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--bind", p.Project, p.Project}
		for _, path := range p.readOnly {
			argv = append(argv, "--ro-bind", p.Path(path), p.Path(path))
		}
	}
	argv = append(argv, command...)
	return p.Program(argv[0], argv[1:]...)
}
