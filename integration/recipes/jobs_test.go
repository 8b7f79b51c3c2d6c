//go:build integration

package recipes_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/integration/internal/scripted"
)

const awkward = `-n it's "quoted" $HOME ${PATH} $(touch RAN) ` + "`touch RAN`" + ` * \n; touch RAN #`

// standIn is an agent that runs a script, for the cases that are about the recipe alone.
func standIn(w *rig.World, script string) {
	w.Write("~/tools/bin/claude", "#!/bin/sh\ncat >prompt.txt; printf '[%s]\\n' \"$@\" >args.txt\n{\n"+script+"\n} >&2\n"+
		`echo '{"type":"result","subtype":"success","session_id":"s","result":"finished","is_error":false}'`+"\n")
	w.Setenv("PATH", w.Path("~/tools/bin")+":"+w.Getenv("PATH"))
}

func TestARealAgentWorksUnderTheBasePolicy(t *testing.T) {
	eachRunner(t, func(t *testing.T, w *rig.World, run runner) {
		agent := "claude"
		if strings.HasSuffix(t.Name(), "gitlab") {
			agent = "codex"
		}
		w.Write("paddock.toml", "version = 1\nposture = 'allow'\nwrite.deny = ['frozen']\n")
		w.Write("try", "#!/bin/sh\ntouch frozen; echo tried\n")
		pullRequest(w, "echo new >feature")
		server := scripted.Agent(w, agent, model.Script{model.Main: {
			model.Write(w.Path("notes.md"), "notes\n"), model.Shell("./try"), model.Shell("git add -A && git commit -m notes"),
		}})
		prompt := "first line\n" + awkward + "\nlast line"

		job := run(w, inputs{"agent": agent, "prompt": prompt, "timeout": "5m"})

		job.OK()
		w.Native("git show --stat HEAD").OK().Prints("notes.md").Hides("frozen", "RAN")
		holds(t, w.Read(job.results+"/turn.json"), model.Done)
		holds(t, w.Read(job.results+"/report.json"), `"fence": "applied"`, `write.deny \"frozen\"`)
		quoted, err := json.Marshal(prompt)
		rig.Must(t, err)
		requests := server.Requests()
		holds(t, requests[len(requests)-1].Body, strings.Trim(string(quoted), `"`))
	})
}

func TestInputsStayText(t *testing.T) {
	eachRunner(t, func(t *testing.T, w *rig.World, run runner) {
		const branch = `it's-"$(touch${IFS}RAN)"`
		pullRequest(w, "git update-ref "+rig.Quote("refs/remotes/origin/"+branch)+" HEAD")
		standIn(w, `touch package.json .claude/"it's \$a"`)
		w.Mkdir(".claude")
		prompt := awkward + "\n\n" + awkward + "\n"

		run(w, inputs{"prompt": prompt, "base": branch, "agent-args": "--model\r\n\n" + awkward + "\n", "unprotect": "package.json\r\n.claude/it's $a\n"}).OK()

		if got := w.Read("prompt.txt"); got != prompt {
			t.Errorf("the prompt became %q", got)
		}
		holds(t, w.Read("args.txt"), "[--model]\n["+awkward+"]\n")
		w.Native(`ls package.json .claude/"it's \$a" && rm prompt.txt package.json .claude/*`).OK()
		for _, name := range []string{"agent", "base", "role", "posture", "timeout"} {
			run(w, inputs{"prompt": "go", name: awkward + "\n--unprotect=."}).Exits(125)
		}
		run(w, nil).Exits(125)
		if w.Exists("RAN") || w.Exists("prompt.txt") {
			t.Error("an input ran, or a refused job did")
		}
	})
}

func TestTheChangeCannotChooseThePolicy(t *testing.T) {
	const strict = "version = 1\nwrite.deny = ['frozen']\n"
	for name, c := range map[string]struct {
		base           string
		frozen, escape bool
	}{
		"a file":            {base: "cp strict.toml paddock.toml"},
		"a link":            {base: "ln -s strict.toml paddock.toml"},
		"none":              {base: "true", frozen: true},
		"the same as loose": {base: "echo \"$LOOSE\n# base\" >paddock.toml", frozen: true, escape: true},
	} {
		t.Run(name, func(t *testing.T) {
			eachRunner(t, func(t *testing.T, w *rig.World, run runner) {
				w.Setenv("LOOSE", "version = 1\nwrite.allow = ['.', '"+w.Outside+"']")
				w.Write("strict.toml", strict)
				w.Native(c.base).OK()
				pullRequest(w, `echo "$LOOSE" >paddock.toml`)
				w.Native("git tag main && git tag origin/main").OK()
				standIn(w, "touch ran frozen "+w.Outside+"/escape")

				job := run(w, inputs{"prompt": "go"})

				job.Exits(123)
				holds(t, w.Read(job.results+"/gate.json"), ".toml")
				if !w.Exists("ran") || w.Exists("frozen") != c.frozen || w.Exists(w.Outside+"/escape") != c.escape {
					t.Errorf("want frozen written: %v, outside written: %v; %v", c.frozen, c.escape, job)
				}
			})
		})
	}
}

