//go:build integration

package agents_test

import (
	"encoding/json"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// command types a slash command, and sends it.
func (term terminal) command(text string) {
	term.t.Helper()
	term.prompt(text)
	term.tmux("send-keys", "Enter").OK()
}

func TestChoicesLastForTheProject(t *testing.T) {
	eachAgent(t, func(s *session) {
		call := pick(s, model.Shell("./build now"), s.serverTool("look").step)
		s.Write("build", "#!/bin/sh\ntouch called-look\n")
		s.Git()
		s.addServer()
		s.serveAsProvider(model.Script{"FIRST": {call}, "LATER": {call}})
		s.useKey()
		settings := "cat ~/.claude/settings.json ~/.codex/config.toml; git status --porcelain --ignored"
		before := s.Native(settings).Stdout

		term := s.openTerminal("run", "--", s.agent)
		defer term.close()
		term.command("FIRST")
		term.await(pick(s, "ask again", "Always allow"))
		term.tmux("send-keys", pick(s, "2", "3")).OK()
		term.await(model.Done, "Enter")
		if s.agent == "claude" {
			term.command("/theme")
			term.await("Light mode")
			term.tmux("send-keys", "Down", "Enter").OK()
			term.await("Theme set to")
			term.command("/model haiku")
			term.await("Set model to", "Enter")
		} else {
			term.command("/model")
			term.await("Select Model")
			term.tmux("send-keys", "Down", "Enter").OK()
			term.await("Model changed to", "Enter")
		}
		term.await("ended with 0", "C-d")
		s.holds("the end of the run", term.tmux("capture-pane", "-p", "-S", "-").OK().Stdout, "!paddock: denied", "!proposed")
		s.Native("rm called-look").OK()

		s.Paddock("run", "--", s.agent, pick(s, "-p", "exec"), "LATER").OK()

		if s.Native("rm called-look").Code != 0 {
			s.t.Errorf("the approval was not kept: %+v", s.model.Results("LATER"))
		}
		if first, later := s.modelOf("FIRST"), s.modelOf("LATER"); first == later {
			s.t.Errorf("the model is still %s", first)
		}
		if s.agent == "claude" {
			s.Sh(`cd "$CLAUDE_CONFIG_DIR" && grep -h '"theme"' settings.json .claude.json`, "--agent", "claude").Prints("light")
		}
		if after := s.Native(settings).Stdout; after != before {
			s.t.Errorf("the host's settings or the project became %s", after)
		}
	})
}

func (s *session) modelOf(marker string) string {
	var request struct{ Model string }
	rig.Must(s.t, json.Unmarshal([]byte(s.request(marker).Body), &request))
	return request.Model
}
