//go:build integration

package oci

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// onTestNetwork leaves the container in the tests' network namespace, which has loopback alone.
func onTestNetwork(spec *specs.Spec) {
	spec.Linux.Namespaces = slices.DeleteFunc(spec.Linux.Namespaces, func(n specs.LinuxNamespace) bool { return n.Type == specs.NetworkNamespace })
}

// serve answers every request with the word, and counts them.
func serve(t *testing.T, word string) (address string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		fmt.Fprintln(w, word)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), requests
}

// The engines' default seccomp profiles differ in the calls that they leave the socket guard.
func TestNetworkRulesHold(t *testing.T) {
	eachEngine(t, func(t *testing.T, w *rig.World, e engine) {
		listed, _ := serve(t, "listed")
		other, reached := serve(t, "other")
		fetch := sh(fmt.Sprintf(`for proxy in off on; do for at in %s %s; do echo "proxy $proxy: $(wget -Y $proxy -qO- http://$at/ || echo refused)"; done; done`, listed, other))
		l := launch{runtime: paddockOCI(), network: true}
		w.Run(e.run(l.of(fetch...))).OK().Prints("other").Hides("refused")
		reached.Store(0)

		w.Run(e.run(l.annotated(fmt.Sprintf("network.allow = [%q]", listed)).of(fetch...))).OK().
			Prints("proxy off: listed\nproxy off: refused\nproxy on: listed\nproxy on: refused\n")
		if reached.Load() != 0 {
			t.Fatal("an unlisted server was reached")
		}
	})
}

func TestImageCannotRerouteTheProxy(t *testing.T) {
	w, d, _ := newDirect(t)
	upstream, _ := serve(t, "upstream")
	site, _ := serve(t, "direct")
	name := strings.Replace(site, "127.0.0.1", "site.test", 1)
	// The name is in the image's own hosts file, so no resolver is asked.
	edits := []func(*specs.Spec){onTestNetwork, withEnv("HTTP_PROXY=http://" + upstream),
		inImage(w, func(rootfs string) { w.Write(rootfs+"/etc/hosts", "127.0.0.1 site.test\n") })}
	fetch, allow := sh("wget -qO- http://"+name), fmt.Sprintf("network.allow = [%q, %q]\n", name, site)
	w.Run(d.runEdited(operated(w, allow).of(fetch...), edits...)).OK().Prints("direct")
	w.Run(d.runEdited(operated(w, allow+`env.pass = ["HTTP_PROXY"]`).of(fetch...), edits...)).OK().Prints("upstream")
}

func TestEndpointIsOnTheHost(t *testing.T) {
	rig.Users(t, func(t *testing.T, w *rig.World) {
		d, l := direct{w}, launch{runtime: paddockOCI(), policy: plainPolicy}.of("sleep", "600").inBackground()
		w.Run(d.run(l)).OK()
		client := http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(stateRoot(w), l.id, "control.sock"))
		}}}
		for _, c := range [][4]string{
			{http.MethodGet, "status", "", `"fence":"applied"`},
			{http.MethodPost, "probe", `{"path": "/work/notes"}`, `"writable"`},
			{http.MethodPost, "probe", `{"path": "lefthook.yml"}`, `"denied"`},
		} {
			request, err := http.NewRequest(c[0], "http://paddock/v1/"+c[1], strings.NewReader(c[2]))
			rig.Must(t, err)
			response, err := client.Do(request)
			rig.Must(t, err)
			answer, _ := io.ReadAll(response.Body)
			response.Body.Close()
			if !strings.Contains(string(answer), c[3]) {
				t.Errorf("%v answered %s", c, answer)
			}
		}
		w.Run(d.exec(l, false, sh("paddock why write lefthook.yml; ls -R /.paddock; echo x | paddock propose lefthook.yml")...)).
			OK().Prints("protected", "paddock propose", "inside.sock").Hides("control.sock")
	})
}

