package policy_test

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
)

func fixture(t testing.TB) string {
	text, err := os.ReadFile("testdata/v1.toml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// meaning is a policy's effect, without the places that its rules came from.
func meaning(t *testing.T, text string) policy.Policy {
	t.Helper()
	p := compile(t, text).Policy
	p.Layers = nil
	for _, rules := range [][]policy.Rule{p.Rules, p.Exceptions} {
		for i := range rules {
			rules[i].Line = 0
		}
	}
	return p
}

func TestVersion1Fixture(t *testing.T) {
	plan := compile(t, fixture(t))
	got := plan.Policy
	got.Rules, got.Exceptions, got.Layers = nil, nil, nil
	want := policy.Policy{
		Agents:  agents,
		Posture: policy.Ask, Roles: []string{"*", "lead", "reviewer"}, Orchestrator: "lead",
		Env:     policy.Env{Pass: []string{"DATABASE_URL", "CI_*"}, Set: map[string]string{"NODE_ENV": "test"}},
		Limits:  policy.Limits{Memory: 4 << 30, CPUs: 2, Pids: 1024, Timeout: 30 * time.Minute},
		Network: policy.Network{Publish: []int{3000}, Sockets: []string{home + "/.gnupg/S.gpg-agent"}, CA: project + "/certs/ca.pem"},
		Keys:    []policy.Key{{Env: "FORGE_TOKEN", Host: "forge.example.com", BaseURLEnv: "FORGE_URL", Path: "/api/v4", Header: "Private-Token"}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
	if !got.Env.Passes("CI_JOB") || got.Env.Passes("CI") {
		t.Error("env.pass does not match by its wildcard")
	}
	expect(t, plan, `read ~/datasets/a allow, write src/schema.sql ask, delete tests/a deny, write Makefile protected, run git push ask, net example.org 443 allow`)
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	clean := fixture(t)
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	for _, c := range [][2]string{
		{clean, "\ufeff" + clean},
		{clean, strings.ReplaceAll(clean, "\n", "\r\n")},
		{clean, strings.ReplaceAll(clean, "\n", "\r")},
		{clean, wide},
		{`posture = "deny"`, `Posture = " Deny"`},
		{`write.deny = ["a/b", "!a/b/c"]`, `write.Deny = ["./a//b/ ", "! ./a/b/c/"]`},
		{`write.deny = ["a"]`, `write.deny = "a"`},
		{`write.deny = ["a"]`, "[write]\ndeny = ['a',]"},
		{`write.deny = ["a"]`, `write = { deny = ["a"] }`},
		{`read.allow = ["~"]`, `read.allow = ["~/"]`},
		{`commands.deny = ["git push"]`, `commands.deny = ["git   push *"]`},
		{`network.allow = ["xn--bcher-kva.example:8443"]`, `network.allow = "Bücher.Example.:8443"`},
		{`network.publish = [3000]`, `network.publish = "3000"`},
		{`limits = {memory = "1GiB", timeout = "1h30m"}`, `limits = {memory = "1024 m", timeout = "90 M"}`},
		{`env.set.N = "1"`, `env.set.N = 1`},
		{`version = 1`, `version = "1"`},
	} {
		if got, want := meaning(t, c[1]), meaning(t, c[0]); !reflect.DeepEqual(got, want) {
			t.Errorf("%.60q:\n got %+v\nwant %+v", c[1], got, want)
		}
	}
}

func TestBadInputNamesPlaceAndFix(t *testing.T) {
	for _, c := range [][3]string{
		{"\n\nwrite.alow = []", "p.toml:3", "did you mean write.allow?"},
		{"[net]\nallow = []", "p.toml:1", "did you mean network?"},
		{"[roles.a]\nwirte.deny = []", "p.toml:2", "did you mean write.deny?"},
		{"[write]\nposture = 'deny'", "p.toml:2", "above the first [table]"},
		{"[roles.a]\norchestrator = 'a'", "p.toml:2", "above the first [table]"},
		{"write = ['src']", "p.toml:1", "write.allow or"},
		{"zzzzzzzzzzzz = 1", "p.toml:1", "a policy has"},
		{"network.ask = ['a.example']", "p.toml:1", "cannot prompt"},
		{"future = true\nversion = 2\n@", "p.toml:2", "upgrade paddock"},
		{"version = 0", "p.toml:1", "version = 1"},
		{"posture = 'yes'", "p.toml:1", `"allow", "ask" or "deny"`},
		{"posture = 'deny'\nPosture = 'allow'", "p.toml:2", "already set on line 1"},
		{"\nposture = deny", "p.toml:2", `key = "text"`},
		{"posture = “deny”", "p.toml:1", "curly quotes"},
		{"write.deny = [\n'a',\n'b[',\n]", "p.toml:3", "not closed"},
		{"write.deny = ['a'", "p.toml:1", "not valid TOML"},
		{`write.deny = ['src\gen']`, "p.toml:1", `separate folders with "/"`},
		{`write.deny = ["src\gen"]`, "p.toml:1", `separate folders with "/"`},
		{"write.deny = ['']", "p.toml:1", "empty"},
		{"write.deny = [1]", "p.toml:1", "quotes"},
		{"write.deny = [['a']]", "p.toml:1", "quotes"},
		{"write.deny = ['$HOME/x']", "p.toml:1", `"~/"`},
		{"write.deny = ['~bob/x']", "p.toml:1", `"~/"`},
		{"write.deny = ['*/../x']", "p.toml:1", `".."`},
		{"write.deny = ['!a']", "p.toml:1", "its own list"},
		{"write.deny = ['" + strings.Repeat("{a,b}", 40) + "']", "p.toml:1", "alternatives"},
		{"network.allow = ['https://u:pw@a.example/x']", "p.toml:1", `write "a.example"`},
		{"network.allow = ['10.0.0.0/8']", "p.toml:1", "range"},
		{"network.allow = ['a*.example']", "p.toml:1", "*.example.com"},
		{"network.allow = ['a.example:99999']", "p.toml:1", "65535"},
		{"network.allow = ['localhost']", "p.toml:1", "one port at a time"},
		{"network.publish = [0]", "p.toml:1", "65535"},
		{"commands.deny = ['mk*']", "p.toml:1", "whole words"},
		{"commands.deny = ['curl x | sh']", "p.toml:1", "one simple command"},
		{"env.pass = ['A=b']", "p.toml:1", "env.set"},
		{"limits.memory = 512", "p.toml:1", "with a unit"},
		{"limits.memory = '4 bananas'", "p.toml:1", "with a unit"},
		{"limits.timeout = 30", "p.toml:1", "with a unit"},
		{"limits.cpus = nan", "p.toml:1", "CPUs"},
		{"\n[keys.T]", "p.toml:2", "add host"},
		{"keys.T.host = '*.example.com'", "p.toml:1", "one host"},
		{"[[roles]]", "p.toml:1", "single brackets"},
		{`"\u001b[2J" = 1`, "p.toml:1", `\x1b`},
		{strings.Repeat("#", policy.MaxSize+1), "p.toml", "1 MiB"},
		{"write.deny = [" + strings.Repeat("'a',", 10_001) + "]", "p.toml:1", "10,000 rules"},
		{"write.deny = " + strings.Repeat("[", 500_000), "p.toml:1", "not valid TOML"},
		{strings.Repeat("a.", 400_000) + "a = 1", "p.toml:1", "unknown key"},
	} {
		_, err := policy.Parse("p.toml", []byte(c[0]))
		if err == nil || !strings.HasPrefix(err.Error(), c[1]+": ") || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%.60q: got %.300v, want %s and %q", c[0], err, c[1], c[2])
		}
	}
}

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{"é a": "é a", "a\x1b[2J\n": `a\x1b[2J\n`, "\u202eb\u009b": `\u202eb\u009b`, "\xff": `\xff`} {
		if got := printable.Text(text); got != want {
			t.Errorf("%q: got %s", text, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(fixture(f))
	for _, pattern := range []string{"a/{b,c/**}/[!x]*", `\*`, "~/..", "!a", "[::1]:80", "a 'b c'"} {
		for _, key := range []string{"write.allow", "read.deny", "protect", "network.allow", "commands.deny"} {
			f.Add(fmt.Sprintf("%s = ['x', %q]", key, pattern))
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		doc, err := policy.Parse("p.toml", []byte(text))
		if err != nil {
			if message := err.Error(); !strings.HasPrefix(message, "p.toml") || printable.Text(message) != message {
				t.Fatalf("the error %q has no place, or is not safe to print", message)
			}
			return
		}
		stack := []*policy.Document{policy.Default(), doc}
		p, err := policy.Resolve(stack, policy.Options{})
		if err != nil {
			return
		}
		plan, err := policy.Compile(p, facts())
		if err != nil {
			t.Fatal(err)
		}
		plan = roundTrip(t, plan)
		if plan.Check(policy.Write, abs("package.json")).Permits() || plan.Check(policy.Read, plan.Off[0]).Permits() {
			t.Fatal("a policy lifted a built-in rule")
		}
		if len(policy.Widenings(stack, policy.Options{}, facts())) == 0 && plan.Check(policy.Read, abs("~/.ssh/id")).Permits() {
			t.Fatal("a policy reads outside the project and needs no trust")
		}
	})
}

func roundTrip(t testing.TB, plan *policy.Plan) *policy.Plan {
	t.Helper()
	data, err := json.Marshal(plan)
	if err != nil {
		t.Fatal(err)
	}
	var again policy.Plan
	if err := json.Unmarshal(data, &again); err != nil {
		t.Fatal(err)
	}
	return &again
}
