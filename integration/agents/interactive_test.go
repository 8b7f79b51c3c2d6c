//go:build integration

package agents_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// terminal is a tmux server of the test's own, with one pane.
type terminal struct{ *session }

// openTerminal runs paddock with these arguments.
func (s *session) openTerminal(args ...string) terminal { return s.openProgram(s.Argv(args...)...) }

func (s *session) openProgram(argv ...string) terminal {
	rig.Need(s.t, "tmux")
	term := terminal{s}
	var command []string
	for _, word := range argv {
		command = append(command, rig.Quote(word))
	}
	term.tmux("new-session", "-d", "-x", "160", "-y", "50", strings.Join(command, " ")+"; echo ended with $?; sleep 600").OK()
	return term
}

func (term terminal) tmux(args ...string) rig.Result {
	return term.Run(term.Program("tmux", append([]string{"-S", filepath.Join(term.Dir, "tmux")}, args...)...))
}

func (term terminal) close() { term.tmux("kill-server") }

// await waits for text on the screen, pressing the keys meanwhile: an agent that is still starting drops them.
func (term terminal) await(text string, keys ...string) {
	term.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(300 * time.Millisecond) {
		screen := term.tmux("capture-pane", "-p").OK().Stdout
		if strings.Contains(screen, text) {
			return
		}
		if time.Now().After(deadline) || strings.Contains(screen, "ended with") {
			term.t.Fatalf("the screen never showed %q:\n%s", text, screen)
		}
		if keys != nil {
			term.tmux(append([]string{"send-keys"}, keys...)...).OK()
		}
	}
}

// awaitReady waits for the line below the prompt, which a dialog would hide.
func (term terminal) awaitReady() {
	term.t.Helper()
	term.await(pick(term.session, "(shift+tab to cycle)", " default · "))
}

// prompt types the text once the agent is ready.
func (term terminal) prompt(text string) {
	term.t.Helper()
	term.awaitReady()
	term.tmux("send-keys", "-l", text).OK()
	term.await(text)
}

func TestInteractiveWithNoPolicy(t *testing.T) {
	eachMode(t, func(s *session) {
		acts := []act{s.write("new.txt"), s.write("lefthook.yml", "protected")}
		s.serve(model.Script{"GET-TO-WORK": steps(acts)})
		s.Git()
		s.trustProject()

		term := s.openTerminal("run", "--", s.agent)
		defer term.close()
		term.prompt("GET-TO-WORK")
		term.await(model.Done, "Enter")
		s.played("GET-TO-WORK", acts)
		s.holds("the prompt", s.request("GET-TO-WORK").Body, "paddock propose")
		term.await("ended with 0", "C-d")
		s.holds("the changes", s.Native("git status --porcelain").OK().Stdout, "new.txt", "!lefthook.yml")
	})
}

func TestInteractiveResumeAndAsk(t *testing.T) {
	eachAgent(t, func(s *session) {
		s.serve(model.Script{"EARLIER": {model.Text("EARLIER-ANSWER")}, "GO-ON": {model.Shell("touch asked")}})
		s.Write(".codex/config.toml", "")
		s.Git()
		// Codex has never seen this project, and has to start all the same.
		if s.agent == "claude" {
			s.trustProject()
		}
		id := s.outcome(s.Paddock("turn", s.agent, "EARLIER").OK()).ID
		s.Policy(`commands.ask = ["touch"]`)

		term := s.openTerminal("run", "--", s.agent, pick(s, "--resume", "resume"), id)
		defer term.close()
		term.await("EARLIER-ANSWER", pick(s, nil, []string{"Enter"})...)
		term.prompt("GO-ON")
		term.tmux("send-keys", "Enter").OK()
		term.await("1. Yes")
		if s.Exists("asked") {
			s.t.Error("the command ran before the answer")
		}
		term.await(model.Done, "Enter")
		if !s.Exists("asked") {
			s.t.Errorf("the command did not run: %+v", s.model.Results("GO-ON"))
		}
	})
}
