package projectors

import (
	"os"
	"os/exec"
	"regexp"
	"testing"
	"unicode/utf8"
)

func TestHookCommandKeepsTextAsText(t *testing.T) {
	for _, word := range []string{"a b", "it's", "$(x)`y`", "~", "", "a\nb;", "caf\xe9'\xff7\ufffd"} {
		out, err := exec.Command("/bin/sh", "-c", `show() { printf %s "$2"; }; `+HookCommand("show", word)).Output()
		if err != nil || string(out) != word || !utf8.ValidString(HookCommand("show", word)) {
			t.Errorf("%q became %q, %v", word, out, err)
		}
	}
}

func TestTestedVersionsAreThePinnedOnes(t *testing.T) {
	var pinned string
	for _, manifest := range []string{"package.json", "others/package.json"} {
		content, err := os.ReadFile("../integration/agents/" + manifest)
		if pinned += string(content); err != nil {
			t.Fatal(err)
		}
	}
	for _, agent := range All() {
		if !regexp.MustCompile(agent.Name + `[a-z-]*": "` + regexp.QuoteMeta(agent.Tested) + `"`).MatchString(pinned) {
			t.Errorf("the tests do not run %s %s", agent.Name, agent.Tested)
		}
	}
}

func TestEveryAgentIsWhole(t *testing.T) {
	for _, agent := range All() {
		if agent.Folder == "" || len(agent.Files.Config) == 0 {
			t.Errorf("%s has no folder or no protected config", agent.Name)
		}
		if projected := agent.Hook != nil; projected != (agent.Turn != nil) || projected != (agent.Export != nil) {
			t.Errorf("%s has only part of a projection", agent.Name)
		}
	}
}
