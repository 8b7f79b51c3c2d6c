package agent

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// host is a launch in a fresh folder. Paths given to its methods are relative to HOME.
type host struct {
	Launch
	t *testing.T
}

func newHost(t *testing.T, argv ...string) host {
	home := abspath.Real(t.TempDir())
	h := host{t: t, Launch: Launch{Name: argv[0], Argv: argv, Home: home, State: filepath.Join(home, "state"), etc: filepath.Join(home, "etc")}}
	return h.in("project")
}

// in is the same user's launch in another project.
func (h host) in(project string) host {
	h.Project, h.Dir = h.path(project), h.path(project)
	h.must(os.MkdirAll(h.Project, 0o700))
	h.Layout = state.Layout{
		Agent: state.Place{Host: h.path("state/projects/" + project + "/agents/" + h.Name), Inside: "/run/paddock/agent"},
		Home:  state.Place{Host: h.path("state/projects/" + project + "/home")},
		Run:   state.Place{Host: h.t.TempDir(), Inside: "/run/paddock/run"},
	}
	return h
}

func (h host) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h host) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(h.Home, name)
}

func (h host) inside(name string) string { return filepath.Join(h.Layout.Agent.Host, name) }

func (h host) write(name, content string) {
	h.t.Helper()
	h.must(state.WriteFile(h.path(name), []byte(content), 0o700))
}

func (h host) symlink(target, name string) {
	h.t.Helper()
	h.must(os.MkdirAll(filepath.Dir(h.path(name)), 0o700))
	h.must(os.Symlink(h.path(target), h.path(name)))
}

func (h host) read(name string) string {
	data, _ := os.ReadFile(h.path(name))
	return string(data)
}

// holds checks a text for each word, or for its absence after a "!".
func (h host) holds(text string, words ...string) {
	h.t.Helper()
	for _, word := range words {
		if word, absent := strings.CutPrefix(word, "!"); strings.Contains(text, word) == absent {
			h.t.Errorf("want %q present=%v in %s", word, !absent, text)
		}
	}
}

func (h host) discover() Needs {
	h.t.Helper()
	needs, err := Discover(h.Launch)
	h.must(err)
	return needs
}

func (h host) prepare() *Setup {
	h.t.Helper()
	resolved, err := policy.Resolve([]*policy.Document{policy.Default()}, policy.Options{})
	h.must(err)
	needs := h.discover()
	plan, err := policy.Compile(resolved, policy.Facts{Agent: needs.AgentFacts, Project: h.Project, Home: h.Home, Host: policy.Host{Namespaces: true, LandlockABI: 6}})
	h.must(err)
	setup, err := needs.Prepare(Request{Proposals: h, Plan: plan, Paddock: "/bin/paddock", ProxyEnv: []string{"PADDOCK_MODEL_URL=http://127.0.0.1:1/route"}})
	h.must(err)
	h.t.Cleanup(func() { _ = setup.Close() })
	return setup
}

// visible is everything that a sandbox is handed.
func (h host) visible(setup *Setup) string {
	all := strings.Join(setup.Argv, " ") + strings.Join(setup.Env, " ") + strings.Join(h.discover().Env, " ")
	for _, dir := range []string{h.Layout.Agent.Host, h.Layout.Run.Host} {
		h.must(filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			all += h.read(path)
			return err
		}))
	}
	return all
}

// Amend leaves the last proposed content in the file "proposed".
func (h host) Amend(path string, change func([]byte) ([]byte, error)) (string, error) {
	content, err := change([]byte(h.read(path)))
	h.write("proposed", string(content))
	return "id", err
}

func (h host) Patch(path string, changes []tree.Change) (string, error) {
	h.write("proposed", fmt.Sprint(path, changes))
	return "id", nil
}
