package policy_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
)

func TestLayersAccumulate(t *testing.T) {
	user := "posture = 'deny'\nwrite.allow = ['a']\nwrite.deny = ['a/x', 'b/y']\nlimits = {pids = 5, timeout = '1h'}"
	repo := "posture = 'allow'\nwrite.allow = ['b']\nwrite.deny = ['c', '!b/y']\nlimits.pids = 9"
	expect(t, compile(t, user, repo), `write a allow, write b allow, write d deny, write a/x deny, write b/y deny, run ls allow`)
	plan := compileWith(t, facts(), policy.Options{Posture: "Ask", Timeout: time.Second}, user, repo)
	if want := (policy.Limits{Pids: 9, Timeout: time.Second}); plan.Posture != policy.Ask || plan.Limits != want {
		t.Errorf("got %s, %+v", plan.Posture, plan.Limits)
	}
}

const rolesText = `orchestrator = "lead"
write.allow = ["src", "AGENTS.md"]
write.ask = ["schema.sql", "reviews/final"]
write.deny = ["reviews/old"]
delete.allow = ["~/cache"]
[roles.lead]
[roles.reviewer]
write.allow = ["reviews"]
[roles.careful]
commands.deny = ["git"]
`

func TestRoleReplacesTheAllowList(t *testing.T) {
	as := func(role string) *policy.Plan {
		return compileWith(t, facts(), policy.Options{Role: role}, rolesText, "roles.reviewer.write.allow = ['notes']")
	}
	expect(t, as("reviewer"), `write reviews/a allow, write notes/a allow, write src/a deny, write reviews/old deny,
		write schema.sql deny, write reviews/final ask, write ~/cache/x deny, read src/a allow`)
	expect(t, as("careful"), `write src/a allow, write schema.sql ask, run git status deny, write AGENTS.md protected`)
	expect(t, as("lead"), `write AGENTS.md allow, write CLAUDE.md deny, write package.json protected`)
	expect(t, as(""), `write AGENTS.md protected`)
}

