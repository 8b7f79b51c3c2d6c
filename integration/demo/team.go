//go:build integration

package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
)

const teamPolicy = `posture = "allow"

[roles.lead]
agent       = "claude"
write.allow = []
delegate    = ["dev", "reviewer"]

[roles.dev]
agent = "codex"

[roles.reviewer]
agent       = "claude"
write.allow = ["reviews"]
`

// playTeam has a lead who can write nothing get work done and reviewed, and then takes one task back.
func (s stage) playTeam() error {
	server := model.Start(model.Script{
		"get it done":    {model.Shell("paddock delegate dev 'greet the world'"), model.Shell("paddock delegate reviewer 'check the work'")},
		"greet the":      {model.Shell("./greet.sh world"), model.Text("It greets the world now.")},
		"check the work": {model.Shell("./greet.sh reviewer"), model.Shell("cp greeting reviews/seen"), model.Text("It reads well.")},
	})
	defer server.Close()
	s.env = slices.Concat(s.env, server.Env("claude"), server.Env("codex"))
	if err := s.furnish(server, map[string]string{
		"project/paddock.toml": teamPolicy, "project/greeting": "hello\n", "project/reviews/README.md": "# Reviews\n",
		"project/greet.sh": "#!/bin/sh\necho \"hello, $1\" > greeting\n",
	}); err != nil {
		return err
	}
	out, err := s.show(`paddock trust && paddock turn claude --role lead "get it done"`)
	lead, review := server.Results("get it done"), server.Results("check the work")
	task := regexp.MustCompile(`(task-\w+) +dev`).FindStringSubmatch(out)
	if err != nil || len(lead) != 2 || len(review) != 2 || task == nil {
		return errors.Join(err, errors.New("not every step was played"))
	}
	fmt.Printf("The lead heard from Codex:  %s\nand from Claude:            %s\nThe reviewer's script got:  %s\n\n",
		gist(lead[0].Output, s.project), gist(lead[1].Output, s.project), gist(review[0].Output, s.project))
	out, err = s.show("paddock undo --run " + task[1] + " && cat greeting reviews/seen")
	if err != nil || !strings.HasSuffix(out, "hello\nhello, world\n") {
		return errors.Join(err, errors.New("undo did not take back the developer's task alone"))
	}
	return nil
}
