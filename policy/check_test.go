package policy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/policy"
)

func TestPathDecisions(t *testing.T) {
	for _, c := range []struct{ name, text, answers string }{
		{"default", ``, `read a allow, write a/b allow, delete a allow, read /usr/bin/go allow, write /usr/x deny,
			read ~/.ssh/id deny, write ~/x deny, write /tmp/x allow, read ~/p2 deny, read / deny`},
		{"posture allow opens nothing outside", `posture = "allow"`, `read ~/x deny, write ~/x deny, write /etc/x deny, write a allow`},
		{"posture deny", `posture = "deny"`, `read a allow, write a deny, delete a deny, write /tmp/x allow, mkdir .claude protected`},
		{"an allow inside closes the project", `write.allow = ["src"]`, `write src/a allow, write src2/a deny, write a deny, read a allow, delete src/a allow, delete a deny`},
		{"an allow outside adds", `write.allow = ["~/out"]`, `write a allow, write ~/out/x allow, read ~/out/x allow, write ~/out2 deny`},
		{"an empty allow list", `write.allow = []`, `write a deny, read a allow`},
		{"no reads means no writes", `read.allow = []`, `read a deny, write a deny, read /usr/x allow`},
		{"writes follow a closed read list", `read.allow = ["src"]`, `read src/a allow, write src/a allow, read b deny, write b deny`},
		{"order", "write.allow = ['src']\nwrite.ask = ['src/a', 'doc']\nwrite.deny = ['src/a/b']",
			`write src/x allow, write src/a/x ask, delete src/a/x ask, write src/a/b/x deny, read src/a/b allow, write doc/x ask`},
		{"a write deny stops removal", `write.deny = ["gen/**"]`, `write gen deny, delete gen/x deny, delete gen deny, read gen/x allow`},
		{"a delete deny leaves edits", `delete.deny = ["tests/**"]`, `write tests/a allow, delete tests/a deny, delete tests deny, delete b allow`},
		{"a delete list closes deletes only", `delete.allow = ["build", "~/c"]`, `delete build/a allow, delete a deny, write a allow, write ~/c/x allow, read ~/c/x allow`},
		{"wildcards", `write.allow = ["src/*.go", "a/**/b"]`, `write src/a.go allow, write src/a.c deny, write src/x/a.go deny, write src deny,
			mkdir src allow, mkdir src/x deny, mkdir lib deny, write a/b allow, write a/x/y/b/c allow, mkdir a/x allow`},
		{"braces and brackets", `write.deny = ["{a,b/c}/x", "app/[id]", 'l\*']`, `write a/x deny, write b/c/x deny, write b/x allow, write app/[id]/p deny, write app/i deny, write l* deny, write lx allow`},
		{"exceptions", `read.deny = ["**/.env", "!fixtures/.env"]`, `read .env deny, read a/b/.env deny, read fixtures/.env allow, read a/fixtures/.env deny`},
		{"an entry inside an exception holds", `write.deny = ["a", "!a/b", "a/b/c"]`, `write a/x deny, write a/b/x allow, write a/b/c deny, mkdir a allow, mkdir a/x deny`},
		{"an exception stays in its list", "write.deny = ['a', '!a/b', '!package.json']\ndelete.deny = ['a']", `write a/b allow, delete a/b deny, write package.json protected`},
		{"paddock's folders stay shut", `write.allow = ["~", "~/.local/state/paddock/trust"]`,
			`write ~/x allow, read ~/.local/state/paddock/trust/x deny, write ~/.local/state/paddock/trust/x deny, delete ~ protected`},
		{"protected", `write.allow = [".", "package.json"]`, `write package.json protected, delete package.json protected, read package.json allow,
			write sub/package.json allow, write a/b/paddock.toml protected, write lefthook.yaml protected, write .github/workflows/x protected,
			write .github/x allow, mkdir .github/workflows protected, write .vscode/tasks.json protected, write .vscode/launch.json allow,
			write .git/hooks/x protected, write .git/index allow, delete .git protected, delete .GIT protected, delete . protected,
			write PACKAGE.JSON protected, write .Claude/x protected, write jenkinsfile protected, write .husKy/x protected, write pacKage.jſon protected`},
		{"protected wins over a deny", "write.deny = ['package.json']\nprotect = ['Makefile', 'ci', '!ci/notes', '!.envrc']",
			`write package.json protected, write Makefile protected, write ci/x protected, write ci/notes allow, write .envrc protected`},
		{"checkouts of Claude's", ``, `mkdir .claude allow, write .claude protected, delete .claude protected, mkdir .claude/worktrees allow, mkdir .claude/hooks protected,
			write .claude/worktrees/w/package.json allow, write .claude/worktrees/w/paddock.toml allow, delete .claude/worktrees/w allow,
			write .claude/worktrees/w/.claude/settings.json allow, write .claude/settings.json protected, write .claude/worktrees2 protected`},
		{"unclean paths", ``, `write /home/u/p/a/../package.json protected, write /home/u/p/../x deny, write /home/u/p//a/ allow`},
	} {
		t.Run(c.name, func(t *testing.T) { expect(t, compile(t, c.text), c.answers) })
	}
}

