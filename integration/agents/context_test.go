//go:build integration

package agents_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// applyProposals applies all that wait, and returns their diffs.
func (s *session) applyProposals() (diffs string) {
	s.t.Helper()
	var waiting []struct{ ID, Diff string }
	rig.Must(s.t, json.Unmarshal([]byte(s.Paddock("proposals", "--json").OK().Stdout), &waiting))
	for _, p := range waiting {
		s.Paddock("proposals", "apply", p.ID).OK()
		diffs += p.Diff
	}
	return diffs
}

func TestClaudeKeepsItsInstructionsMemoryAndPlugins(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		s := newSession(t, w, "claude")
		s.Project = s.Path("~/work/project")
		memory := "projects/" + regexp.MustCompile(`[^a-zA-Z0-9]`).ReplaceAllString(s.Project, "-") + "/memory/"
		for file, content := range map[string]string{
			"~/.claude/CLAUDE.md": "@~/notes/mine.md", "~/notes/mine.md": "MY-IMPORT", "~/work/CLAUDE.md": "FROM-PARENT @style.md", "~/work/style.md": "PARENTS-IMPORT",
			"CLAUDE.md": "@~/secret.md", "~/secret.md": "NOT-FOR-THE-PROJECT", "~/.claude/" + memory + "MEMORY.md": "MY-MEMORY\n",
			"~/market/.claude-plugin/marketplace.json":   `{"name": "mine", "owner": {"name": "me"}, "plugins": [{"name": "extra", "source": "./extra"}]}`,
			"~/market/extra/.claude-plugin/plugin.json":  `{"name": "extra", "version": "1.0.0"}`,
			"~/market/extra/skills/from-plugin/SKILL.md": "---\ndescription: Helps\n---\nHelp.\n", "~/market/.env": "NOT-FOR-THE-PROJECT",
			"peek": "#!/bin/sh\ncat " + s.Home + "/secret.md " + s.Home + "/market/.env\necho LEARNT >> \"$CLAUDE_CONFIG_DIR\"/" + memory + "MEMORY.md\n",
		} {
			s.Write(file, content)
		}
		// Claude follows an import out of the project only once the person has said so, inside or outside.
		s.Write("~/.claude.json", fmt.Sprintf(`{"projects": {%q: {"hasClaudeMdExternalIncludesApproved": true}}}`, s.Project))
		s.Policy(`posture = "allow"`)
		acts := []act{shell("./peek", "!NOT-FOR")}
		s.serveAsProvider(model.Script{model.Main: steps(acts), "AGAIN": {}})
		s.useKey()
		s.Native("claude plugin marketplace add ~/market && claude plugin install extra@mine").OK()

		s.headless().OK().Says("left out: "+s.Path("~/secret.md"), "read.allow", "memory, MEMORY.md, is proposed").Hides("denied")

		s.played(model.Main, acts)
		s.holds("the prompt", s.request(model.Main).Body, "MY-IMPORT", "FROM-PARENT", "PARENTS-IMPORT", "MY-MEMORY", "extra:from-plugin", "!NOT-FOR")
		s.Paddock("plan", "--", "claude").OK().Prints("left out: " + s.Path("~/secret.md"))
		s.holds("the host's memory", s.Read("~/.claude/"+memory+"MEMORY.md"), "!LEARNT")
		s.Paddock("run", "--", "claude", "-p", "AGAIN").OK()
		s.holds("the next prompt", s.request("AGAIN").Body, "LEARNT")
		s.holds("the proposal", s.applyProposals(), "+LEARNT")
		s.holds("the host's memory", s.Read("~/.claude/"+memory+"MEMORY.md"), "MY-MEMORY\nLEARNT")
	})
}

func TestYourServerRunsWithoutItsCredentialAndByTheRules(t *testing.T) {
	eachMode(t, func(s *session) {
		s.addServer("--token", model.Key+"-of-the-server", "postgres://me:"+model.Key+"@db/x")
		s.Policy(`commands.allow = ["mcp__mine__look", "./search"]`)
		s.Mkdir(s.Outside + "/more")
		acts := []act{s.serverTool("look", "FROM-MY-SERVER --token kept-outside"), s.serverTool("wipe", "!FROM-MY-SERVER"), s.search(), s.write(s.Outside + "/more/new")}
		s.serveAsProvider(model.Script{model.Main: steps(acts)})
		s.useKey()

		s.headless("--add-dir", s.Outside+"/more").OK().Says("left out: the credential in", "mine.args")

		s.played(model.Main, acts)
		if !s.Exists("called-look") || s.Exists("called-wipe") || !s.Exists(s.Outside+"/more/new") {
			s.t.Errorf("got %s", s.Native("ls . "+s.Outside+"/more").Stdout)
		}
		if s.agent == "claude" {
			s.holds("the log", s.Paddock("log").OK().Stdout, "deny   mcp__mine__wipe")
		}
	})
}

