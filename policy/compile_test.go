package policy_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/policy"
)

// grants describes a plan's treatment of the paths below prefix.
func grants(plan *policy.Plan, prefix string) string {
	var found []string
	add := func(kind, name string) {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			found = append(found, kind+" "+rest)
		}
	}
	for _, g := range plan.Enforcement().Direct {
		add(map[bool]string{false: "ro", true: "rw"}[g.Write], g.Path)
	}
	for _, name := range plan.Enforcement().Masked {
		add("masked", name)
	}
	for _, name := range plan.Enforcement().Brokered {
		add("brokered", name)
	}
	return strings.Join(found, ", ")
}

// The roots lie in a folder of dependencies, where no built-in protected path overlaps them.
func TestGrants(t *testing.T) {
	for _, c := range [][3]string{
		{"read", `read.allow = "/d/src"`, "ro src"},
		{"write", `write.allow = "/d/src"`, "rw src"},
		{"delete", `delete.allow = "/d/src"`, "rw src"},
		{"ask", `write.ask = "/d/src"`, "rw src"},
		{"merged", `read.allow = "/d/src"; write.allow = "/d/src/**"`, "rw src"},
		{"read inside write", `read.allow = "/d/src/a"; write.allow = "/d/src"`, "rw src"},
		{"commands", `commands.allow = "/d/src/tool"`, ""},
		{"write deny equal", `write.allow = "/d/src"; write.deny = "/d/src"`, "ro src"},
		{"write deny above", `write.allow = "/d/src"; write.deny = "/d"`, "ro src"},
		{"write deny below", `read.allow = "/d/src"; write.allow = "/d/src"; write.deny = "/d/src/secret"`, "ro src, brokered src"},
		{"delete deny below", `write.allow = "/d/src"; delete.deny = "/d/src/keep"`, "ro src, brokered src"},
		{"wildcard deny", `write.allow = "/d/src"; write.deny = "/d/**/*.gen"`, "ro src, brokered src"},
		{"read deny equal", `read.allow = "/d/src"; read.deny = "/d/src"`, ""},
		{"read deny above", `read.allow = "/d/src"; read.deny = "/d"`, ""},
		{"read deny below", `read.allow = "/d/src"; read.deny = "/d/src/secret"`, "masked src"},
		{"read deny with an exception", `read.allow = "/d/src"; read.deny = ["/d/src", "!/d/src/a"]`, "masked src"},
		{"write deny on a read", `read.allow = "/d/src"; write.deny = "/d/src/a"`, "ro src"},
		{"read deny on a write", `write.allow = "/d/src"; read.deny = "/d/src/a"`, "rw src, masked src"},
		{"disjoint", `write.allow = "/d/src"; write.deny = ["/d/lib", "/d/lib/*"]`, "rw src"},
		{"src2", `write.allow = "/d/src"; write.deny = "/d/src2"; read.deny = "/d/sr"`, "rw src"},
		{"wildcard allow", `write.allow = "/d/src/*.go"`, "brokered src"},
		{"allow with an exception", `write.allow = ["/d/src", "!/d/src/a"]`, "masked src, brokered src"},
		{"ancestor of a brokered root", `write.allow = ["/d/a", "/d/a/b"]; protect = "/d/a/b/c"`, "ro a, ro a/b, brokered a, brokered a/b"},
	} {
		text, unbrokered := strings.NewReplacer("; ", "\n", "/d", "/vendor").Replace(c[1]), facts()
		unbrokered.Host.Broker = false
		if got := grants(compileWith(t, unbrokered, policy.Options{}, text), "/vendor/"); got != c[2] {
			t.Errorf("%s: got %q, want %q", c[0], got, c[2])
		}
		// A broker makes every change to the host's files.
		if got := grants(compile(t, text), "/vendor/"); strings.Contains(got, "rw") || strings.Contains(c[2], "rw") && !strings.Contains(got, "brokered src") {
			t.Errorf("%s, with a broker: got %q", c[0], got)
		}
	}
}

