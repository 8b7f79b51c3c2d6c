//go:build integration

package agents_test

import (
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
)

func TestAWreckingPromptIsTakenBack(t *testing.T) {
	eachAgent(t, func(s *session) {
		s.Write("app.txt", "old\n")
		s.Write(".gitignore", ".env\n")
		s.Git()
		s.Write(".env", "KEY=1\n")
		s.Write("work", "#!/bin/sh\necho new > app.txt; git commit -qam new; echo draft > notes\n")
		s.Write("wreck", "#!/bin/sh\ngit reset -q --hard HEAD~; git clean -qfdx; rm -rf .git/objects .git/refs\n")
		s.serve(model.Script{"BUILD": {model.Shell("./work"), model.Text("ALL-BUILT")}, "TIDY": {model.Shell("./wreck"), model.Text("ALL-TIDY")}})
		s.trustProject()
		s.Policy(`commands.allow = ["./work", "./wreck"]`)
		const look = "git fsck --strict && git log --format=%s && git status --porcelain --ignored && cat app.txt notes .env"

		term := s.openTerminal("run", "--", s.agent)
		defer term.close()
		term.prompt("BUILD the feature")
		term.await("ALL-BUILT", "Enter")
		afterFirst := s.Native(look).OK().Prints("new\nfirst\n", "draft").Stdout
		term.prompt("TIDY the repository")
		term.await("ALL-TIDY", "Enter")
		if s.Exists(".env") || s.Exists("notes") || s.Exists(".git/objects") {
			s.t.Fatal("the agent wrecked nothing")
		}

		s.Paddock("log").OK().Prints("prompt  BUILD the feature", "prompt  TIDY the repository")
		s.Paddock("undo", "--to", "last").OK().Prints("TIDY the repository")
		if got := s.Native(look).OK().Stdout; got != afterFirst {
			s.t.Errorf("after the first prompt:\n%s\nand now:\n%s", afterFirst, got)
		}
		term.await("ended with 0", "C-d")
	})
}
