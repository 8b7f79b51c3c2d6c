package claude

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/internal/plantest"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

type settings struct {
	DisableAllHooks       bool
	AllowManagedHooksOnly bool
	Model                 string
	Sandbox               *struct{ Enabled bool }
	Permissions           struct{ Allow, Ask, Deny []string }
	Hooks                 map[string][]struct{ Hooks []struct{ Command string } }
}

func decode(t *testing.T, data []byte) (s settings) {
	t.Helper()
	if err := json.Unmarshal(data, &s); err != nil {
		t.Fatalf("%v in %s", err, data)
	}
	return s
}

var fenced = spec.Options{Hook: `'a "hook"' || exit 2`, Fenced: true, Dir: "/run"}

func projectArgs(t *testing.T, plan *policy.Plan, o spec.Options, args ...string) *spec.Projection {
	t.Helper()
	inv := parse(args)
	p, err := project(plan, inv, []byte(inv.Settings), o)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestRules(t *testing.T) {
	plan := plantest.Compile(t, "/p", `
read.deny = ["**/.env"]
write.allow = ["src"]
write.ask = ["src/schema.sql"]
write.deny = ["src/*.{pb,gen}.go"]
commands.allow = ["ls", "git", "!git push"]
commands.deny = ["terraform apply", "npm", "!npm test"]`)
	got := decode(t, projectArgs(t, plan, fenced).Files["settings.json"]).Permissions
	for _, c := range []struct{ list, has, lacks []string }{
		{got.Allow, []string{"Edit(//p/src/**)", "Bash(ls *)", "Bash(git *)"}, []string{"Edit(//p/**)"}},
		{got.Ask, []string{"Edit(//p/src/schema.sql)", "Bash(git push *)"}, nil},
		{got.Deny, []string{"Read(//p/**/.env)", "Edit(//p/src/*.pb.go)", "Edit(//p/src/*.gen.go)", "Bash(terraform apply *)", "Bash(sudo *)"}, []string{"Bash(npm *)"}},
	} {
		for _, rule := range slices.Concat(c.has, c.lacks) {
			if want := slices.Contains(c.has, rule); slices.Contains(c.list, rule) != want {
				t.Errorf("want %s present=%v in %q", rule, want, c.list)
			}
		}
	}
}

func TestInexpressiblePathIsReported(t *testing.T) {
	for _, root := range []string{"/p[1]", "/p*", "/a\\b", "/new\nline", "/\x1b[2J"} {
		p := projectArgs(t, plantest.Compile(t, root, `write.deny = ["gen"]`), fenced)
		if data := string(p.Files["settings.json"]); strings.Contains(data, "Edit(") {
			t.Errorf("%q was written as a rule: %s", root, data)
		}
		if len(p.Notices) != 1 || !strings.Contains(p.Notices[0], printable.Text(root+"/gen")) {
			t.Errorf("%q: notices %q", root, p.Notices)
		}
	}
}

func TestModeIsNeverLooserThanThePosture(t *testing.T) {
	for _, c := range []struct {
		posture, args, want string
		notices             int
	}{
		{"allow", "", "bypassPermissions", 0},
		{"ask", "", "acceptEdits", 0},
		{"deny", "", "dontAsk", 0},
		{"allow", "--permission-mode auto", "auto", 0},
		{"ask", "--permission-mode=plan", "plan", 0},
		{"ask", "--dangerously-skip-permissions", "acceptEdits", 1},
		{"ask", "--permission-mode invented", "acceptEdits", 1},
		{"deny", "--permission-mode acceptEdits --allow-dangerously-skip-permissions", "dontAsk", 1},
	} {
		p := projectArgs(t, plantest.Compile(t, "/p", `posture = "`+c.posture+`"`), fenced, strings.Fields(c.args)...)
		for i, arg := range p.Args {
			if strings.Contains(arg, "dangerously") || arg == "--permission-mode" && p.Args[i+1] != c.want {
				t.Errorf("%+v: got %q", c, p.Args)
			}
		}
		if len(p.Notices) != c.notices || !slices.Contains(p.Args, c.want) {
			t.Errorf("%+v: got %q, notices %q", c, p.Args, p.Notices)
		}
	}
}

func TestUsersSettingsAreKeptButCannotSwitchOff(t *testing.T) {
	own := `{"model":"mine","disableAllHooks":true,"permissions":{"deny":["WebSearch"]},"hooks":{"PreToolUse":[{"hooks":[{"command":"mine"}]}]}}`
	p := projectArgs(t, plantest.Compile(t, "/p", ""), fenced, "--add-dir", "a", "--settings", own, "prompt", "--", "--settings")
	got := decode(t, p.Files["settings.json"])
	hooks := got.Hooks["PreToolUse"]
	if got.Model != "mine" || got.DisableAllHooks || got.Permissions.Deny[0] != "WebSearch" || len(hooks) != 2 || hooks[1].Hooks[0].Command != fenced.Hook {
		t.Errorf("got %+v", got)
	}
	if tail := "--add-dir a --permission-mode acceptEdits prompt -- --settings"; !strings.HasSuffix(strings.Join(p.Args, " "), tail) {
		t.Errorf("got %q", p.Args)
	}
}

func TestSubcommandsAreLeftAlone(t *testing.T) {
	args := []string{"mcp", "add", "x", "--", "server", "--bare"}
	if p := projectArgs(t, plantest.Compile(t, "/p", ""), fenced, args...); !slices.Equal(p.Args, args) {
		t.Errorf("got %q", p.Args)
	}
}

func TestFlagsThatDropTheHookAreRefused(t *testing.T) {
	for _, flag := range []string{"--bare", "--safe-mode"} {
		if _, err := project(plantest.Compile(t, "/p", ""), parse([]string{flag}), nil, fenced); err == nil {
			t.Errorf("%s was accepted", flag)
		}
	}
}

func TestOwnSandboxIsOffOnlyBehindTheFence(t *testing.T) {
	plan := plantest.Compile(t, "/p", "")
	if got := decode(t, projectArgs(t, plan, fenced).Files["settings.json"]); got.Sandbox == nil || got.Sandbox.Enabled {
		t.Errorf("fenced: %+v", got.Sandbox)
	}
	written, _, _ := export(plan, "hook", nil)
	for _, data := range [][]byte{projectArgs(t, plan, spec.Options{}).Files["settings.json"], written} {
		if decode(t, data).Sandbox != nil {
			t.Errorf("without a fence: %s", data)
		}
	}
}

func TestOnlyPostureDenyShutsOutOtherHooks(t *testing.T) {
	for posture, want := range map[string]bool{"ask": false, "deny": true} {
		p := projectArgs(t, plantest.Compile(t, "/p", `posture = "`+posture+`"`), spec.Options{Managed: true})
		if got := decode(t, p.Managed["managed-settings.d/zz-paddock.json"]); got.AllowManagedHooksOnly != want {
			t.Errorf("%s: %+v", posture, got)
		}
	}
}

func TestExported(t *testing.T) {
	fixture, err := os.ReadFile("testdata/export-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	fresh, _, _ := export(plantest.Compile(t, "/p", ""), "hook", nil)
	if !slices.Contains(decode(t, fresh).Permissions.Deny, "Edit(//p/package.json)") {
		t.Errorf("no rule for a protected file in %s", fresh)
	}
	for text, want := range map[string]bool{string(fixture): true, string(fresh): true, `{"model":"x"}`: false, "{": false} {
		if got, err := exported([]byte(text)); got != want || err != nil {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	if _, err := exported([]byte(`{"paddock":{"version":2}}`)); err == nil {
		t.Error("a future version was accepted")
	}
}

func TestReadTurn(t *testing.T) {
	const start = `{"type":"system","subtype":"init","session_id":"s"}` + "\n"
	long := strings.Repeat("x", 5<<20)
	for stream, want := range map[string]spec.Outcome{
		`noise` + "\n" + `{"type":"new","result":7}` + "\n" + `{"type":"result","subtype":"success","result":"` + long + `"}`: {Result: long},
		`{"type":"result","subtype":"success","is_error":true,"result":"API Error"}`:                                          {Result: "API Error", IsError: true},
		`{"type":"result","subtype":"error_max_turns","errors":["too many"]}`:                                                 {Result: "too many", IsError: true},
		`{"type":"result","subt`: {IsError: true},
	} {
		want.ConversationID = "s"
		if got, err := readTurn(strings.NewReader(start+stream), func([]byte) {}); got != want || err != nil {
			t.Errorf("%.80s: got %.80v, %v", stream, got, err)
		}
	}
}

func FuzzArguments(f *testing.F) {
	f.Add("-p --permission-mode bypassPermissions --name --settings -- x")
	plan := plantest.Compile(f, "/p", "")
	f.Fuzz(func(t *testing.T, line string) {
		p, err := project(plan, parse(strings.Fields(line)), nil, fenced)
		if err != nil {
			return
		}
		if mode := parse(p.Args).Mode; mode == "bypassPermissions" || mode == "auto" {
			t.Errorf("%q became %q", line, p.Args)
		}
	})
}