func TestUnknownRoleIsAnError(t *testing.T) {
	for _, c := range []struct {
		text string
		o    policy.Options
		want string
	}{
		{rolesText + `[roles."*"]`, policy.Options{Role: "nobody"}, "careful, lead, reviewer"},
		{"\norchestrator = 'boss'", policy.Options{}, `1.toml:2: the orchestrator "boss" is not a role`},
		{"", policy.Options{Posture: "maybe"}, "not a posture"},
	} {
		if _, err := policy.Resolve(layers(t, c.text), c.o); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestSubagentRoles(t *testing.T) {
	text := "orchestrator = 'lead'\n[roles.lead]\n[roles.builder]\n[roles.reviewer]\nwrite.allow = ['reviews', '~/x']\n[roles.'*']\nposture = 'deny'"
	run := roundTrip(t, compileWith(t, facts(), policy.Options{Role: "lead", Posture: policy.Allow}, text))
	for _, c := range []struct {
		subagent, answers string
		narrows           bool
	}{
		{"", `write a allow, write AGENTS.md allow`, false},
		{"builder", `write a allow, write AGENTS.md protected, run ls allow`, true},
		{"reviewer", `write a deny, write reviews/a allow, write ~/x deny, mkdir ~/x deny`, true},
		{"other", `write a deny, read a allow, run ls deny`, true},
	} {
		plan, err := run.ForRole(c.subagent)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, roundTrip(t, plan), c.answers)
		if got := plan.NarrowsWrites(); got != c.narrows {
			t.Errorf("%q: narrows = %v", c.subagent, got)
		}
	}
	if plan, _ := compile(t, rolesText).ForRole("careful"); plan.NarrowsWrites() {
		t.Error("a role with only command rules narrows writes")
	}
}

func TestWidenings(t *testing.T) {
	f := facts()
	f.Links = map[string]string{abs("out"): home + "/.ssh", abs("in"): abs("src")}
	for _, c := range [][3]string{
		{``, `posture = "deny"; write.allow = ["src", "*.go", "in"]; read.deny = ["~/x", "a", "!a/b"]; protect = ["x"]; limits.pids = 1`, ""},
		{``, `commands.deny = ["a"]; commands.ask = ["b"]; network.deny = ["*"]; network.shared = false; roles.r.write.allow = []`, ""},
		{``, `read.allow = ["` + project + `/a"]; delete.allow = ["build"]`, ""},
		{``, `read.deny = ["~/.ssh", "~/**/.env", "~/.claude/.credentials.json"]`, ""},
		{``, `read.deny = ["/etc/c*"]`, `hides an agent's own settings`},
		{``, `read.deny = ["~/.claude"]`, `hides an agent's own settings`},
		{``, `posture = "allow"`, `posture "allow" (2.toml:1)`},
		{`posture = "deny"`, `posture = "ask"`, `posture "ask"`},
		{``, `read.allow = ["~/x"]`, `read.allow "~/x" (2.toml:1)`},
		{``, `read.ask = ["a/../../x"]`, `read.ask "../x"`},
		{``, `delete.allow = ["{a,..}/x"]`, `delete.allow`},
		{``, `read.allow = ["../p*"]`, `read.allow`},
		{``, `write.allow = ["out"]`, `a link to /home/u/.ssh`},
		{`read.allow = ["~/x"]`, `read.allow = ["~/x/y"]`, ""},
		{`read.allow = ["~/x"]`, `write.allow = ["~/x/y"]`, `write.allow`},
		{`read.allow = ["~/x", "!~/x/y/z"]`, `read.allow = ["~/x/y"]`, `read.allow`},
		{`write.allow = ["src"]`, `write.allow = ["src/a"]`, ""},
		{`write.allow = ["src"]`, `write.allow = ["docs"]`, `write.allow "docs"`},
		{`write.allow = ["src"]`, `write.ask = ["docs"]`, `write.ask "docs"`},
		{`write.allow = ["src/?.go"]`, `write.allow = ["src/*.go"]`, `write.allow`},
		{`write.allow = ["src/*.go"]`, `write.allow = ["src/*.go", "src/a.go"]`, ""},
		{`posture = "deny"`, `write.allow = ["src"]`, `write.allow`},
		{`write.allow = ["src", "~/c"]`, `roles.r.write.allow = ["~/c"]`, `no longer limits the project`},
		{`roles.r.write.allow = ["a"]`, `roles.r.write.allow = ["b"]`, `roles.r.write.allow "b"`},
		{`roles."*".write.allow = []`, `[roles.r]`, `for the role r`},
		{`roles."*".commands.deny = ["git"]`, `[roles.r]`, `the role r escapes`},
		{``, `roles.r.posture = "allow"`, `roles.r.posture "allow"`},
		{``, `orchestrator = "r"; [roles.r]`, `orchestrator "r"`},
		{``, `commands.allow = ["make"]`, `commands.allow "make"`},
		{`commands.allow = ["go"]`, `commands.allow = ["go test"]`, ""},
		{`posture = "deny"`, `commands.ask = ["make"]`, `commands.ask`},
		{`posture = "deny"; commands.deny = ["git", "!git push"]`, `commands.allow = ["git"]`, `commands.allow`},
		{``, `network.allow = ["a.example"]`, `network.allow`},
		{`network.allow = ["*.example"]`, `network.allow = ["a.example", "*.b.example:443"]`, ""},
		{`network.allow = ["*.example"]`, `network.allow = ["a.example:*"]`, `network.allow`},
		{`network.allow = ["*.example", "!a.b.example"]`, `network.allow = ["*.b.example"]`, `network.allow`},
		{`network.allow = ["*"]`, `network.allow = ["127.0.0.1:22"]`, `network.allow`},
		{`network.allow = ["*:443"]`, `network.allow = ["*"]`, `network.allow`},
		{`network.allow = ["127.0.0.1:22"]`, `network.allow = ["localhost:22"]`, `network.allow`},
		{``, `network.publish = [80]`, `network.publish 80`},
		{``, `network.sockets = ["a.sock"]`, `network.sockets`},
		{``, `network.shared = true`, `network.shared`},
		{``, `network.ca = "ca.pem"`, `network.ca`},
		{``, `env.pass = ["A"]`, `env.pass "A"`},
		{`env.pass = ["CI_*"]`, `env.pass = ["CI_A*"]`, ""},
		{`env.pass = ["CI_*"]`, `env.pass = ["C*"]`, `env.pass`},
		{``, `env.set.LD_PRELOAD = "x"`, `env.set.LD_PRELOAD "x"`},
		{`keys.T.host = "a.example"`, `keys.T.host = "b.example"`, `keys.T for "b.example"`},
		{`limits.memory = "1G"`, `limits.memory = "2G"`, `limits.memory`},
		{`limits.timeout = "1m"`, `limits.timeout = "30s"`, ""},
	} {
		stack := layers(t, strings.ReplaceAll(c[0], "; ", "\n"), strings.ReplaceAll(c[1], "; ", "\n"))
		got := strings.Join(policy.Widenings(stack, policy.Options{Agents: agents}, f), "\n")
		if !strings.Contains(got, c[2]) || c[2] == "" && got != "" {
			t.Errorf("%s over %s: got %q, want %q", c[1], c[0], got, c[2])
		}
	}
}

func narrowed(t *testing.T, f policy.Facts, o policy.Options, lower, upper string) (*policy.Plan, error) {
	stack := layers(t, lower, upper)
	stack[2] = stack[2].Narrowing()
	p, err := policy.Resolve(stack, o)
	if err != nil {
		t.Fatal(err)
	}
	return policy.Compile(p, f)
}

func TestNarrowingLayer(t *testing.T) {
	operator := "write.allow = ['src', 'docs']\nnetwork.allow = ['a.example', 'b.example']"
	plan, err := narrowed(t, facts(), policy.Options{}, operator, "write.allow = ['src/a']\nnetwork.allow = ['a.example']")
	if err != nil {
		t.Fatal(err)
	}
	expect(t, plan, `write src/a allow, write docs deny, net a.example 443 allow, net b.example 443 deny`)
	for _, text := range []string{"write.allow = ['lib']", "read.allow = ['/srv']", "posture = 'allow'", "network.ca = '/etc/x'"} {
		if _, err := narrowed(t, facts(), policy.Options{}, operator, text); err == nil || !strings.Contains(err.Error(), "2.toml:1") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

// A layer that needs no trust, or is accepted as narrowing, permits nothing new in any role.
func TestWhatIsNotAWideningPermitsNothingNew(t *testing.T) {
	harmless := 0
	for seed := range uint64(2500) {
		r := rand.New(rand.NewPCG(seed, 3))
		f, lower, upper := randomFacts(r), randomSection(r)+"[roles.r]\n", randomSection(r)
		if r.IntN(3) == 0 {
			lower += randomSection(r)
		}
		if r.IntN(3) == 0 {
			upper = "[roles.r]\n" + upper
		}
		o := policy.Options{Role: []string{"", "r"}[r.IntN(2)]}
		after, err := narrowed(t, f, o, lower, upper)
		if seed%2 == 0 && len(policy.Widenings(layers(t, lower, upper), o, f)) == 0 {
			after = compileWith(t, f, o, lower, upper)
		} else if err != nil {
			continue
		}
		harmless++
		before := compileWith(t, f, o, lower)
		for _, name := range samplePaths(f) {
			for _, class := range pathClasses {
				// What is private to the sandbox is nobody's to guard.
				if d := after.Check(class, name); d.Permits() && !before.Check(class, name).Permits() && !strings.HasPrefix(d.Rule, "private") {
					t.Fatalf("seed %d, project %s, role %q: %s %s is new\n%s-- under --\n%s", seed, f.Project, o.Role, class, name, lower, upper)
				}
			}
		}
	}
	if harmless < 200 {
		t.Errorf("only %d layers were harmless", harmless)
	}
}

func TestSubagentIsNeverWiderAndNarrowingIsNoticed(t *testing.T) {
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 4))
		f, text := randomFacts(r), randomSection(r)+"[roles.r]\n"+randomSection(r)
		run := compileWith(t, f, policy.Options{}, text)
		role, err := run.ForRole("r")
		if err != nil {
			t.Fatal(err)
		}
		narrows := role.NarrowsWrites()
		for _, name := range samplePaths(f) {
			for _, class := range pathClasses {
				outer, inner := run.Check(class, name).Permits(), role.Check(class, name).Permits()
				guarded := class != policy.Read && !strings.HasPrefix(run.Check(class, name).Rule, "private")
				if inner && !outer || outer && !inner && guarded && !narrows {
					t.Fatalf("seed %d, project %s: %s %s: run %v, role %v\n%s", seed, f.Project, class, name, outer, inner, text)
				}
			}
		}
	}
}
