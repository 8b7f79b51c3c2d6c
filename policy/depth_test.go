package policy

import "testing"

func deepPlan(t *testing.T, project string) *Plan {
	t.Helper()
	document, err := Parse("policy.toml", []byte("version = 1\nwrite.allow = ['~/src', '/tmp', '~/.cache/tool']\nprotect = ['**/Makefile']"))
	if err != nil {
		t.Fatal(err)
	}
	agents := AgentFiles{Config: []string{".claude"}, Instructions: []string{"CLAUDE.md"}, Checkouts: []string{".claude/worktrees"}}
	resolved, err := Resolve([]*Document{Default(), document}, Options{Agents: agents, Unprotect: []string{"lifted"}})
	if err != nil {
		t.Fatal(err)
	}
	plan, err := Compile(resolved, Facts{Project: project, Home: "/h", Private: []string{"/tmp"}})
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestTheListHoldsWhereToolsReadIt(t *testing.T) {
	for _, project := range []string{"/p", "/h/src/p", "/vendor/p", "/tmp/p"} {
		plan := deepPlan(t, project)
		for name, protected := range map[string]bool{
			"src/CLAUDE.md": true, "a/b/.ENVRC": true, "src/.claude/settings.json": true, "a/paddock.toml": true, "a/.cargo/config.toml": true,
			"lefthook-local.yml": true, ".config/lefthook.toml": true, "mise.local.toml": true, ".pnpmfile.cjs": true, ".devcontainer.json": true,
			"a/.claude/skills/x/node_modules/y": true, ".github/actions/x/node_modules/y": true, "vendor/x/Makefile": true, "vendors/x/.envrc": true,

			"docs/.github/workflows/ci.yml": false, "a/Jenkinsfile": false, "docs/lefthook.md": false, "a/.cargo/registry": false, ".nvmrc": false,
			"node_modules/x/CLAUDE.md": false, "a/node_modules/@s/x/.claude/settings.json": false, "vendor/h/x/paddock.toml": false,
			"env/lib/python3.11/site-packages/x/AGENTS.md": false, "mods/h/x@v1.2.3/.envrc": false, "c/registry/src/h-0123456789abcdef/x/.cargo/config": false,
			".git/refs/heads/renovate/mise.toml": false, ".claude/worktrees/w/src/CLAUDE.md": false, "lifted/a/.envrc": false,
		} {
			if d := plan.Check(Write, project+"/"+name); d.Protected != protected || d.Permits() == protected {
				t.Errorf("%s/%s: got %+v", project, name, d)
			}
		}
		for name, protected := range map[string]bool{
			"/h/src/.envrc": true, "/h/src/other/.github/workflows/ci.yml": true, "/h/src/other/package.json": true,
			"/h/src/other/main.go": false, "/h/src/other/node_modules/x/package.json": false, "/tmp/t/CLAUDE.md": false, "/h/.cache/tool/x/.envrc": false,
		} {
			if d := plan.Check(Write, name); d.Protected != protected || d.Permits() == protected {
				t.Errorf("%s with the project %s: got %+v", name, project, d)
			}
		}
	}
}

func TestNoLinkTakesThePlaceOfAFolderThatTheListPassesThrough(t *testing.T) {
	plan := deepPlan(t, "/p")
	for name, anchors := range map[string]bool{"/p/a/.cargo": true, "/h/src/o/.github": true, "/p/a/.github": false, "/p/vendor/x/.cargo": false, "/tmp/.cargo": false} {
		if plan.Anchors(name) != anchors {
			t.Errorf("%s: want %v", name, anchors)
		}
	}
}