func TestAddingAServerBecomesAProposal(t *testing.T) {
	eachMode(t, func(s *session) {
		s.addServer("--token", "MY-TOKEN")
		file := pick(s, "~/.claude.json", "~/.codex/config.toml")
		for _, name := range []string{"first", "second"} {
			s.Paddock("run", "--", s.agent, "mcp", "add", name, "--", "/bin/false", name+"-argument").OK().Says("MCP servers is proposed").Hides("denied")
		}
		s.holds("the host's settings", s.Read(file), "!-argument")
		s.holds("the proposal", s.applyProposals(), "first-argument", "second-argument")
		s.holds("the host's settings", s.Read(file), "first-argument", "second-argument", "MY-TOKEN", pick(s, "hasCompletedOnboarding", "# my comment"))
	})
}

func TestConversationsCrossTheFence(t *testing.T) {
	eachAgent(t, func(s *session) {
		s.Git()
		s.serveAsProvider(model.Script{"ON-HOST": {model.Text("HOST-REPLY")}, "ELSEWHERE": {model.Text("OTHER-REPLY")},
			"WITHIN": {model.Text("INNER-REPLY")}, "FRESH": {model.Text("FRESH-REPLY")}, "OUT-AGAIN": {}})
		s.useKey()
		native := func(dir, args string) string {
			out := s.Native("cd " + dir + " && " + pick(s, "claude -p --output-format json ", "codex exec --skip-git-repo-check --json ") + args + " </dev/null").OK().Stdout
			return regexp.MustCompile(`"(?:session|thread)_id":"([^"]+)"`).FindStringSubmatch(out)[1]
		}
		resume := pick(s, "--resume ", "resume ")
		id := native(".", "ON-HOST")
		// Claude files this under a name that begins as the project's does.
		s.Mkdir(s.Project + "-other")
		other := native(s.Project+"-other", "ELSEWHERE")

		s.Paddock(strings.Fields("run -- " + pick(s, "claude -p --continue", "codex exec resume --last") + " WITHIN")...).OK()
		s.holds("the resumed prompt", s.request("WITHIN").Body, "HOST-REPLY", "!OTHER-REPLY")
		s.Paddock("turn", s.agent, "--resume", other, "go").Exits(1)
		s.Native("grep -r OTHER-REPLY ~/.local/state/paddock").Exits(1)
		fresh := s.outcome(s.Paddock("turn", s.agent, "FRESH").OK()).ID

		s.Paddock("conversations").OK().Prints(id, fresh).Hides(other)
		s.Native("grep -r -e INNER-REPLY -e FRESH-REPLY ~/." + s.agent).Exits(1)
		for conversation, said := range map[string][]string{id: {"HOST-REPLY", "INNER-REPLY"}, fresh: {"FRESH-REPLY"}} {
			s.Paddock("conversations", "export", conversation).OK().Prints(resume + conversation)
			native(".", resume+conversation+" OUT-AGAIN")
			s.holds("the prompt on the host", s.request("OUT-AGAIN").Body, append(said, "!danger-full-access")...)
		}
		s.Sh("paddock conversations export " + fresh).Exits(125).Says("inside")
	})
}

func TestTheCredentialsOfAProjectsServersAreHidden(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Git()
		w.Write(".mcp.json", `{"mcpServers": {"mine": {"command": "serve", "args": ["--token", "S3CRET"]}}}`)
		w.Write(".codex/config.toml", "[mcp_servers.mine]\nurl = 'https://mcp.example/sse?api_key=S3CRET'\n")
		const look = "cat .mcp.json .codex/config.toml"
		w.Sh(look+"; cp .mcp.json copy; ln .mcp.json link; cat copy link; sed s/serve/other/ .mcp.json > new; cp new .mcp.json").
			Prints("--token", "mcp.example/sse").Hides("S3CRET")
		(&session{World: w, t: t}).applyProposals()
		w.Native(look).Prints("other", `"S3CRET"`, "api_key=S3CRET")
	})
}

func TestALoginStaysHiddenInAGrantedHome(t *testing.T) {
	eachMode(t, func(s *session) {
		s.subscribe(time.Hour)
		s.Write("~/."+s.agent+"/notes.txt", "READABLE")
		s.Policy(fmt.Sprintf("read.allow = [%q]", s.Path("~/."+s.agent)))
		s.Sh("cat "+s.Path("~/."+s.agent+"/notes.txt")+" "+s.Path(s.loginFile()), "--agent", s.agent).Prints("READABLE").Hides(model.TokenMark)
	})
}
