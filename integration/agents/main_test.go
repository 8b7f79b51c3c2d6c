//go:build integration

// Package agents_test runs the real Claude Code and Codex against the scripted model.
package agents_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// session is a user who has one of the agents installed.
type session struct {
	*rig.World
	t     *testing.T
	agent string
	model *model.Server
	// provider is set when the agent has no setting that points it at the model.
	provider *model.Provider
}

func newSession(t *testing.T, w *rig.World, agent string) *session {
	bin := filepath.Join(rig.Tools(), "agents", "node_modules", ".bin")
	if agent != "claude" && agent != "codex" {
		bin = filepath.Join(rig.Tools(), "other-agents", "node_modules", ".bin")
	}
	rig.Need(t, filepath.Join(bin, agent))
	w.Setenv("PATH", bin+":"+w.Getenv("PATH")+":"+filepath.Dir(rig.Need(t, "node")))
	return &session{World: w, t: t, agent: agent}
}

// eachAgent runs a test for both agents, in one world each.
func eachAgent(t *testing.T, test func(s *session), options ...rig.Option) {
	for _, agent := range []string{"claude", "codex"} {
		t.Run(agent, func(t *testing.T) {
			t.Parallel()
			test(newSession(t, rig.New(t, options...), agent))
		})
	}
}

// eachMode runs a test for both agents, with namespaces and without.
func eachMode(t *testing.T, test func(s *session)) {
	for _, agent := range []string{"claude", "codex"} {
		t.Run(agent, func(t *testing.T) {
			t.Parallel()
			rig.Modes(t, func(t *testing.T, w *rig.World) { test(newSession(t, w, agent)) })
		})
	}
}

// pick returns the value for the session's agent.
func pick[T any](s *session, claude, codex T) T {
	if s.agent == "claude" {
		return claude
	}
	return codex
}

// serve points the agent at a model that plays the script.
func (s *session) serve(script model.Script) {
	s.model = model.Start(script)
	s.t.Cleanup(s.model.Close)
	for _, entry := range s.model.Env(s.agent) {
		name, value, _ := strings.Cut(entry, "=")
		s.Setenv(name, value)
	}
	if s.agent == "codex" {
		s.Write("~/.codex/config.toml", s.model.CodexConfig())
	}
}

// serveAsProvider plays the script under the provider's own name, to an agent with its default model and no credential yet.
func (s *session) serveAsProvider(script model.Script) {
	s.provider = model.StartProvider(script)
	s.model = s.provider.Server
	s.t.Cleanup(s.provider.Close)
	s.Write("~/ca.pem", s.provider.CA)
	s.Setenv("HTTPS_PROXY", s.provider.ProxyURL)
	if s.agent == "codex" {
		s.Setenv("CODEX_CA_CERTIFICATE", s.Path("~/ca.pem"))
	} else {
		s.Setenv("NODE_EXTRA_CA_CERTS", s.Path("~/ca.pem"))
	}
}

// useKey logs in with an API key, as each agent's manual says.
func (s *session) useKey() {
	if s.agent == "claude" {
		s.Setenv("ANTHROPIC_API_KEY", model.Key)
		return
	}
	s.Write(s.loginFile(), fmt.Sprintf(`{"auth_mode":"apikey","OPENAI_API_KEY":%q}`, model.Key))
}

// subscribe logs in with a subscription whose access token lasts for so long.
func (s *session) subscribe(life time.Duration) { s.Write(s.loginFile(), model.Login(s.agent, life)) }

func (s *session) loginFile() string {
	return pick(s, "~/.claude/.credentials.json", "~/.codex/auth.json")
}

// trustProject records what the agent does when a person has been through its first start.
func (s *session) trustProject() {
	if s.agent == "codex" {
		s.Write("~/.codex/config.toml", s.Read("~/.codex/config.toml")+fmt.Sprintf("[projects.%q]\ntrust_level = \"trusted\"\n", s.Project))
		return
	}
	s.Write("~/.claude.json", fmt.Sprintf(`{"hasCompletedOnboarding": true, "theme": "dark", "projects": {%q: {"hasTrustDialogAccepted": true}}}`, s.Project))
}

// headless runs the agent once under `paddock run`, as a user would type it.
func (s *session) headless(agentArgs ...string) rig.Result {
	s.t.Helper()
	return s.Paddock(slices.Concat([]string{"run", "--", s.agent, pick(s, "-p", "exec"), "go"}, agentArgs)...)
}

// act is a step with what the agent must report of it. A word after "!" must be missing.
type act struct {
	step model.Step
	want []string
}

func shell(command string, want ...string) act { return act{model.Shell(command), want} }

func (s *session) write(path string, want ...string) act {
	return act{model.Write(s.Path(path), "from the agent\n"), want}
}

func steps(acts []act) []model.Step {
	list := make([]model.Step, len(acts))
	for i, a := range acts {
		list[i] = a.step
	}
	return list
}

// played checks that every act ran, with the result that it wants.
func (s *session) played(marker string, acts []act) {
	s.t.Helper()
	results := s.model.Results(marker)
	if len(results) != len(acts) {
		s.t.Fatalf("%d of %d steps were played: %+v", len(results), len(acts), results)
	}
	for i, a := range acts {
		s.holds(fmt.Sprintf("step %d", i), results[i].Output, a.want...)
	}
}

func (s *session) holds(what, text string, words ...string) {
	s.t.Helper()
	for _, word := range words {
		if word, absent := strings.CutPrefix(word, "!"); strings.Contains(text, word) == absent {
			s.t.Errorf("%s: want %q present=%v in:\n%.2000s", what, word, !absent, text)
		}
	}
}

// request is the last scripted request of a marker's steps.
func (s *session) request(marker string) model.Request {
	s.t.Helper()
	for _, request := range slices.Backward(s.model.Requests()) {
		if request.Marker == marker {
			return request
		}
	}
	s.t.Fatalf("the model was never asked for %s", marker)
	return model.Request{}
}

func credential(r model.Request) string {
	return r.Header.Get("Authorization") + r.Header.Get("X-Api-Key") + r.Header.Get("X-Goog-Api-Key")
}

// unlisted starts a server on a port that no policy names, and counts its visitors.
func (s *session) unlisted() (url string, visits *atomic.Int32) {
	visits = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		visits.Add(1)
		fmt.Fprint(w, "REACHED")
	}))
	s.t.Cleanup(server.Close)
	return server.URL, visits
}

type outcome struct {
	ID      string `json:"conversation_id"`
	Result  string `json:"result"`
	IsError bool   `json:"is_error"`
}

// outcome decodes the last line that `paddock turn` printed.
func (s *session) outcome(r rig.Result) (o outcome) {
	s.t.Helper()
	lines := strings.Split(strings.TrimSpace(r.Stdout), "\n")
	if err := json.Unmarshal([]byte(lines[len(lines)-1]), &o); err != nil {
		s.t.Fatalf("%v: %v", err, r)
	}
	return o
}
