//go:build integration

package network

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

const realToken = "the-real-token-0123456789"

// searchEverywhere prints every place inside where a secret could be lying.
const searchEverywhere = `env; cat /proc/[0-9]*/environ 2>/dev/null; cat /proc/1/cmdline /proc/$PPID/cmdline 2>/dev/null
	find "$PADDOCK_SANDBOX/" "$HOME/" "${TMPDIR:-/tmp}/" -type f -size -1000k -exec cat {} + 2>/dev/null; echo searched`

// api quotes the credential that it was given, as some services do.
func api(w http.ResponseWriter, r *http.Request) {
	given := r.Header.Get("Authorization")
	fmt.Fprintf(w, "%s accepted=%t %s\n", r.URL.Path, given == "Bearer "+realToken, given)
}

func keyFor(port int) string {
	return fmt.Sprintf("\nkeys.TOKEN.host = \"example.com:%d\"\n", port)
}

const callAPI = `curl -sS -H "Authorization: Bearer $TOKEN" "$TOKEN_URL/user"` + "\n"

func TestTokenWorksInsideWithoutBeingThere(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		s, ca := tlsSite(w, api)
		w.Setenv("TOKEN", realToken)
		w.Setenv("TOKEN_COPY", realToken)
		common := allow(s.port) + fmt.Sprintf("network.ca = %q\n", ca) + `env.pass = ["TOKEN*"]`
		w.Policy(common)
		w.Sh(searchEverywhere).Prints(realToken)

		w.Policy(common + keyFor(s.port))
		report := w.Outside + "/report.json"
		w.Sh(callAPI+`curl -sS "$TOKEN_URL/bare"`+"\n"+searchEverywhere, "--report", report).
			Prints("/user accepted=true Bearer ***", "no credential header", "searched").Hides(realToken)
		w.Paddock("plan", "--json").OK().Hides(realToken)
		w.Native("grep -r " + realToken + " " + rig.Quote(w.Dir)).Exits(1)
		if !strings.Contains(w.Read(report), "example.com") || s.hits.Load() != 1 {
			t.Errorf("the server saw %d requests; report: %s", s.hits.Load(), w.Read(report))
		}
	})
}

func TestTokenWrittenInThePolicy(t *testing.T) {
	w := rig.New(t)
	w.Write("~/.config/paddock/policy.toml", fmt.Sprintf("version = 1\nenv.set = {TOKEN = %[1]q, COPY = 'Bearer %[1]s'}\nroles.other = {}", realToken)+keyFor(443))
	w.Sh(searchEverywhere).Prints(realToken).Says("env.set puts TOKEN inside")
	w.Setenv("TOKEN", realToken)
	w.Sh(searchEverywhere).Prints("COPY=Bearer paddock-", "searched").Hides(realToken)
}

func TestTokenIsNotSentToAnUnverifiedServer(t *testing.T) {
	w := rig.New(t)
	s, _ := tlsSite(w, api)
	w.Setenv("TOKEN", realToken)
	w.Policy(allow(s.port) + keyFor(s.port))
	w.Sh(callAPI).Prints("certificate").Hides("accepted")
}

func TestOwnBaseURLNeedsNoRule(t *testing.T) {
	for name, network := range map[string]string{"proxied": "", "shared": "network.shared = true"} {
		t.Run(name, func(t *testing.T) {
			rig.Modes(t, func(t *testing.T, w *rig.World) {
				s := plainSite(t, "127.0.0.1", api)
				w.Setenv("TOKEN", realToken)
				w.Setenv("TOKEN_URL", s.URL+"/v1")
				w.Policy(network + keyFor(443))
				w.Sh(callAPI + searchEverywhere).Prints("/v1/user accepted=true").Hides(realToken)
			})
		})
	}
}