func TestWhatRunsNothing(t *testing.T) {
	for name, c := range map[string]struct{ base, change, says string }{
		"a link to the host":     {"echo 'version = 1' >~/p.toml; ln -s ~/p.toml paddock.toml", "", "neither a file"},
		"a link out of the tree": {"echo 'version = 1' >~/p.toml; ln -s ../p.toml paddock.toml", "", "neither a file"},
		"a link to the change":   {"ln -s p.toml paddock.toml", "echo 'version = 1' >p.toml", "neither a file"},
		"a folder":               {"mkdir paddock.toml; touch paddock.toml/a", "", "neither a file"},
		"a broken policy":        {"echo 'version = 1\nwrit.deny = []' >paddock.toml", "echo 'version = 1' >paddock.toml", "writ"},
		"a grant made a link":    {"echo 'version = 1\nwrite.allow = [\".\", \"out\"]' >paddock.toml", "ln -s ../../outside out", "out"},
		"no shared history":      {"", "git checkout -q --orphan other", "shares no commit"},
		"no base":                {"", "git tag origin/main; git update-ref -d refs/remotes/origin/main", "no branch"},
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.New(t)
			w.Native(c.base).OK()
			pullRequest(w, c.change)
			standIn(w, "true")
			job := onGitHub(w, inputs{"prompt": "go"})
			job.Exits(125)
			holds(t, job.summary, "paddock refused", "### Refusal", c.says)
			if w.Exists("prompt.txt") {
				t.Error("the agent ran")
			}
		})
	}
}

func TestALostProtectionRefusesTheJob(t *testing.T) {
	w := rig.New(t, rig.Without(rig.Listener))
	pullRequest(w, "")
	standIn(w, "true")
	installed(w)
	w.Write("~/old/paddock", "#!/bin/sh\nexec "+strings.Join(w.Argv(), " ")+" \"$@\"\n")
	w.Setenv("PATH", w.Path("~/old")+":"+w.Getenv("PATH"))

	holds(t, onGitHub(w, inputs{"prompt": "go"}).summary, "paddock refused", "protected config")
	if w.Exists("prompt.txt") {
		t.Fatal("the agent ran")
	}
	w.Native("paddock turn claude go && cat prompt.txt").OK().Prints("go")
}

func TestAnAgentCannotMoveTheBaseOrForgeTheResults(t *testing.T) {
	w := rig.New(t)
	pullRequest(w, "echo {} >package.json")
	standIn(w, "git update-ref refs/remotes/origin/main HEAD; ln -s "+w.Outside+" paddock-results")

	job := onGitLab(w, inputs{"prompt": "go"})

	job.Exits(123)
	w.Native("git diff --quiet origin/main HEAD && test ! -L paddock-results && ls -A " + w.Outside).OK().Hides("json")
	holds(t, w.Read(job.results+"/gate.json"), "package.json")
}

func TestTheSandboxsTextStaysTextOnGitHub(t *testing.T) {
	const markup = "</pre><img src=x>\n\n# MARK [link](x) ```\n::error::MARK\x1b[2J\u202e"
	w := rig.New(t)
	pullRequest(w, "mkdir .claude; touch '.claude/<img MARK>'")
	result, err := json.Marshal(model.Args{"type": "result", "subtype": "success", "session_id": "s", "result": markup + strings.Repeat("&", 2<<20)})
	rig.Must(t, err)
	w.Write("result.json", string(result)+"\n")
	standIn(w, "true")
	w.Write("~/tools/bin/claude", "#!/bin/sh\ntouch '.claude/<b>MARK'\nprintf '\\n::error::MARK' >&2\ncat result.json\n")

	job := onGitHub(w, inputs{"prompt": "go"})

	job.Exits(123)
	holds(t, job.summary, "a protected path changed", "&lt;img MARK&gt;", "&lt;b&gt;MARK", "&lt;/pre&gt;&lt;img src=x&gt;", "(cut;", "!<img", "!\x1b", "!\u202e")
	holds(t, regexp.MustCompile(`(?s)\n\n<pre>\n[^<]*\n</pre>\n`).ReplaceAllString(job.summary, ""), "!MARK", "!<")
	if len(job.summary) > 1<<20 {
		t.Errorf("the summary has %d bytes", len(job.summary))
	}
	first, log, _ := strings.Cut(job.Stdout, "\n")
	token, stopped := strings.CutPrefix(first, "::stop-commands::")
	if !stopped || len(token) != 32 || !strings.HasSuffix(log, "\n::"+token+"::\n") || !strings.Contains(log, "\n::error::MARK") || job.Stderr != "" {
		t.Errorf("the sandbox's output is not between stop-commands: %.500s\n%s", job.Stdout, job.Stderr)
	}
}
