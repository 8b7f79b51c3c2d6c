package hook_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf8"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors"
	"github.com/paddock-sandbox/paddock/projectors/hook"
)

const (
	project = "/home/u/my project"
	roles   = `
[roles.implementer]
[roles.reviewer]
write.allow = ["reviews"]
[roles.tester]
delete.deny = ["src/keep/**"]
read.deny = ["secrets"]
commands.deny = ["go generate"]
network.deny = ["example.com"]
`
)

func files() fstest.MapFS {
	tree := fstest.MapFS{"tmp/old": {}, "usr/bin/ls": {}, "private/.profile": {}}
	for _, name := range []string{".git/HEAD", "src/a.go", "src/b.go", "src/keep/k", "src/schema.sql", "reviews/r.md", "reviews/deep/d.md", "secrets/key", "tools/check.py", "package.json"} {
		tree[project[1:]+"/"+name] = &fstest.MapFile{}
	}
	for name, target := range map[string]string{"reviews/deep/out": "../../src", "reviews/deep/dangling": "../../src/new", "reviews/deep/loop": "loop", "shortcut": "secrets/key"} {
		tree[project[1:]+"/"+name] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(target)}
	}
	tree["proc/self"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("1")}
	return tree
}

func config(tb testing.TB, text string, options ...policy.Options) hook.Config {
	tb.Helper()
	document, err := policy.Parse("paddock.toml", []byte("version = 1\n"+text))
	if err != nil {
		tb.Fatal(err)
	}
	o := append(options, policy.Options{})[0]
	o.Agents = projectors.Files()
	resolved, err := policy.Resolve([]*policy.Document{policy.Default(), document}, o)
	if err != nil {
		tb.Fatal(err)
	}
	plan, err := policy.Compile(resolved, policy.Facts{Project: project, Home: "/home/u", System: []string{"/usr"}, Private: []string{"/tmp", "/private"}})
	if err != nil {
		tb.Fatal(err)
	}
	return hook.Config{Plan: plan, Files: files(), Home: "/private", Temp: "/tmp", Agent: "claude", Fenced: true}
}

func payload(subagent, tool string, input map[string]string) []byte {
	fields := map[string]any{"tool_name": tool, "tool_input": input, "cwd": project}
	if subagent != "" {
		fields["agent_id"], fields["agent_type"] = "a1", subagent
	}
	data, _ := json.Marshal(fields)
	return data
}

func tool(c hook.Config, subagent, name, key, value string) hook.Verdict {
	return hook.Decide(bytes.NewReader(payload(subagent, name, map[string]string{key: value})), c)
}

// expect judges each line of commands, in which ⏎ stands for a line break.
func expect(t *testing.T, c hook.Config, subagent string, want policy.Action, commands string) {
	t.Helper()
	for command := range strings.Lines(strings.TrimSpace(commands)) {
		command = strings.ReplaceAll(strings.TrimSpace(command), "⏎", "\n")
		if got := tool(c, subagent, "Bash", "command", command); got.Action != want {
			t.Errorf("%.200q as %q: got %s, want %s\n%s", command, subagent, got.Action, want, got.Reason)
		}
	}
}

func TestEveryCharacterOfAPathMeansItself(t *testing.T) {
	const name = "reviews/\U0010ffe9" // how paddock's own JSON spells the byte 0xe9
	c, tree := config(t, roles), files()
	c.Files = tree
	if got := tool(c, "reviewer", "Write", "file_path", name+"/a.go"); got.Action != policy.Allow || got.Target != name+"/a.go" {
		t.Errorf("as a folder: %+v", got)
	}
	tree[project[1:]+"/"+name] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("../src")}
	if got := tool(c, "reviewer", "Write", "file_path", name+"/a.go"); got.Action != policy.Deny {
		t.Errorf("as a link out of the role's grant: %+v", got)
	}
}

