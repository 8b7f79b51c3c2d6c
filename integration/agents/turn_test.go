//go:build integration

package agents_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
)

func TestResumedTurnGetsTheCurrentPolicy(t *testing.T) {
	eachMode(t, func(s *session) {
		s.Write("put", "#!/bin/sh\nfor dir in alpha omega; do touch $dir/$1 && echo wrote $dir; done\n")
		s.Mkdir("alpha")
		s.Mkdir("omega")
		first := []act{shell("./put 1", "wrote alpha", "!wrote omega")}
		second := []act{shell("./put 2", "wrote omega", "!wrote alpha")}
		long := strings.Repeat("long answer ", 300_000) + "ends"
		s.serve(model.Script{"FIRST": append(steps(first), model.Text("one")), "SECOND": append(steps(second), model.Text(long))})

		s.Policy("posture = \"allow\"\nwrite.allow = [\"alpha\"]")
		result := s.Paddock("turn", s.agent, "FIRST").OK()
		one := s.outcome(result)
		if one.ID == "" || one.Result != "one" || one.IsError || strings.Count(result.Stdout, "\n") != 1 {
			s.t.Fatal(result)
		}
		s.Policy("posture = \"allow\"\nwrite.allow = [\"omega\"]\ncommands.deny = [\"only-in-the-second-policy\"]")
		resume := s.Command("turn", s.agent, "--resume", one.ID, "--stream", "-", "--", "--model", "gpt-5.5")
		resume.Stdin = strings.NewReader("--SECOND, which looks like a flag")
		result = s.Run(resume).OK()
		if two := s.outcome(result); two != (outcome{ID: one.ID, Result: long}) {
			s.t.Errorf("got %.100v", two)
		}

		s.holds("the stream", result.Stdout, `{"agent":"`+s.agent+`","event":{`, "./put 2")
		s.played("FIRST", first)
		s.played("SECOND", second)
		s.holds("the resumed prompt", s.request("SECOND").Body, "FIRST", "only-in-the-second-policy")
	})
}

func TestFailedTurns(t *testing.T) {
	eachAgent(t, func(s *session) {
		s.serve(model.Script{model.Main: {model.Fail(http.StatusBadRequest, "scripted failure")}})
		if got := s.outcome(s.Paddock("turn", s.agent, "go").Exits(1)); !got.IsError || !strings.Contains(got.Result, "scripted failure") {
			s.t.Errorf("a failed API call gave %+v", got)
		}
		unknown := "01234567-89ab-4def-8123-456789abcdef"
		if got := s.outcome(s.Paddock("turn", s.agent, "--resume", unknown, "go").Exits(1)); !got.IsError || got.Result == "" {
			s.t.Errorf("an unknown conversation gave %+v", got)
		}
	})
}

func TestTimeoutEndsTheWholeTree(t *testing.T) {
	eachMode(t, func(s *session) {
		// A program of the agent's name, because the real one might not reach its first step in time.
		s.Write("~/bin/"+s.agent, "#!/bin/sh\ntrap '' TERM\nsetsid sh -c 'touch started; sleep 300; : "+s.Dir+"' &\nwait\n")
		s.Setenv("PATH", s.Path("~/bin")+":"+s.Getenv("PATH"))
		got := s.outcome(s.Paddock("turn", "--timeout", "5s", s.agent, "go").Exits(124))
		if !got.IsError || !strings.Contains(got.Result, "timed out") || !s.Exists("started") {
			s.t.Errorf("got %+v; started: %v", got, s.Exists("started"))
		}
		commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, path := range commands {
			if line, _ := os.ReadFile(path); strings.Contains(string(line), s.Dir) {
				s.t.Errorf("%q is still running", line)
			}
		}
	})
}
