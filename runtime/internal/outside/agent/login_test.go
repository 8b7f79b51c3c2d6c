package agent

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/projectors"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// eachLogin runs a test for both agents. version(n) is a login whose refresh token is "refresh-n".
func eachLogin(t *testing.T, test func(h host, hostFile, name string, version func(n int) string)) {
	t.Run("claude", func(t *testing.T) {
		test(newHost(t, "claude"), ".claude/.credentials.json", ".credentials.json", func(n int) string {
			return fmt.Sprintf(`{"claudeAiOauth":{"accessToken":"a","refreshToken":"refresh-%d","expiresAt":180000000000%[1]d,"scopes":["user:inference"]}}`, n)
		})
	})
	t.Run("codex", func(t *testing.T) {
		test(newHost(t, "codex"), ".codex/auth.json", "auth.json", func(n int) string {
			return fmt.Sprintf(`{"tokens":{"id_token":"i","access_token":"a","refresh_token":"refresh-%d","account_id":"me"},"last_refresh":"2026-01-0%[1]dT00:00:00Z"}`, n)
		})
	})
}

// crash ends a run without its last sync.
func crash(s *Setup) {
	s.stopWatch()
	s.stopWatch = nil
}

func TestRenewalReachesEverySideDuringTheRun(t *testing.T) {
	eachLogin(t, func(h host, hostFile, name string, version func(int) string) {
		h.write(hostFile, version(1))
		other := h.in("other")
		h.prepare()
		other.prepare()
		h.holds(h.read(h.inside(name)), "refresh-1")

		h.write(h.inside(name), version(2))
		h.await(hostFile, "refresh-2")
		h.await(other.inside(name), "refresh-2")

		h.must(os.WriteFile(h.path(hostFile), []byte(version(3)), 0o600))
		h.await(h.inside(name), "refresh-3")
		h.await(other.inside(name), "refresh-3")
	})
}

func TestCrashLosesNoRenewal(t *testing.T) {
	for _, next := range []string{"project", "other"} {
		eachLogin(t, func(h host, hostFile, name string, version func(int) string) {
			h.write(hostFile, version(1))
			crash(h.prepare())
			h.write(h.inside(name), version(2))
			h = h.in(next)
			h.prepare()
			h.holds(h.read(hostFile), "refresh-2")
			h.holds(h.read(h.inside(name)), "refresh-2")
		})
	}
}

func TestTheNewerOfTwoRenewalsWins(t *testing.T) {
	for _, order := range [][2]int{{2, 3}, {3, 2}} {
		eachLogin(t, func(h host, hostFile, name string, version func(int) string) {
			h.write(hostFile, version(1))
			crash(h.prepare())
			h.write(hostFile, version(order[0]))
			h.write(h.inside(name), version(order[1]))
			h.prepare()
			h.holds(h.read(hostFile), "refresh-3")
			h.holds(h.read(h.inside(name)), "refresh-3")
		})
	}
}

func TestOnlyTokensGoBack(t *testing.T) {
	eachLogin(t, func(h host, hostFile, name string, version func(int) string) {
		h.write("dotfiles/login", `{"mcpOAuth":"hosts-own",`+version(1)[1:])
		h.symlink("dotfiles/login", hostFile)
		setup := h.prepare()
		h.holds(h.read(h.inside(name)), "!hosts-own")
		h.write(h.inside(name), strings.ReplaceAll(version(2), "{", `{"planted":"x",`))
		h.must(setup.Close())
		h.holds(h.read("dotfiles/login"), "refresh-2", "hosts-own", "!planted")
	})
}

