package codex

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/paddock-sandbox/paddock/projectors/internal/plantest"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

var fenced = spec.Options{Hook: "hook", Fenced: true, Dir: "/run"}

func projectArgs(t *testing.T, policy, args string, o spec.Options) (*spec.Projection, error) {
	t.Helper()
	return project(plantest.Compile(t, "/p", policy), parse(strings.Fields(args)), limits{}, o)
}

func TestModes(t *testing.T) {
	for _, c := range []struct {
		posture, args     string
		fenced            bool
		sandbox, approval string
		notices           int
	}{
		{"allow", "", true, "danger-full-access", "never", 0},
		{"ask", "", true, "danger-full-access", "on-request", 0},
		{"ask", "-m exec", true, "danger-full-access", "on-request", 0},
		{"ask", "-m x exec go", true, "danger-full-access", "on-request", 0},
		{"deny", "-a on-request", true, "danger-full-access", "never", 1},
		{"deny", "-s read-only", true, "danger-full-access", "never", 1},
		{"ask", "exec --sandbox=workspace-write", true, "danger-full-access", "on-request", 1},
		{"ask", "--approve-for-me", true, "danger-full-access", "on-request", 1},
		{"ask", "", false, "workspace-write", "on-request", 0},
		{"ask", "-s read-only", false, "read-only", "on-request", 0},
		{"ask", "--dangerously-bypass-approvals-and-sandbox", false, "workspace-write", "never", 1},
	} {
		p, err := projectArgs(t, `posture = "`+c.posture+`"`, c.args, spec.Options{Fenced: c.fenced, Managed: true})
		if err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		if !slices.Equal(p.Args[:3], []string{"--no-daemon", "-s", c.sandbox}) || !slices.Contains(p.Args, `approval_policy="`+c.approval+`"`) || len(p.Notices) != c.notices {
			t.Errorf("%+v: got %.60q, notices %q", c, p.Args, p.Notices)
		}
	}
}

func TestWhatCannotBeHonouredIsRefused(t *testing.T) {
	for _, args := range []string{"--disable hooks", "exec -s read-only", `-c sandbox_mode="read-only"`} {
		if _, err := projectArgs(t, "", args, fenced); err == nil {
			t.Errorf("%s was accepted", args)
		}
	}
}

func TestUsersOverridesComeFirst(t *testing.T) {
	p, err := projectArgs(t, "", "--no-daemon exec -i a.png -c features.hooks=false resume --skip-git-repo-check --last -- -c", fenced)
	if err != nil {
		t.Fatal(err)
	}
	if theirs := slices.Index(p.Args, "features.hooks=false"); theirs < 0 || theirs > slices.Index(p.Args, "features.hooks=true") {
		t.Errorf("got %.60q", p.Args)
	}
	if got := strings.Join(p.Args[slices.Index(p.Args, "exec"):], " "); got != "exec --skip-git-repo-check --image=a.png resume --last -- -c" {
		t.Errorf("got %s", got)
	}
}

func TestOrganisationsRequirementsStay(t *testing.T) {
	organisation := `allowed_approval_policies = ["never"]
features.apps = false
rules.prefix_rules = [{pattern=[{token="theirs"}], decision="forbidden"}]
[[hooks.PreToolUse]]
hooks = [{type="command", command="theirs"}]`
	required, _ := parseTOML("", []byte(organisation))
	o := fenced
	o.Managed = true
	p, err := project(plantest.Compile(t, "/p", `commands.deny = ['echo "a b"']`), parse(nil), limits{requirements: required}, o)
	if err != nil {
		t.Fatal(err)
	}
	var got struct {
		Approvals []string `toml:"allowed_approval_policies"`
		Features  map[string]bool
		Hooks     map[string][]struct{ Hooks []struct{ Command string } }
		Rules     struct {
			Prefix []struct{ Pattern []struct{ Token string } } `toml:"prefix_rules"`
		}
	}
	if err := toml.Unmarshal(p.Managed["requirements.toml"], &got); err != nil {
		t.Fatal(err)
	}
	rules, hooks := got.Rules.Prefix, got.Hooks["PreToolUse"]
	if len(got.Approvals) != 1 || len(got.Features) != 2 || len(hooks) != 2 || hooks[0].Hooks[0].Command != "theirs" ||
		rules[0].Pattern[0].Token != "theirs" || rules[len(rules)-1].Pattern[1].Token != "a b" {
		t.Errorf("got %+v", got)
	}
}

