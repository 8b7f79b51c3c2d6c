//go:build integration

package network

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func repeat(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, "served", r.Method, r.URL.Path) }

func TestRequestRulesHoldAndAreLogged(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		rig.Must(t, serveDNS())
		s, ca := tlsSite(w, repeat)
		host, common := fmt.Sprintf("%s:%d", far, s.port), fmt.Sprintf("network.ca = %q\n", ca)
		tries := `curl -sS $U/repos/acme/a; curl -sS -X DELETE $U/repos/acme/a; curl -sS "$U/repos/other?token=hush"
			curl -sS --path-as-is $U/repos/acme/../b; curl -sS -H 'Host: example.com' $U/repos/acme/c
			curl -sS -H 'X-HTTP-Method-Override: DELETE' $U/repos/acme/d` + "\n"
		script := "U=https://" + host + "\n" + tries + noProxy + tries
		w.Policy(common + allow(s.port, far))
		w.Sh(script).Prints("served DELETE").Hides("refused")
		if s.hits.Swap(0) != 12 {
			t.Fatal("not every request arrives without request rules")
		}

		w.Policy(common + fmt.Sprintf(`network.allow = ["%s:%d", "GET %s/repos/acme/**"]`, remote, s.port, host))
		w.Sh(script).Prints("served GET /repos/acme/a", "servers differ", "Host header", "refused DELETE "+host+"/repos/acme/d")
		if s.hits.Load() != 2 {
			t.Errorf("the server saw %d requests", s.hits.Load())
		}
		w.Paddock("log").Prints("DELETE "+host+"/repos/acme/a", `network.allow = ["GET `+host+`/repos/other"]`).Hides("hush")
	})
}

func TestRequestRulesHoldOnTheHostsLoopback(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		s := plainSite(t, "127.0.0.1", repeat)
		w.Policy(fmt.Sprintf("network.allow = ['localhost:%d']\nnetwork.deny = ['DELETE localhost:%[1]d/**']", s.port))
		w.Sh(withPort(s.port, `for host in localhost 127.0.0.1; do curl -sS $host:$PORT/$host; curl -sS -X DELETE $host:$PORT/; done`)).
			Prints("served GET /localhost", "served GET /127.0.0.1", `network.deny "DELETE`).Hides("served DELETE")
	})
}

func TestOnlyHostsWithARuleOrAKeyAreLookedInto(t *testing.T) {
	w := rig.New(t)
	rig.Must(t, serveDNS())
	s, ca := tlsSite(w, repeat)
	w.Policy(fmt.Sprintf("network.ca = %q\nnetwork.allow = ['%s:%d', 'example.com:%[3]d', 'GET %s:%[3]d/**']", ca, remote, s.port, far))
	issuer := func(host string) rig.Result {
		return w.Sh(fmt.Sprintf("curl -sSv https://%s:%d/ 2>&1 | grep 'issuer:\\|served'", host, s.port)).Prints("served")
	}
	issuer(far).Prints("paddock sandbox")
	issuer("example.com").Prints("Acme Co").Hides("paddock sandbox")
}

func TestWhyAndTrustKnowRequestRules(t *testing.T) {
	w := rig.New(t)
	w.Write("paddock.toml", "version = 1\nnetwork.allow = ['GET api.test/repos/**']\nnetwork.deny = ['* api.test/repos/secret/**']\n")
	w.Sh("true").Exits(125).Says(`network.allow "GET api.test/repos/**"`, "paddock trust")
	w.Paddock("trust").OK()
	w.Paddock("why", "net", "GET api.test/repos/a").OK().Prints(`network.allow "GET api.test/repos/**"`, "paddock.toml:2")
	w.Paddock("why", "net", "https://api.test/repos/Secret/x?a=b").Exits(1).Prints("GET api.test/repos/Secret/x", "paddock.toml:3")
	w.Sh("paddock why net post api.test/repos/a").Exits(1).Prints(`network.allow = ["POST api.test/repos/a"]`)
}