func TestWhatIsNoLoginNeverReachesTheHost(t *testing.T) {
	eachLogin(t, func(h host, hostFile, name string, version func(int) string) {
		h.write(hostFile, version(1))
		h.write("elsewhere", version(2))
		path := h.inside(name)
		for _, plant := range []func(){
			func() {},
			func() { h.write(path, "{") },
			func() { h.write(path, "{}") },
			func() { h.write(path, `{"OPENAI_API_KEY":"sk-theirs"}`) },
			func() { h.write(path, strings.Replace(version(2), "refresh-2", `x\r\nHeader: y`, 1)) },
			func() { h.write(path, version(2)+strings.Repeat(" ", maxLogin)) },
			func() { h.write(path+"/folder", "x") },
			func() { h.symlink("elsewhere", path) },
			func() { h.must(unix.Mkfifo(path, 0o600)) },
		} {
			setup := h.prepare()
			h.must(os.Remove(path))
			plant()
			_ = setup.Close()
			if got := h.read(hostFile); got != version(1) {
				h.t.Errorf("the host's login became %s", got)
			}
			h.holds(h.read(path), "refresh-1")
		}
		h.holds(h.read("elsewhere"), "refresh-2")
	})
}

func TestOnlyThePersonLogsTheHostInOrOut(t *testing.T) {
	eachLogin(t, func(h host, hostFile, name string, version func(int) string) {
		run := func(command string, act func()) {
			h.Argv = strings.Fields(h.Name + " " + command)
			setup := h.prepare()
			act()
			h.must(setup.Close())
		}
		prefix := map[string]string{"claude": "auth "}[h.Name]
		run("", func() { h.write(h.inside(name), version(1)) })
		run("", func() { h.holds(h.read(h.inside(name)), "refresh-1") })
		h.holds(h.read(hostFile), "!refresh")
		run(prefix+"login", func() { h.write(h.inside(name), version(2)) })
		h.holds(h.read(hostFile), "refresh-2")
		run(prefix+"logout", func() { h.must(os.Remove(h.inside(name))) })
		h.holds(h.read(hostFile), "!refresh")
	})
}

func TestLogoutOnTheHostReachesTheSandbox(t *testing.T) {
	eachLogin(t, func(h host, hostFile, name string, version func(int) string) {
		h.write(hostFile, version(1))
		setup := h.prepare()
		h.must(os.Remove(h.path(hostFile)))
		h.must(setup.Close())
		h.holds(h.read(h.inside(name))+h.read(hostFile), "!refresh")
	})
}

func TestLoginRecordKnowsItsVersions(t *testing.T) {
	fixture, err := os.ReadFile("testdata/login-v1.json")
	h := newHost(t, "codex")
	h.must(err)
	l := login{agentDir: h.Layout.Agent.Host}
	h.write(l.recordFile(), string(fixture))
	if record, err := l.record(); err != nil || record != (loginRecord{1, "s", "h", "i"}) {
		t.Errorf("got %v, %v", record, err)
	}
	h.write(l.recordFile(), `{"version":2}`)
	if _, err := l.record(); err == nil {
		t.Error("a future version was accepted")
	}
}

func FuzzLoginCarriesOnlyTokens(f *testing.F) {
	f.Add(`{"claudeAiOauth":{"accessToken":"a","refreshToken":"r","expiresAt":1,"scopes":["a b"],"x":"a b"}}`)
	f.Add(`{"tokens":{"id_token":"i","access_token":"a","refresh_token":"r","x":{}},"last_refresh":"2026-01-01T00:00:00Z"}`)
	f.Fuzz(func(t *testing.T, text string) {
		untrusted, _ := tree.ParseJSON([]byte(text))
		for _, format := range []spec.Login{projectors.Find("claude").Login, projectors.Find("codex").Login} {
			host := tree.Map{"claudeAiOauth": tree.Map{}, "tokens": tree.Map{}}
			_ = format.Merge(host, untrusted, false)
			data, _ := json.Marshal(host)
			if len(host) > 3 || strings.ContainsAny(string(data), ` \$`) || strings.Count(string(data), "{") != 3 {
				t.Errorf("%s became %s", text, data)
			}
		}
	})
}
