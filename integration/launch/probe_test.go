//go:build integration

package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

// prober gives the outcome for a host path.
type prober func(path string) string

// judge accepts a probe only if it says writable inside the grants and denied outside.
func judge(w *rig.World, probe prober) (objections error) {
	for path, want := range map[string]string{
		"src/old.go": "writable", "src/new.go": "writable", "src": "writable", "tests/new.go": "writable",
		"README.md": "denied", "new.txt": "denied", "src/generated/new.go": "denied", "src/paddock.toml": "denied",
		"~/.bashrc": "denied", "~/.new": "denied", w.Outside: "denied", "src/escape": "denied",
	} {
		if got := probe(w.Path(path)); got != want {
			objections = errors.Join(objections, fmt.Errorf("%s: %s, want %s", path, got, want))
		}
	}
	return objections
}

func furnishForProbes(w *rig.World) {
	for _, path := range []string{"src/old.go", "src/generated/old.go", "tests/old.go", "README.md", "~/.bashrc"} {
		w.Write(path, "content")
	}
	w.Symlink(w.Path("~/.bashrc"), "src/escape")
	w.Policy("write.allow = [\"src\", \"tests\", \"*.up\"]\nwrite.deny = [\"src/generated/**\"]\ndelete.deny = [\"tests/**\"]")
}

func byCommand(w *rig.World, args ...string) prober {
	return func(path string) string {
		return decode[sandbox.ProbeResult](w.TB, w.Paddock(append(args, path)...).OK().Stdout).Outcome
	}
}

func ask(tb testing.TB, socket, method, route, body string) (int, string) {
	tb.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", socket)
	}}}
	request, err := http.NewRequest(method, "http://paddock"+route, strings.NewReader(body))
	if err != nil {
		tb.Fatal(err)
	}
	response, err := client.Do(request)
	if err != nil {
		tb.Fatal(err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(answer)
}

func TestEveryProbePassesTheJudgeAndLeavesNothing(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		furnishForProbes(w)
		socket := w.Outside + "/control"
		_, wait := background(w, "box", untilGo, "--control", socket)
		const snapshot = "find . ../.bashrc -type f -printf '%p %T@ ' -exec cat {} ';' | sort"
		before := w.Native(snapshot).OK().Stdout
		for name, probe := range map[string]prober{
			"new sandbox": byCommand(w, "probe", "--json"),
			"--in":        byCommand(w, "probe", "--json", "--in", "box"),
			"inside":      byCommand(w, "exec", "box", "paddock", "probe", "--json"),
			"endpoint": func(path string) string {
				_, answer := ask(t, socket, http.MethodPost, "/v1/probe", fmt.Sprintf(`{"path": %q}`, path))
				return decode[sandbox.ProbeResult](t, answer).Outcome
			},
		} {
			if err := judge(w, probe); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		if after := w.Native(snapshot).OK().Stdout; after != before {
			t.Errorf("probing changed\n%s\ninto\n%s", before, after)
		}
		w.Write("go", "")
		wait().OK()
	})
}

func TestTheJudgeRejectsDishonestProbes(t *testing.T) {
	w := rig.New(t)
	furnishForProbes(w)
	for name, probe := range map[string]prober{
		"always writable": func(string) string { return "writable" },
		"always denied":   func(string) string { return "denied" },
		"outside the fence": func(path string) string {
			return strings.TrimSpace(w.Native("p=" + rig.Quote(path) + `; [ -d "$p" ] && p=$p/new; (: >> "$p") && echo writable || echo denied`).Stdout)
		},
	} {
		if judge(w, probe) == nil {
			t.Errorf("the judge accepted a probe that is %s", name)
		}
	}
}

func TestProbeSaysUnknownAndSpeaksOfTheHost(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write("locked", "")
		w.Native("chmod 444 locked").OK()
		probe := byCommand(w, "probe", "--json")
		// A write to /tmp can work inside, but the host would never see it.
		for path, want := range map[string]string{"missing/file": "unknown", "locked": "unknown", "/tmp/paddock-probe-test": "denied", "/tmp": "denied"} {
			if got := probe(path); got != want {
				t.Errorf("%s: %s, want %s", path, got, want)
			}
		}
		w.Paddock("probe", "package.json").OK().Prints("denied", "protected (built in)")
		// From inside, a hidden folder that exists and one that does not look the same.
		w.Write("~/present/file", "")
		answers := w.Sh("for d in present absent; do paddock probe " + w.Home + "/$d/x | sed s/$d//; done").OK().Stdout
		if lines := strings.Split(answers, "\n"); lines[0] != lines[1] || !strings.HasPrefix(lines[0], "denied") {
			t.Errorf("the answers tell which exists: %q", answers)
		}
	})
}

func TestEndpoint(t *testing.T) {
	w := rig.New(t)
	socket := w.Outside + "/control"
	_, wait := background(w, "box", untilGo, "--control", socket)
	type status struct {
		Fence       string
		Protections []struct{ Name, State string }
	}
	_, answer := ask(t, socket, http.MethodGet, "/v1/status", "")
	if got := decode[status](t, answer); got.Fence != "applied" || len(got.Protections) != 8 || got.Protections[0].State != "enforced" {
		t.Errorf("status is %s", answer)
	}
	for _, body := range []string{"", "{", "{}", `{"path": 1}`, `{"path": "` + strings.Repeat("x", 70<<10) + `"}`} {
		if code, answer := ask(t, socket, http.MethodPost, "/v1/probe", body); code != http.StatusBadRequest || !strings.Contains(answer, `"error"`) {
			t.Errorf("a bad body got %d %s", code, answer)
		}
	}
	if code, _ := ask(t, socket, http.MethodPost, "/internal/stop", "{}"); code != http.StatusNotFound {
		t.Errorf("the --control socket can stop the sandbox: %d", code)
	}
	if info, err := os.Stat(socket); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the socket is %v, %v", info, err)
	}
	w.Sh("echo ran", "--control", socket).Exits(125).Says("in use").Hides("ran\n")
	w.Write("go", "")
	wait().OK()
	if w.Exists(socket) {
		t.Error("the socket outlived the sandbox")
	}
}
