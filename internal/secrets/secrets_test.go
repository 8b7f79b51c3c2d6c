package secrets

import (
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/tree"
)

func scrubbed(t *testing.T, server string) (string, int) {
	t.Helper()
	parsed, err := tree.ParseJSON([]byte(server))
	if err != nil {
		t.Fatal(err)
	}
	changed := Scrub(tree.Map{"server": parsed})
	return string(tree.FormatJSON(parsed)), len(changed)
}

func TestCredentialsOfServersAreHidden(t *testing.T) {
	for _, server := range []string{
		`{"args": ["--token", "S3CRET"]}`, `{"args": ["--api-key=S3CRET"]}`, `{"args": ["-e", "GITHUB_TOKEN=S3CRET"]}`,
		`{"args": ["--header", "Authorization: Bearer S3CRET"]}`, `{"args": ["--header", "Authorization:Bearer S3CRET"]}`,
		`{"args": ["--header", "X-Api-Key: S3CRET"]}`, `{"args": ["postgres://me:S3CRET@db/x"]}`, `{"args": ["--db=postgres://me:S3CRET@db/x"]}`,
		`{"args": ["-c", "TOKEN='S3CRET' serve --password \"S3CRET\""]}`, `{"args": ["ghp_S3CRETS3CRETS3CRETS3CRET"]}`,
		`{"url": "https://x.test/mcp?a=1&apiKey=S3CRET"}`, `{"url": "https://me:S3CRET@x.test/"}`, `{"url": "https://x.test/s/S3CRETS3CRETS3CRETS3CRET/mcp"}`,
		`{"command": "serve --token S3CRET"}`, `{"oauth": {"clientSecret": "S3CRET"}}`, `{"headers": {"Authorization": "S3CRET"}}`,
	} {
		if got, changed := scrubbed(t, server); strings.Contains(got, "S3CRET") || changed == 0 {
			t.Errorf("%s became %s", server, got)
		}
	}
}

func TestOrdinaryArgumentsStay(t *testing.T) {
	for _, server := range []string{
		`{"args": ["-y", "@scope/server-keycloak@1.2.3", "--port", "80", "--token-file", "token.txt", "--key", "./a.pem", 3]}`,
		`{"args": ["--token", "${TOKEN}", "-e", "GITHUB_TOKEN", "registry.test/secret:latest", "--header", "Authorization: Bearer ${T}"]}`,
		`{"url": "https://x.test/v1/mcp?mode=read&key=${KEY}"}`, `{"args": ["ssh://git@x.test/a.git"]}`,
	} {
		if got, changed := scrubbed(t, server); changed != 0 {
			t.Errorf("%s became %s", server, got)
		}
	}
}

func FuzzAnOptionsValueIsHidden(f *testing.F) {
	f.Add("a=b://c:d@e/f?g=h i")
	f.Fuzz(func(t *testing.T, text string) {
		args := []any{text, "--token", "S3CRET"}
		if Scrub(tree.Map{"args": args, "url": text}); args[2] != Hidden {
			t.Errorf("got %q", args)
		}
	})
}

func TestAnEditOfAServerFileKeepsWhatWasHidden(t *testing.T) {
	for name, held := range map[string]string{
		"a.jsonc": "\ufeff" + `{"mcp": {"a": {"command": ["run", "--token", "S3CRET"], "note": "old"}}} // mine`,
		"a.toml":  "[mcp_servers.a]\r\nurl = 'https://x.test/?key=S3CRET'\r\nnote = 'old'\r\n",
	} {
		shown, had := WithoutServers(name, []byte(held))
		if !had || strings.Contains(string(shown), "S3CRET") || string(WithServers(name, []byte(held), shown)) != held {
			t.Errorf("%s is shown as %s", name, shown)
		}
		meant := string(WithServers(name, []byte(held), []byte(strings.Replace(string(shown), "old", "new", 1))))
		if !strings.Contains(meant, "S3CRET") || !strings.Contains(meant, "new") {
			t.Errorf("the edit of %s became %s", name, meant)
		}
		if shown, _ := WithoutServers(name, []byte(held+"\n{")); len(shown) > 0 {
			t.Errorf("a broken %s is shown as %s", name, shown)
		}
	}
}

func TestHooksRulesAndVariablesKeepTheirSecretsOutside(t *testing.T) {
	const kept = `sort --key 2 | grep -E 'AKIA[0-9A-Z]{16}xxxxxxxx'`
	settings, err := tree.ParseJSON([]byte(`{
		"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "curl -H 'Authorization: Bearer S3CRET-0123456789' https://x.test"},
			{"type": "command", "command": "` + kept + `"}]}]},
		"permissions": {"allow": ["Bash(PGPASSWORD=S3CRET psql:*)", "Bash(make token:*)"], "deny": ["Bash(export API_KEY=*)"]},
		"notify": ["curl", "-H", "Authorization: Bearer S3CRET"],
		"env": {"CONN": "Server=x;Password=S3CRET", "DB_PWD": "S3CRET", "SENTRY_DSN": "https://S3CRET@x.test/1"}}`))
	if err != nil {
		t.Fatal(err)
	}
	Scrub(settings)
	got := string(tree.FormatJSON(settings))
	for text, want := range map[string]bool{"S3CRET": false, kept: true, "Bash(make token:*)": true, "Bash(export API_KEY=*)": true} {
		if strings.Contains(got, text) != want {
			t.Errorf("want %q present=%t in %s", text, want, got)
		}
	}
}

func TestARegistrysURLEndsBeforeItsToken(t *testing.T) {
	const feed = "https://r.test/org/0f8fad5b-d9cb-469f-a165-70867728950e/_packaging/npm"
	for address, want := range map[string]string{
		"https://r.test/npm_0123456789abcdefghijklmnop/acme/": "https://r.test", "https://r.test/a/Xy3kPq9LmN2vBc7d/simple": "https://r.test/a", feed: feed,
	} {
		if got, found := CutAtToken(address); got != want || found != (got != address) {
			t.Errorf("%s became %s", address, got)
		}
	}
}