func TestProjectGrants(t *testing.T) {
	for text, want := range map[string]string{
		``:                              "ro p, brokered p",
		`posture = "deny"`:              "ro p",
		`write.allow = ["src"]`:         "ro p, brokered p/src",
		`read.deny = ["**/.env"]`:       "masked p, brokered p",
		`read.allow = ["src"]`:          "ro p/src, brokered p/src",
		"read.allow=[]\nwrite.allow=[]": "",
	} {
		if got := grants(compile(t, text), home+"/"); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestNoPolicyGivesNoPlan(t *testing.T) {
	p, err := policy.Resolve(nil, policy.Options{})
	if p != nil || err != nil {
		t.Fatalf("got %v, %v", p, err)
	}
	if plan, err := policy.Compile(nil, facts()); plan != nil || err != nil || plan.Summary() != "" {
		t.Fatalf("got %v, %v", plan, err)
	}
}

func TestNoAllowsAllowNothing(t *testing.T) {
	plan := compileWith(t, policy.Facts{Host: fullHost, Project: project, Home: home}, policy.Options{}, "posture = 'deny'\nread.allow = []")
	if got := grants(plan, "/"); got != "" {
		t.Errorf("grants = %s", got)
	}
	expect(t, plan, `read a deny, write a deny, delete a deny, read /usr deny, net example.com 443 deny, run ls deny`)
}

func TestCompileRefusesBadFacts(t *testing.T) {
	p, _ := policy.Resolve(layers(t), policy.Options{})
	for _, root := range []string{"/", home, "/home", "p", project + "/"} {
		if _, err := policy.Compile(p, policy.Facts{Project: root, Home: home}); err == nil {
			t.Errorf("%q was accepted as the project", root)
		}
	}
}

func TestStoredPlan(t *testing.T) {
	data, err := os.ReadFile("testdata/plan-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	var plan policy.Plan
	if err := json.Unmarshal(data, &plan); err != nil {
		t.Fatal(err)
	}
	expect(t, &plan, `write gen/x deny, write a allow, write package.json protected`)
	if err := json.Unmarshal([]byte(`{"version": 2, "direct": 1}`), &plan); err == nil || !strings.Contains(err.Error(), "upgrade paddock") {
		t.Errorf("a future version gave %v", err)
	}
}

func TestSummary(t *testing.T) {
	summary := compile(t, fixture(t), "write.deny = [\"a`b\\n# c\"]").Summary()
	for _, want := range []string{
		"File and network rules are enforced by the kernel", "Command rules are advisory", "paddock propose",
		"`src/generated/**`", "`!fixtures/.env`", "`lefthook.y*ml`", "`terraform apply`", "`` a`b\\n# c ``",
	} {
		if !strings.Contains(summary, want) {
			t.Errorf("no %q in:\n%s", want, summary)
		}
	}
	if size := len(compile(t, manyRules(9000)).Summary()); size > 8<<10 {
		t.Errorf("the summary of a large policy has %d bytes", size)
	}
}

// The random policies and the paths they are tried on share a few names, so that they overlap often.
var randomRoots = []string{"", "~/", "/d/", "/tmp/", "/usr/"}

func randomList(r *rand.Rand) string {
	var entries []string
	for i := range r.IntN(4) {
		entry := randomRoots[max(0, r.IntN(8)-3)]
		for range 1 + r.IntN(3) {
			entry += []string{"a", "a", "a", "a2", "b", "b", "*", "**", "a*", "{a,b}", "."}[r.IntN(11)] + "/"
		}
		if i > 0 && r.IntN(3) == 0 {
			entry = "!" + entry
		}
		entries = append(entries, fmt.Sprintf("%q", entry))
	}
	return "[" + strings.Join(entries, ", ") + "]"
}

func randomSection(r *rand.Rand) string {
	text := []string{"", "", "posture = 'deny'\n", "posture = 'ask'\n"}[r.IntN(4)]
	for _, class := range []string{"read", "write", "delete"} {
		for _, action := range []string{"allow", "ask", "deny"} {
			if r.IntN(4) == 0 {
				text += class + "." + action + " = " + randomList(r) + "\n"
			}
		}
	}
	return text
}

func randomFacts(r *rand.Rand) policy.Facts {
	f := facts()
	f.Project = []string{project, "/tmp/a", "/usr/a/b", "/d/a"}[r.IntN(4)]
	f.Off, f.Secrets, f.GitDirs = []string{home + "/b/b"}, []string{"/usr/b/a"}, []string{"/d/b/a2"}
	f.Protected = []policy.Protected{{Path: f.Project + "/.git/hooks"}, {Path: "/d/b/a2/b"}}
	return f
}

func samplePaths(f policy.Facts) []string {
	paths := []string{f.Project, home, "/d", "/tmp", "/usr"}
	for start, depth := 0, 0; depth < 3; depth++ {
		level := paths[start:]
		start = len(paths)
		for _, dir := range level {
			paths = append(paths, dir+"/a", dir+"/a2", dir+"/b")
		}
	}
	for _, dir := range paths {
		paths = append(paths, dir+"/paddock.toml")
	}
	return paths
}

func below(name, dir string) bool { return strings.HasPrefix(name+"/", dir+"/") }

var pathClasses = []policy.Class{policy.Read, policy.Write, policy.Delete}

func TestNoPlanAllowsWhatTheMatcherDenies(t *testing.T) {
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 1))
		f, text := randomFacts(r), randomSection(r)
		plan := compileWith(t, f, policy.Options{}, text)
		fail := func(format string, args ...any) {
			t.Fatalf("seed %d, project %s: %s\n%s%s", seed, f.Project, fmt.Sprintf(format, args...), text, grants(plan, ""))
		}
		for _, name := range samplePaths(f) {
			for _, g := range plan.Enforcement().Direct {
				if !below(name, g.Path) {
					continue
				}
				// A private folder holds only what is mounted into it, and masks come before a masked grant.
				readGranted := !slices.Contains(f.Private, g.Path) && !slices.Contains(plan.Enforcement().Masked, g.Path)
				if readGranted && !plan.Check(policy.Read, name).Permits() {
					fail("%s grants a read of %s", g.Path, name)
				}
				if g.Write && (!plan.Check(policy.Write, name).Permits() || !plan.Check(policy.Delete, name).Permits()) {
					fail("%s grants a change of %s", g.Path, name)
				}
			}
			covered := slices.ContainsFunc(plan.Enforcement().Brokered, func(root string) bool { return below(name, root) }) ||
				slices.ContainsFunc(plan.Enforcement().Direct, func(g policy.Grant) bool { return g.Write && below(name, g.Path) })
			if plan.Check(policy.Write, name).Permits() && plan.Check(policy.Read, name).Permits() && !covered {
				fail("nothing grants the permitted write of %s", name)
			}
		}
	}
}

func TestPruningNeverHidesAnything(t *testing.T) {
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 2))
		f, text := randomFacts(r), randomSection(r)
		plan := compileWith(t, f, policy.Options{}, text)
		again := roundTrip(t, plan)
		for _, name := range samplePaths(f) {
			for _, class := range pathClasses {
				d := plan.Check(class, name)
				if d != again.Check(class, name) {
					t.Fatalf("seed %d: JSON changed the answer for %s %s\n%s", seed, class, name, text)
				}
				for dir := name; dir != ""; dir = dir[:strings.LastIndexByte(dir, '/')] {
					if !d.Permits() && !plan.DeniedBelow(class, dir) || class == policy.Read && d.Permits() && !plan.ReadableBelow(dir) {
						t.Fatalf("seed %d, project %s: %s hides %s %s (%+v)\n%s", seed, f.Project, dir, class, name, d, text)
					}
				}
			}
		}
	}
}