// withHostPrograms lends the container this machine's system folders and the pinned agents.
func withHostPrograms(w *rig.World) func(*specs.Spec) {
	return func(spec *specs.Spec) {
		inImage(w, func(rootfs string) {
			w.Mkdir(rootfs + "/tmp")
			w.Write(rootfs+"/etc/passwd", "root:x:0:0::/home/agent:/usr/bin/bash\n")
			w.Mkdir(rootfs + "/home/agent")
		})(spec)
		node, err := filepath.EvalSymlinks(rig.Need(w.TB, "node"))
		rig.Must(w.TB, err)
		for _, path := range []string{"/usr", "/lib", "/lib64", rig.Tools()} {
			if exists(path) {
				bind(path, path, "ro")(spec)
			}
		}
		bind(node, "/opt/node", "ro")(spec)
		withEnv("PATH=" + rig.Tools() + "/agents/node_modules/.bin:/opt:/usr/bin:/bin")(spec)
		writableRoot(spec)
		onTestNetwork(spec)
	}
}

func TestAgentsAreProjected(t *testing.T) {
	for name, args := range map[string][]string{"claude": {"claude", "-p", "go"}, "codex": {"codex", "exec", "go"}} {
		t.Run(name, func(t *testing.T) {
			w, d, _ := newDirect(t)
			w.Git()
			server := model.Start(model.Script{model.Main: {
				model.Shell("env > env.txt"), model.Shell("touch forbidden"), model.Write(workdir+"/lefthook.yml", "x\n"),
			}})
			defer server.Close()
			w.Write("~/codex/config.toml", server.CodexConfig())
			edits := []func(*specs.Spec){withHostPrograms(w), withEnv(server.Env(name)...), bind(w.Path("~/codex"), "/home/agent/.codex")}
			const rules = "posture = \"allow\"\ncommands.deny = [\"touch forbidden\"]\n"

			// The container's settings alone do not open a host.
			d.create(operated(w, rules).of(args...), edits...).Exits(1).Says("send model traffic to", server.Address())

			l := operated(w, rules+fmt.Sprintf("network.allow = [%q]", server.Address()))
			w.Run(d.runEdited(l.of(args...), edits...)).OK().Prints(model.Done)
			if env := w.Read("env.txt"); strings.Contains(env, model.Key) || !strings.Contains(env, "FROM_IMAGE=kept") {
				t.Errorf("the tool's environment:\n%s", env)
			}
			if left := w.Native("ls -A ~/codex").OK().Stdout; left != "config.toml\n" || w.Read("~/codex/config.toml") != server.CodexConfig() {
				t.Errorf("the mounted settings were changed; they now hold %q", left)
			}
			if w.Exists("forbidden") || w.Exists("lefthook.yml") || len(server.Results(model.Main)) != 3 {
				t.Errorf("the tools answered %+v", server.Results(model.Main))
			}
		})
	}
}

func TestKeyStaysOutsideAnExecToo(t *testing.T) {
	w, d, _ := newDirect(t)
	const secret = "a-token-that-is-long-enough-to-be-real"
	show := sh(`echo "token $TOKEN"; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null; true`)
	w.Run(d.runEdited(launch{runtime: paddockOCI()}.of(show...), withEnv("TOKEN="+secret))).OK().Prints(secret)
	l := operated(w, "keys.TOKEN = { host = \"api.test\", base_url_env = \"API_URL\" }").of("sleep", "600").inBackground()
	w.Run(d.runEdited(l, withEnv("TOKEN="+secret))).OK()
	w.Run(d.exec(l, false, show...)).OK().Prints("token ", "API_URL=http://127.0.0.1:").Hides(secret)
}

func TestImageCannotRerouteAKey(t *testing.T) {
	w, d, _ := newDirect(t)
	other, _ := serve(t, "other")
	const named, unnamed = `keys.TOKEN = { host = "api.test", base_url_env = "API_URL" }`, `keys.TOKEN = { host = "api.test" }`
	for entry, rule := range map[string]string{"API_URL=http://": named, "API_URL= http://": named, "TOKEN_URL=http://": unnamed} {
		env := withEnv("TOKEN=a-dummy-token", entry+other)
		d.create(operated(w, rule).of("true"), env).Exits(1).Says("send model traffic to", other)
		w.Run(d.runEdited(operated(w, rule+fmt.Sprintf("\nnetwork.allow = [%q]", other)).of("true"), env)).OK()
	}
}

func TestPublishIsRefused(t *testing.T) {
	w, d, l := newDirect(t)
	const rule = "network.publish = [3000]"
	for _, publishing := range []launch{l.annotated(rule), operated(w, rule)} {
		d.create(publishing.of("true")).Exits(1).Says("network.publish cannot be enforced")
	}
}
