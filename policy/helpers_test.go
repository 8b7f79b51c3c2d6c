package policy_test

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/policy"
)

const (
	home    = "/home/u"
	project = "/home/u/p"
)

var fullHost = policy.Host{Kernel: "6.12", LandlockABI: 6, Namespaces: true, PIDNamespace: true, Seccomp: true, Broker: true}

func facts() policy.Facts {
	return policy.Facts{
		Host: fullHost, Project: project, Home: home,
		System:  []string{"/usr", "/etc"},
		Private: []string{"/tmp", "/run/paddock/home"},
		Off:     []string{home + "/.local/state/paddock"},
		Protected: []policy.Protected{
			{Path: project + "/.git/hooks", Reason: "git runs it"},
			{Path: project + "/.git/config", Reason: "git reads it"},
		},
	}
}

// layers parses each text on top of the default layer, as 1.toml, 2.toml and so on.
func layers(t testing.TB, texts ...string) []*policy.Document {
	t.Helper()
	docs := []*policy.Document{policy.Default()}
	for i, text := range texts {
		doc, err := policy.Parse(fmt.Sprintf("%d.toml", i+1), []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		docs = append(docs, doc)
	}
	return docs
}

func compileWith(t testing.TB, f policy.Facts, o policy.Options, texts ...string) *policy.Plan {
	t.Helper()
	o.Agents = agents
	p, err := policy.Resolve(layers(t, texts...), o)
	if err != nil {
		t.Fatal(err)
	}
	plan, err := policy.Compile(p, f)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func compile(t testing.TB, texts ...string) *policy.Plan {
	t.Helper()
	return compileWith(t, facts(), policy.Options{}, texts...)
}

func abs(name string) string {
	if rest, ok := strings.CutPrefix(name, "~"); ok {
		return home + rest
	}
	if path.IsAbs(name) {
		return name
	}
	return path.Join(project, name)
}

// expect checks answers written as "write src/a.go deny", separated by commas. "protected" is a
// denial by the protected list.
func expect(t *testing.T, plan *policy.Plan, answers string) {
	t.Helper()
	for answer := range strings.SplitSeq(answers, ",") {
		words := strings.Fields(answer)
		class, target, want := policy.Class(words[0]), words[1:len(words)-1], words[len(words)-1]
		var d policy.Decision
		switch class {
		case "mkdir":
			d = plan.CheckMkdir(abs(target[0]))
		case policy.Run:
			d = plan.CheckRun(target)
		case policy.Net:
			var port int
			_, _ = fmt.Sscan(target[1], &port)
			d = plan.CheckNet(target[0], port)
		default:
			d = plan.Check(class, abs(target[0]))
		}
		got := string(d.Action)
		if d.Protected {
			got = "protected"
		}
		if got != want {
			t.Errorf("%s %s: got %s by %s, want %s", class, strings.Join(target, " "), got, d.Rule, want)
		}
	}
}

// agents stands for what the registry of agents supplies.
var agents = policy.AgentFiles{
	Config: []string{".claude", ".mcp.json"}, Instructions: []string{"CLAUDE.md"},
	Checkouts: []string{".claude/worktrees"}, Settings: []string{"~/.claude/settings.json", "/etc/codex/config.toml"},
}
