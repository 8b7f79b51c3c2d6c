package agent

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// saves asks, as the broker would, whether a program may give a file this content. A relative name is in the agent's folder.
func (h host) saves(setup *Setup, program, name, content string) (answer wire.Answer, handled bool) {
	path, old := name, h.read(name)
	if name[0] != '/' {
		path, old = h.Layout.Agent.Inside+"/"+name, h.read(h.inside(name))
	}
	return setup.Judge(program, &wire.Changes{List: []wire.ContentChange{{
		Path: path, Old: wire.Content{Mode: unix.S_IFREG, Data: []byte(old)}, New: wire.Content{Mode: unix.S_IFREG, Data: []byte(content)},
	}}})
}

func TestOnlyChoicesLandInTheSettings(t *testing.T) {
	h := newHost(t, "claude")
	h.write(".claude/settings.json", `{"model": "host", "env": {"A": "b"}}`)
	setup := h.prepare()
	for content, want := range map[string]bool{
		`{"model": "chosen", "env": {"A": "b"}}`: true, `{"model": "chosen"}`: false, `{"model": "host", "env": {"A": "b"}} x`: false,
		`{"model": "other", "env": {"A": "b"}, "disableAllHooks": true}`: false, `{"model": "host", "env": {"A": "b"}, "hooks": {"Stop": []}}`: false,
	} {
		if answer, handled := h.saves(setup, "claude", "settings.json", content); answer.Permitted != want || !handled {
			t.Errorf("%s: got %+v", content, answer)
		}
	}
	h.holds(h.visible(h.prepare()), `"model": "chosen"`)
	h.holds(h.in("other").visible(h.in("other").prepare()), "!chosen\"")
	h.write(".claude/settings.json", `{"model": "chosen-again-on-the-host"}`)
	h.holds(h.visible(h.prepare()), "chosen-again-on-the-host")
}

func TestOnlyAnInteractiveAgentKeepsAnApproval(t *testing.T) {
	const line = `prefix_rule(pattern=["APPROVED"], decision="allow")` + "\n"
	for _, c := range []struct {
		argv    []string
		program string
		kept    bool
	}{{[]string{"claude"}, "claude", true}, {[]string{"claude"}, "sh", false}, {[]string{"claude", "-p"}, "claude", false},
		{[]string{"codex"}, "codex", true}, {[]string{"codex"}, "sh", false}, {[]string{"codex", "exec"}, "codex", false}} {
		h := newHost(t, c.argv...)
		setup := h.prepare()
		// Nothing lands in the project, where the host's Claude would read it.
		if answer, _ := h.saves(setup, c.program, h.Project+"/.claude/settings.local.json", `{"permissions": {"allow": ["APPROVED"]}}`); answer.Permitted {
			t.Errorf("%+v: the project's settings were written", c)
		}
		h.saves(setup, c.program, "rules/default.rules", line)
		if answer, _ := h.saves(setup, c.program, "rules/default.rules", line+"load('x')\n"); answer.Permitted {
			t.Errorf("%+v: a program was added to the rules", c)
		}
		h.holds(h.visible(h.prepare()), map[bool]string{true: "APPROVED", false: "!APPROVED"}[c.kept])
	}
}

func TestStoredChoicesOpen(t *testing.T) {
	h := newHost(t, "codex")
	stored, err := os.ReadFile("testdata/choices-v1.json")
	h.must(err)
	h.write(h.choicesFile(), string(stored))
	h.holds(h.visible(h.prepare()), "model = 'chosen'", "shown = 2", `pattern=["make"]`)
	for content, want := range map[string]string{`{"version": 2}`: "newer paddock", `{"version": 1, "choices": [{}]}`: "damaged"} {
		h.write(h.choicesFile(), content)
		_, err := h.discover().Prepare(Request{})
		h.holds(err.Error(), want)
	}
}

func TestMemoryFollowsTheHostAndIsProposedBack(t *testing.T) {
	h := newHost(t, "codex")
	const note = "memories/MEMORY.md"
	h.write(".codex/"+note, "first\n")
	setup := h.prepare()
	h.write(h.inside(note), h.read(h.inside(note))+"learnt\n")
	if lines := setup.Collect(); len(lines) != 1 || h.read(".codex/"+note) != "first\n" {
		t.Fatalf("got %q", lines)
	}
	h.holds(h.read("proposed"), "first\nlearnt")
	if lines := h.prepare().Collect(); len(lines) != 0 || h.read(h.inside(note)) != "first\nlearnt\n" {
		t.Errorf("the next run got %q, and said %q", h.read(h.inside(note)), lines)
	}
	h.must(os.Remove(h.path(".codex/" + note)))
	if h.prepare(); exists(h.inside(note)) {
		t.Error("a note that the person removed stayed")
	}
}