func FuzzTextStaysText(f *testing.F) {
	f.Add("\"\"\"\n[x]\\u0000\x00\x7f\u2028é'")
	plan := plantest.Compile(f, "/p", "")
	f.Fuzz(func(t *testing.T, text string) {
		text = "<" + strings.ToValidUTF8(text[:min(len(text), 1000)], "")
		p, err := project(plan, parse(nil), limits{}, spec.Options{Hook: text, Instructions: text})
		if err != nil {
			t.Fatal(err)
		}
		var got struct {
			Instructions string `toml:"developer_instructions"`
			Hooks        struct {
				PreToolUse []struct{ Hooks []struct{ Command string } }
			}
		}
		if err := toml.Unmarshal([]byte(strings.Join(parse(p.Args).Overrides, "\n")), &got); err != nil {
			t.Fatal(err)
		}
		if !strings.HasPrefix(got.Instructions, text) || got.Hooks.PreToolUse[0].Hooks[0].Command != text {
			t.Errorf("%q became %+v", text, got)
		}
	})
}

func FuzzExportKeepsTheRest(f *testing.F) {
	plan := plantest.Compile(f, "/p", `posture = "deny"`)
	for _, config := range []string{
		"",
		"# mine\nmodel = 'x' # why\n\n[features]\napps = false\n",
		"\ufeffsandbox_mode = 'danger-full-access' # old\r\n[a]\r\nsandbox_mode = 1\r\n",
		"\"approval_policy\" = { granular = { rules = true } }\nnote = '''\nsandbox_mode = 1\n'''\n",
		"sandbox_mode = \"\"\"\nread-only\"\"\"\n[[hooks.PreToolUse]]\nmatcher = 'Bash'\n",
	} {
		if _, _, err := exportConfig(plan, "hook", []byte(config)); err != nil {
			f.Errorf("%q: %v", config, err)
		}
		f.Add(config)
	}
	f.Fuzz(func(t *testing.T, config string) {
		once, _, err := exportConfig(plan, "hook", []byte(config))
		if err != nil || strings.Contains(config, "paddock export") {
			return
		}
		var got struct {
			Sandbox string `toml:"sandbox_mode"`
		}
		if err := toml.Unmarshal(bytes.TrimPrefix(once, []byte("\ufeff")), &got); err != nil || got.Sandbox != "read-only" {
			t.Errorf("%v in %q", err, once)
		}
		if twice, _, _ := exportConfig(plan, "hook", once); !bytes.Equal(once, twice) {
			t.Errorf("%q became %q", once, twice)
		}
		if rest, _ := withdraw(once); strings.TrimRight(string(rest), "\r\n") != strings.TrimRight(config, "\r\n") {
			t.Errorf("%q came back as %q", config, rest)
		}
	})
}

func TestWithdrawKnowsItsVersions(t *testing.T) {
	fixture, err := os.ReadFile("testdata/export-v1.toml")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := withdraw(fixture); string(got) != "model = \"mine\" # chosen with care\napproval_policy = \"never\"\n" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := withdraw(bytes.ReplaceAll(fixture, []byte("v1"), []byte("v2"))); err == nil {
		t.Error("a future version was accepted")
	}
}

func TestReadTurn(t *testing.T) {
	const start = `{"type":"thread.started","thread_id":"t"}
{"type":"item.completed","item":{"type":"agent_message","text":"first"}}
{"type":"error","message":"reconnecting"}
`
	for stream, want := range map[string]spec.Outcome{
		`{"type":"item.completed","item":{"type":"agent_message","text":"last"}}
{"type":"item.completed","item":{"type":"error","message":"a warning"}}
{"type":"new","item":3}
{"type":"turn.completed"}`: {Result: "last"},
		`{"type":"turn.failed","error":{"message":"quota"}}`: {Result: "quota", IsError: true},
		``: {Result: "reconnecting", IsError: true},
	} {
		want.ConversationID = "t"
		if got, err := readTurn(strings.NewReader(start+stream), func([]byte) {}); got != want || err != nil {
			t.Errorf("%s: got %v, %v", stream, got, err)
		}
	}
}