func TestRelativePathIsDenied(t *testing.T) {
	if d := compile(t).Check(policy.Write, "a"); d.Permits() {
		t.Errorf("got %+v", d)
	}
}

func TestDecisionsNameTheRuleAndTheRemedy(t *testing.T) {
	plan := compile(t, "write.allow = ['src']\nwrite.deny = [\n  'src/a',\n  'src/gen/**',\n]")
	for name, want := range map[string]policy.Decision{
		"src/gen/x": {Action: policy.Deny, Rule: `write.deny "src/gen/**" (1.toml:4)`, File: "1.toml", Line: 4,
			Remedy: `to allow it: remove that rule, or add a "!" exception to its list`},
		"package.json": {Action: policy.Deny, Protected: true, Rule: "protected (built in)", Remedy: "the agent can run `paddock propose package.json`"},
		"~/a*\x1b":     {Action: policy.Deny, Rule: "no rule", Remedy: `to allow it: write.allow = ["~/a\\*\U0000001B"]`},
	} {
		if got := plan.Check(policy.Write, abs(name)); got != want {
			t.Errorf("%q:\n got %+v\nwant %+v", name, got, want)
		}
	}
}

func TestRemedyAllowsExactlyThePath(t *testing.T) {
	for _, name := range []string{"a b", "~/x", "/srv/[a]{b}", "./~x", "!x", "$x", "a\"b'\\c", "new\nline", "-rf", "é*", " lead", "trail "} {
		remedy := compile(t, "posture = 'deny'").Check(policy.Write, abs(name)).Remedy
		plan := compile(t, "posture = 'deny'\n"+strings.TrimPrefix(remedy, "to allow it: "))
		if !plan.Check(policy.Write, abs(name)).Permits() || plan.Check(policy.Write, abs(name)+"2").Permits() {
			t.Errorf("%q: the remedy %s does not allow just that", name, remedy)
		}
	}
}

func TestProjectAndHomeAreNotPatterns(t *testing.T) {
	f := policy.Facts{Host: fullHost, Home: "/h/[a]*", Project: `/h/[a]*/{p,q}\?`}
	plan := compileWith(t, f, policy.Options{}, "write.deny = ['*.gen']\nread.allow = ['~/d']")
	expect(t, plan, `write /h/a/p/x deny, read /h/[a]*/d allow, read /h/ab/d deny`)
	for name, want := range map[string]bool{"/x": true, "/x.gen": false, "/lefthook.yml": false} {
		if got := plan.Check(policy.Write, f.Project+name).Permits(); got != want {
			t.Errorf("%s: permits = %v", name, got)
		}
	}
}

func TestProjectBelowThePrivateTemp(t *testing.T) {
	f := facts()
	f.Project, f.System = "/tmp/w/p", append(f.System, "/tmp/tools")
	plan := compileWith(t, f, policy.Options{}, "posture = 'deny'\nread.allow = ['/tmp/data']")
	expect(t, plan, `write /tmp/x allow, write /tmp/w/x allow, write /tmp/w/p/x deny, read /tmp/w/p/x allow,
		write /tmp/tools/x deny, write /tmp/data/x deny, read /tmp/data/x allow, delete /tmp/w protected`)
	if !slices.Equal(plan.Enforcement().Brokered, []string{"/tmp"}) {
		t.Errorf("brokered = %v", plan.Enforcement().Brokered)
	}
}