func TestRoleFollowsTheSubagentsType(t *testing.T) {
	c := config(t, roles+"[roles.'*']\nwrite.allow = []")
	for subagent, want := range map[string]policy.Action{"": policy.Allow, "implementer": policy.Allow, "reviewer": policy.Deny, "other": policy.Deny} {
		expect(t, c, subagent, want, "touch src/a.go")
	}
	mainThread := `{"tool_name":"Write","tool_input":{"file_path":"src/a.go"},"cwd":"` + project + `","agent_type":"reviewer"}`
	if got := hook.Decide(strings.NewReader(mainThread), c); got.Action != policy.Allow {
		t.Errorf("a main thread under --agent: %+v", got)
	}
	untyped := strings.Replace(mainThread, `"agent_type"`, `"agent_id"`, 1)
	if got := hook.Decide(strings.NewReader(untyped), c); got.Action != policy.Deny || got.Role != "*" {
		t.Errorf("a subagent without a type: %+v", got)
	}
}

func TestRoleIsNeverWiderThanTheRun(t *testing.T) {
	c := config(t, roles, policy.Options{Role: "reviewer"})
	expect(t, c, "implementer", policy.Deny, "touch src/a.go")
	expect(t, c, "", policy.Allow, "touch reviews/x\npython3 -c 'print(1)'")
}

