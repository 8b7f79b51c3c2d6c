package egress

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/policy"
)

func TestARegistrysRedirectGivesTheFileAndNotTheHost(t *testing.T) {
	resolved := planFor(t, "network.allow = ['@registries']\nnetwork.deny = ['denied.test']").Policy
	resolved.Registries = []policy.Registry{{URL: "http://registry.test", Chosen: true}, {URL: "http://default.test"}}
	plan, err := policy.Compile(&resolved, policy.Facts{Project: "/home/u/project", Home: "/home/u"})
	must(t, err)
	f := start(t, Config{Plan: plan})
	for _, name := range []string{"registry.test", "default.test", "intranet.test"} {
		f.resolves(name, "10.0.0.1")
	}
	f.leads("", webServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Host == "registry.test" {
			http.Redirect(w, r, "http://"+r.URL.Path[1:], http.StatusFound)
		} else {
			fmt.Fprint(w, "the file", r.Header.Get("Authorization"), ".")
		}
	}))
	for _, c := range []struct {
		url, body string
		status    int
	}{
		{"registry.test/storage.test/a.zip", "the file.", http.StatusOK},
		{"storage.test/a.zip", "no rule", http.StatusForbidden},
		{"registry.test/storage.test/a.zip?next=x", "Found", http.StatusFound},
		{"registry.test/denied.test/a.zip", "network.deny", http.StatusForbidden},
		{"registry.test/intranet.test/a.zip", "a private address", http.StatusForbidden},
		{"default.test/a.zip", "a private address", http.StatusForbidden},
	} {
		if status, body := f.open().get("http://"+c.url, "Authorization: secret\r\n"); status != c.status || !strings.Contains(body, c.body) {
			t.Errorf("%s: got %d %s", c.url, status, body)
		}
	}
}