func TestPrivateFoldersInsidePaddocksOwn(t *testing.T) {
	f := facts()
	f.Private = []string{f.Off[0] + "/p/home"}
	f.System = append(f.System, f.Off[0]+"/run")
	expect(t, compileWith(t, f, policy.Options{}, "write.allow = ['~']\nread.deny = ['~/.local/state/paddock/p']"),
		`write ~/.local/state/paddock/p/home/x allow, read ~/.local/state/paddock/p/home/x allow,
		read ~/.local/state/paddock/run/x allow, write ~/.local/state/paddock/run/x deny, read ~/.local/state/paddock/q deny`)
}

func TestSecretsStayShut(t *testing.T) {
	f := facts()
	f.Secrets = []string{"/etc/shadow"}
	expect(t, compileWith(t, f, policy.Options{}, "write.allow = ['/etc']"), `read /etc/shadow deny, write /etc/shadow deny, write /etc/hosts allow`)
}

func TestGitFoldersFollowTheProjectsDotGit(t *testing.T) {
	f := facts()
	f.GitDirs = []string{"/srv/main/.git"}
	f.Protected = []policy.Protected{{Path: project + "/.git"}, {Path: "/srv/main/.git/hooks"}}
	for text, want := range map[string]string{
		``: "allow", `write.allow = ["src"]`: "deny", `write.allow = ["src", ".git"]`: "allow", `write.deny = [".git"]`: "deny", `posture = "deny"`: "deny",
	} {
		expect(t, compileWith(t, f, policy.Options{}, text), "write /srv/main/.git/index "+want+", delete /srv/main/.git/index "+want+
			", read /srv/main/.git/index allow, write /srv/main/.git/hooks/x protected, write .git protected, read /srv/main/a deny")
	}
}

func TestRulesHoldBehindLinks(t *testing.T) {
	f := facts()
	f.Links = map[string]string{
		abs("CLAUDE.md"): abs("docs/ai.md"), abs("gen"): abs("out/gen"), abs("~/d"): "/mnt/d", abs("fixtures"): project, abs("fixtures/.env"): abs(".env"),
	}
	plan := compileWith(t, f, policy.Options{}, "write.deny = ['gen', '!gen/keep']\nread.allow = ['~/d']\nread.deny = ['**/.env', '!fixtures/.env']")
	expect(t, plan, `write docs/ai.md protected, write out/gen/x deny, write out/gen/keep allow, read /mnt/d/x allow, read .env deny`)
}

func TestUnprotectLiftsOnlyProtection(t *testing.T) {
	o := policy.Options{Unprotect: []string{"package.json", abs(".claude/settings.json"), "gen", ".git/hooks"}}
	expect(t, compileWith(t, facts(), o, "write.deny = ['gen']"), `write package.json allow, delete package.json allow, write PACKAGE.json protected,
		write .claude/settings.json allow, write .claude/x protected, write gen/x deny, write .git/hooks/x allow, write .git/config protected`)
}

func TestAnchors(t *testing.T) {
	plan := compile(t, "write.deny = ['a/b/c', 'w/*.gen']\nwrite.allow = ['reviews']\n[roles.other]\nwrite.allow = ['notes']")
	for name, want := range map[string]bool{
		"notes":   true,
		".github": true, ".GitHub": true, ".git": true, ".vscode": true, ".claude/worktrees": true, "a": true, "a/b": true, "w": true, "reviews": true,
		"a/b/c": false, "a2": false, "reviews/x": false, ".github/x": false,
	} {
		if got := plan.Anchors(abs(name)); got != want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestWhatAGrantUnderTmpLeavesOutIsNotPrivate(t *testing.T) {
	expect(t, compile(t, "write.allow = ['/tmp/out/*.log', '/tmp/data', '!/tmp/data/key']"), `write /tmp/out/a.log allow, write /tmp/out/b deny,
		read /tmp/data/a allow, read /tmp/data/key deny, write /tmp/data/key deny, write /tmp/other allow`)
}

func TestCheckDoesNotAllocateWhenItPermits(t *testing.T) {
	plan := compile(t, "write.deny = ['**/*.gen', '!keep.gen']")
	for _, name := range []string{abs("src/deep/er/file.go"), abs("src/README.md"), "/tmp/x"} {
		if n := testing.AllocsPerRun(100, func() { plan.Check(policy.Delete, name) }); n > 1 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}