func TestTools(t *testing.T) {
	c := config(t, "network.allow = ['example.com']"+roles)
	patch := func(lines string) string { return "*** Begin Patch\n" + lines + "\n*** End Patch" }
	for _, test := range []struct {
		subagent, tool, key, value string
		want                       policy.Action
	}{
		{"reviewer", "Write", "file_path", project + "/reviews/a b.md", policy.Allow},
		{"reviewer", "Write", "file_path", project + "/src/a.go", policy.Deny},
		{"reviewer", "Edit", "file_path", "reviews/../src/a.go", policy.Deny},
		{"reviewer", "Edit", "file_path", "reviews/deep/out/a.go", policy.Deny},
		{"reviewer", "Write", "file_path", "reviews/deep/dangling", policy.Deny},
		{"reviewer", "Write", "file_path", "reviews/deep/loop", policy.Deny},
		{"reviewer", "NotebookEdit", "notebook_path", "src/n.ipynb", policy.Deny},
		{"reviewer", "apply_patch", "command", patch("*** Add File: reviews/a b.md\n+x"), policy.Allow},
		{"reviewer", "apply_patch", "command", patch("*** Add File: reviews/a\n+x\n  *** Delete File: src/a.go\r"), policy.Deny},
		{"reviewer", "apply_patch", "command", patch("*** Update File: reviews/r.md\n*** Move to: src/r.md"), policy.Deny},
		{"tester", "apply_patch", "command", patch("*** Update File: src/keep/k\n@@\n+x"), policy.Allow},
		{"tester", "apply_patch", "command", patch("*** Update File: src/keep/k\n*** Move to: src/k"), policy.Deny},
		{"", "Edit", "file_path", "package.json", policy.Deny},
		{"tester", "Read", "file_path", project + "/secrets/key", policy.Deny},
		{"tester", "Read", "file_path", "shortcut", policy.Deny},
		{"tester", "view_image", "path", "secrets/key", policy.Deny},
		{"tester", "Grep", "pattern", "x", policy.Deny},
		{"tester", "Grep", "path", "src", policy.Allow},
		{"tester", "Glob", "path", "secrets", policy.Deny},
		{"reviewer", "Read", "file_path", "secrets/key", policy.Allow},
		{"reviewer", "Grep", "pattern", "x", policy.Allow},
		{"tester", "WebFetch", "url", "https://example.com/x", policy.Deny},
		{"reviewer", "WebFetch", "url", "https://example.com/x", policy.Allow},
		{"reviewer", "Agent", "subagent_type", "implementer", policy.Deny},
		{"reviewer", "spawn_agent", "message", "go", policy.Deny},
		{"reviewer", "Agent", "subagent_type", "reviewer", policy.Allow},
		{"", "Agent", "subagent_type", "implementer", policy.Allow},
		{"reviewer", "Monitor", "command", "rm src/a.go", policy.Deny},
		{"reviewer", "PowerShell", "command", `Set-Content src\a.go x`, policy.Deny},
		{"reviewer", "PowerShell", "command", `Get-Content src\a.go | Set-Content reviews\a.go`, policy.Allow},
		{"reviewer", "mcp__notes__add", "text", "x", policy.Deny},
	} {
		if got := tool(c, test.subagent, test.tool, test.key, test.value); got.Action != test.want {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}

func TestRefusalNamesRoleRuleAndRemedy(t *testing.T) {
	got := tool(config(t, roles), "reviewer", "Write", "file_path", "src/né\x1b[2J.go")
	var stdout, stderr bytes.Buffer
	if status := got.Answer(&stdout, &stderr); status != 2 || stdout.Len() > 0 {
		t.Fatalf("status %d, stdout %q", status, &stdout)
	}
	for _, want := range []string{`role "reviewer"`, "src/né", `write.allow "reviews"`, "paddock.toml:5", "instead: "} {
		if !strings.Contains(stderr.String(), want) || strings.Contains(stderr.String(), "\x1b") {
			t.Errorf("want %q, and no escape, in %q", want, &stderr)
		}
	}
}

func TestAskPromptsOnlyWhereTheAgentCan(t *testing.T) {
	c := config(t, "commands.ask = ['git push']\nwrite.ask = ['src/schema.sql']\nwrite.allow = ['.']")
	const asking = "env git -C src push\necho x >> src/schema.sql\nrm -r src\ngit $VERB"
	expect(t, c, "", policy.Ask, asking)
	expect(t, c, "", policy.Allow, "make deploy\nrm -r reviews")
	expect(t, c, "", policy.Deny, "git push; sudo true")
	var stdout bytes.Buffer
	if status := tool(c, "", "Edit", "file_path", "src/schema.sql").Answer(&stdout, &stdout); status != 0 || !strings.Contains(stdout.String(), `"permissionDecision":"ask"`) {
		t.Errorf("status %d, stdout %q", status, &stdout)
	}
	for _, c.Agent = range []string{"codex", ""} {
		expect(t, c, "", policy.Deny, asking)
	}
}

func TestCodexPromptsForWhatItsPrefixRulesSee(t *testing.T) {
	c := config(t, "commands.ask = ['git push']")
	c.Agent = "codex"
	expect(t, c, "", policy.Deny, "git push")
	c.Plan.Host.Namespaces = true
	expect(t, c, "", policy.Deny, "git push > /dev/null\nA=1 git push\ngit -C . push\ngit push $X\n/usr/bin/git push")
	got := tool(c, "", "Bash", "command", "git push -u origin a/b")
	var output bytes.Buffer
	if got.Action != policy.Ask || got.Answer(&output, &output) != 0 || output.Len() > 0 {
		t.Errorf("got %+v and %q", got, &output)
	}
}

func TestOrchestratorsSubagentsKeepInterpreters(t *testing.T) {
	c := config(t, "orchestrator = 'lead'\n[roles.lead]"+roles, policy.Options{Role: "lead"})
	const instructions = "echo x > AGENTS.md\npython3 -c 'open(\"CLAUDE.md\", \"w\")'"
	expect(t, c, "", policy.Allow, instructions)
	expect(t, c, "implementer", policy.Deny, instructions)
	expect(t, c, "implementer", policy.Allow, "python3 -c 'print(1)'")
	expect(t, c, "reviewer", policy.Deny, "python3 -c 'print(1)'")
}

func TestWithoutAFence(t *testing.T) {
	c := config(t, "write.deny = ['src/keep/k']\nread.deny = ['secrets']"+roles)
	expect(t, c, "", policy.Allow, "rm -r src") // the kernel's to stop
	c.Fenced = false
	expect(t, c, "", policy.Deny, "rm -r src\ncat secrets/key\ntouch /home/u/x\ntouch /home/u/.claude/settings.json")
	expect(t, c, "", policy.Allow, "python3 -c 1\ncat /home/u/x\ntouch /home/u/.claude/plans/p.md")
	c = config(t, roles, policy.Options{Role: "reviewer"})
	c.Fenced = false
	expect(t, c, "", policy.Deny, "python3 -c 1")
}

func TestBadPayloadsAreRefused(t *testing.T) {
	c := config(t, "")
	good := `{"tool_name":"Bash","tool_input":{"command":"ls"},"cwd":"/tmp"}`
	if got := hook.Decide(strings.NewReader("\ufeff"+good+"\r\n"), c); got.Action != policy.Allow {
		t.Fatalf("control: %+v", got)
	}
	for _, bad := range []string{
		"", "null", "[]", "{}", "{", good + good, good[:30], `{"tool_name":1}`, `{"tool_name":"Bash"}`,
		`{"tool_name":"Bash","tool_input":"ls"}`, `{"tool_name":"Bash","tool_input":{"command":["ls"]}}`,
		`{"tool_name":"Write","tool_input":{"file_path":"tmp/a"}}`, `{"tool_name":"Write","tool_input":{"file_path":"/tmp/a\u0000"}}`,
		`{"tool_name":"Bash","tool_input":{"command":"sudo ls","Command":"ls"},"cwd":"/tmp"}`,
		strings.Replace(good, `"cwd"`, `"agent_id":7,"cwd"`, 1),
		strings.Replace(good, "ls", strings.Repeat("x", 1<<20+1), 1), good + strings.Repeat(" ", 16<<20),
	} {
		if got := hook.Decide(strings.NewReader(bad), c); got.Action != policy.Deny || got.Reason == "" {
			t.Errorf("%.80q: got %s", bad, got.Action)
		}
	}
	if got := hook.Decide(strings.NewReader(good), hook.Config{Files: c.Files}); got.Action != policy.Deny {
		t.Errorf("no plan: %+v", got)
	}
}

func checkWellFormed(t *testing.T, got hook.Verdict) {
	t.Helper()
	if (got.Action == policy.Allow) != (got.Reason == "") || !utf8.ValidString(got.Reason) || strings.ContainsAny(got.Reason, "\x00\x1b\r") {
		t.Fatalf("ill-formed verdict %+v", got)
	}
}

func FuzzPayload(f *testing.F) {
	c := config(f, roles)
	for _, name := range []string{"Bash", "Write", "Grep", "apply_patch", "PowerShell", "WebFetch", "Agent"} {
		f.Add(payload("tester", name, map[string]string{"command": "*** Add File: a", "file_path": "~/a", "url": "http://a:1"}))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got := hook.Decide(bytes.NewReader(data), c)
		checkWellFormed(t, got)
		if !json.Valid(bytes.TrimPrefix(data, []byte("\ufeff"))) && got.Action != policy.Deny {
			t.Fatalf("invalid JSON got %+v", got)
		}
	})
}

func FuzzCommand(f *testing.F) {
	c := config(f, "commands.deny = ['git push']"+roles)
	for command := range strings.Lines(reviewerWrites + reviewerUnjudgeable + reviewerReads + reviewerOwnWrites + pushes) {
		f.Add(strings.ReplaceAll(command, "⏎", "\n"))
	}
	f.Fuzz(func(t *testing.T, command string) {
		reviewer := tool(c, "reviewer", "Bash", "command", command)
		checkWellFormed(t, reviewer)
		checkWellFormed(t, tool(c, "reviewer", "PowerShell", "command", command))
		if main := tool(c, "", "Bash", "command", command); main.Action == policy.Deny && reviewer.Action != policy.Deny {
			t.Fatalf("the reviewer may do what the run may not: %+v", main)
		}
		if got := tool(c, "reviewer", "Bash", "command", "rm src/a.go\n"+command); got.Action != policy.Deny {
			t.Fatal("what follows a write hid it")
		}
	})
}
