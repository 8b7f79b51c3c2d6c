//go:build integration

package network

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestAllowListHoldsForEveryProtocol(t *testing.T) {
	rig.Need(t, "curl")
	rig.Each(t, func(t *testing.T, w *rig.World) {
		s := plainSite(t, remote, hello)
		const script = `for way in "" --proxytunnel "--socks5-hostname $PADDOCK_PROXY"; do
			curl -sS $way http://$HOST:$PORT/; done; echo ran`
		fetch := func(host string) rig.Result { return w.Sh(withPort(s.port, "HOST="+host+"\n"+script)).Prints("ran") }
		w.Policy(allow(s.port, "allowed.test", "*.wild.test"))
		for _, host := range []string{"ALLOWED.test.", "a.wild.test"} {
			if r := fetch(host); strings.Count(r.Stdout, "hello") != 3 {
				t.Fatal(r)
			}
		}
		target := fmt.Sprintf("denied.test:%d", s.port)
		fetch("denied.test").Prints("no rule", `network.allow = ["`+target).Says(target, "network.allow").Hides("hello")
		w.Paddock("log").OK().Prints(target)

		w.Policy(allow(s.port, "*") + `network.deny = ["allowed.test"]`)
		fetch("allowed.test").Prints("network.deny", "policy.toml:3").Hides("hello")
		if hits := s.hits.Load(); hits != 6 {
			t.Errorf("the server saw %d requests, want the 6 allowed ones", hits)
		}
	})
}

func TestNameOfALoopbackAddressNeedsTheAddressToo(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		s := plainSite(t, remote, hello)
		script := withPort(s.port, "curl -sS http://allowed.test:$PORT/")
		w.Policy(fmt.Sprintf(`network.allow = ["allowed.test:%d", "*:%[1]d"]`, s.port))
		w.Sh(script).Prints("a loopback address").Says(fmt.Sprintf("%s:%d", remote, s.port)).Hides("hello")
		w.Policy(allow(s.port, "allowed.test"))
		w.Sh(script).Prints("hello")
	})
}

func TestCustomAuthorityReachesTheToolsInside(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		s, ca := tlsSite(w, hello)
		script := withPort(s.port, `curl -sS https://example.com:$PORT/ &&
			python3 -c "import urllib.request as u; print('python', u.urlopen('https://example.com:$PORT/').read())"`)
		w.Policy(allow(s.port, "example.com"))
		w.Sh(script).Exits(60)
		w.Policy(allow(s.port, "example.com") + fmt.Sprintf("network.ca = %q", ca))
		w.Sh(script).OK().Prints("python b'hello")
		w.Write(ca, "not a certificate")
		w.Sh("echo ran").Exits(125).Says("network.ca").Hides("ran\n")
	})
}

func TestCompanyProxyIsChainedAndItsLoginStaysOutside(t *testing.T) {
	const password = "the-company-password"
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		s := plainSite(t, remote, hello)
		company := plainSite(t, "127.0.0.1", func(w http.ResponseWriter, r *http.Request) {
			r.Header.Set("Authorization", r.Header.Get("Proxy-Authorization"))
			switch _, given, _ := r.BasicAuth(); {
			case given != password:
				w.WriteHeader(http.StatusProxyAuthRequired)
			case r.Method != http.MethodConnect:
				fmt.Fprintln(w, "company fetched", r.URL.Hostname())
			default:
				far, err := net.Dial("tcp", s.Listener.Addr().String())
				if err != nil {
					t.Error(err)
					return
				}
				near, _, _ := http.NewResponseController(w).Hijack()
				fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
				copyBothWays(near, far)
			}
		})
		for _, name := range []string{"HTTPS_PROXY", "http_proxy", "FTP_PROXY"} {
			w.Setenv(name, fmt.Sprintf("http://me:%s@127.0.0.1:%d", password, company.port))
		}
		w.Setenv("NO_PROXY", "direct.test")
		// Only the company proxy knows outside.test.
		w.Policy(allow(s.port, "outside.test", "direct.test") + `env.pass = ["HTTPS_PROXY", "http_proxy", "FTP_PROXY"]`)
		w.Sh(withPort(s.port, `curl -sS http://outside.test:$PORT/; curl -sSp http://outside.test:$PORT/
			curl -sS http://direct.test:$PORT/; curl -sS http://denied.test:$PORT/
			`+searchEverywhere)).
			Prints("company fetched outside.test", "hello from outside.test", "hello from direct.test", "refused denied.test", "FTP_PROXY=", "searched").
			Hides(password)
		if hits := company.hits.Load(); hits != 2 {
			t.Errorf("the company proxy saw %d requests, want 2", hits)
		}
	})
}

func TestOtherUsersAreNotServed(t *testing.T) {
	for name, options := range map[string][]rig.Option{"root against a user": nil, "a user against root": {rig.AsRoot}} {
		t.Run(name, func(t *testing.T) {
			w := rig.New(t, append(options, rig.Without(rig.Namespaces))...)
			stranger := rig.New(t)
			if w.UID == stranger.UID {
				stranger = rig.New(t, rig.AsRoot)
			}
			s := plainSite(t, remote, hello)
			w.Policy(allow(s.port, "allowed.test"))
			wait := w.Start(w.ShCommand(`echo $HTTP_PROXY >tmp && mv tmp proxy; until [ -e done ]; do sleep 0.05; done`))
			w.AwaitFile("proxy")
			script := withPort(s.port, "curl -sS -x "+strings.TrimSpace(w.Read("proxy"))+" http://allowed.test:$PORT/")
			w.Native(script).OK().Prints("hello")
			stranger.Native(script).Says("curl: (5").Hides("hello")
			w.Write("done", "")
			wait().OK()
		})
	}
}

func TestClientThatDropsTheBodyStillShowsTheRule(t *testing.T) {
	rig.New(t).Sh(`python3 -c "import urllib.request as u; u.urlopen('https://denied.test/')" 2>&1`).
		Exits(1).Prints("403 paddock: the sandbox refused denied.test:443", `network.allow = ["denied.test"]`)
}

func TestNodeIsToldToUseTheProxy(t *testing.T) {
	rig.New(t).Sh(`echo "$NODE_USE_ENV_PROXY:$NODE_OPTIONS:"`).OK().Prints("1::")
}
