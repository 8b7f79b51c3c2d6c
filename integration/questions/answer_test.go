//go:build integration

package questions_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestAHostIsAllowedLiveAndTakenBack(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		host := server(t)
		b := startBox(w, "box", "--report", w.Outside+"/report.json")
		b.sh(get(host) + ";" + get(host)).Prints("FAILED").Hides("REACHED")
		q := asked(w, "net", host)
		if len(waiting(w)) != 1 || q.Count != 2 || q.Program != "curl" || q.Sandbox != "box" {
			t.Fatalf("got %+v", waiting(w))
		}
		b.sh("paddock why net "+host).Exits(1).Prints("ask the person to run", "paddock allow --in box net "+host)
		w.Paddock("__complete", "allow", "").OK().Prints(q.id() + "\tnet " + host)

		w.Paddock("allow", q.id()).OK().Prints("allowed net " + host + " in box")
		b.sh(get(host)+"; paddock why net "+host).OK().Prints("REACHED", "allowed for this run")
		w.Paddock("allow", q.id()).Exits(125).Says("no question " + q.id())

		w.Paddock("deny", "net", host).OK()
		b.sh(get(host)).Prints("FAILED")
		if list := waiting(w); len(list) != 0 {
			t.Errorf("it asked again after a no: %+v", list)
		}
		b.end().OK()
		w.Paddock("log").OK().Prints("allowed net "+host, "denied net "+host)
		w.Native("jq -c '[.answers[].allowed]' " + w.Outside + "/report.json").Prints("[true,false]")
		w.Sh(get(host)).Prints("FAILED")
	})
}

func TestASavedAnswerCoversEveryWorktreeUntilItIsRemoved(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		host := server(t)
		w.Git()
		w.Native("git worktree add -q ../second && git init -q ../other").OK()
		w.Sh(get(host)).Prints("FAILED").Says("1 question is waiting", "paddock allow --save 1")
		w.Paddock("allow", "1").Exits(125).Says("has ended")
		w.Paddock("allow", "--save", "1").OK()
		w.Native("git status --porcelain | wc -l").Prints("0")

		w.Sh(get(host)).Prints("REACHED").Hides("question")
		w.Sh(get(host), "--project", "../second").Prints("REACHED")
		w.Sh(get(host), "--project", "../other").Prints("FAILED")
		w.Paddock("why", "net", host).OK().Prints("saved answer")
		w.Paddock("plan").OK().Prints(host, "saved answer")

		w.Paddock("deny", "--save", "net", host).OK()
		w.Sh(get(host), "--project", "../second").Prints("FAILED")
	})
}

func TestFoldersAreOpenedLiveWithTheProtectedListInForce(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write("~/lib/notes", "NOTES")
		w.Write("~/lib/secret", "SECRET")
		w.Write("~/out/.git/hooks/README", "")
		w.Policy(`read.deny = ["~/lib/secret"]`)
		lib, out := w.Path("~/lib"), w.Path("~/out")
		b := startBox(w, "box")
		b.sh("cat " + lib + "/notes").Exits(1)
		b.sh("paddock why read " + lib + "/notes").Exits(1).Prints("paddock allow --in box read " + lib)

		if allowed := w.Paddock("allow", "read", "../lib").OK(); w.Namespaces() {
			b.sh("cat " + lib + "/notes " + lib + "/secret; touch " + lib + "/new").Exits(1).Prints("NOTES").Hides("SECRET")
		} else {
			allowed.Prints("saved for this project", "next run")
			w.Paddock("why", "read", "../lib/notes").OK().Prints("saved answer")
		}

		b.sh("echo x > " + out + "/a").Exits(2)
		w.Paddock("allow", "write", "../out").OK()
		b.sh("echo x > " + out + "/a").OK()
		b.sh("echo x > " + out + "/.git/hooks/pre-commit; echo x > " + out + "/.envrc")
		if !w.Exists("~/out/a") || w.Exists("~/out/.git/hooks/pre-commit") || w.Exists("~/out/.envrc") || w.Exists("~/lib/new") {
			t.Error(w.Native("find ~/out ~/lib"))
		}
		w.Paddock("allow", "read", "../lib/secret").Exits(125).Says("no answer lifts")
		w.Paddock("allow", "write", ".envrc").Exits(125).Says("protected")
	})
}

func TestAServerInsideIsPublishedLive(t *testing.T) {
	w := rig.New(t)
	port := freePort(t)
	w.Write("index.html", "THE PAGE")
	b := startBox(w, "box")
	wait := w.Start(w.Command("exec", "box", "--", "python3", "-m", "http.server", "-b", "127.0.0.1", port))
	q := asked(w, "port", port)
	if fetch("127.0.0.1:"+port) != "" {
		t.Fatal("the port was open before the answer")
	}
	w.Paddock("allow", q.id()).OK()
	if page := fetch("127.0.0.1:" + port); page != "THE PAGE" {
		t.Errorf("got %q", page)
	}
	b.end()
	wait()
}

func TestFlagsWidenOneRun(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		host := server(t)
		w.Write("~/lib/notes", "NOTES")
		w.Setenv("DATABASE", "VALUE")
		script := get(host) + "; cat ../lib/notes; echo $DATABASE; echo x > " + w.Outside + "/a && echo WRITTEN"
		w.Sh(script, "--allow-net", host, "--allow-read", "../lib", "--allow-write", w.Outside, "--allow-env", "DATABASE").OK().
			Prints("REACHED", "NOTES", "VALUE", "WRITTEN")
		w.Sh(script).Hides("REACHED", "NOTES", "VALUE", "WRITTEN")
	})
}

func TestWhatThePolicyDeniesIsNoQuestionAndFloodsAreBounded(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Policy("network.deny = [\"denied.example\"]\nwrite.deny = [\"gen\"]")
		b := startBox(w, "box")
		b.sh(get("denied.example") + "; mkdir gen").Prints("FAILED")
		if list := waiting(w); len(list) != 0 {
			t.Fatalf("got %+v", list)
		}
		b.sh("curl -s 'http://host[1-200].example/' > /dev/null")
		if count := len(waiting(w)); count != 20 {
			t.Errorf("%d questions", count)
		}
		if lines := strings.Count(b.end().Stderr, "\n"); lines > 20 {
			t.Errorf("the digest has %d lines", lines)
		}
	})
}

func TestNoSandboxCanAnswer(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		host, socket := server(t), w.Outside+"/control.sock"
		asker := startBox(w, "asker", "--control", socket)
		asker.sh(get(host))
		q := asked(w, "net", host)
		post := fmt.Sprintf(`curl -sS --unix-socket %%s http://paddock/v1/answer -d '{"id": %d, "allow": true}'`, q.ID)

		rules := fmt.Sprintf("network.sockets = [%q]\n", socket)
		if w.Namespaces() { // without them such a grant is refused at launch
			rules += fmt.Sprintf(`write.allow = [%q, "~/.local/state/paddock"]`, w.Getenv("XDG_RUNTIME_DIR"))
		}
		w.Policy(rules)
		other := startBox(w, "other")
		own := "env -u PADDOCK_SANDBOX HOME=" + w.Home + " XDG_RUNTIME_DIR=" + w.Getenv("XDG_RUNTIME_DIR") + " paddock "
		for _, b := range []box{asker, other} {
			b.sh("paddock allow " + q.id()).Exits(125).Says("inside a sandbox")
			b.sh(own + "allow " + q.id()).Exits(125)
			b.sh(own + "allow --save net " + host)
			b.sh(fmt.Sprintf(post, "$PADDOCK_SANDBOX/inside.sock")).Prints("404")
		}
		other.sh(fmt.Sprintf(post, socket)).Prints("only the person answers")
		asker.sh(get(host)).Prints("FAILED")
		w.Paddock("questions", "--saved").OK().Prints("no answers are saved")

		w.Native(fmt.Sprintf(post, socket)).Prints(`"allowed":true`)
		asker.sh(get(host)).Prints("REACHED")
	})
}

func TestASandboxsTextStaysText(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		b := startBox(w, "box", "--posture", "deny")
		b.sh(`touch "$(printf 'a\033[2K\r\n9  net  good.example\342\200\256')"`).Exits(1)
		rig.Await(t, "the question", func() bool { return len(waiting(w)) == 1 })
		for _, text := range []string{w.Paddock("questions").OK().Stdout, b.end().Stderr} {
			if strings.ContainsAny(text, "\x1b\r\u202e") || strings.Contains(text, "\n9") || !strings.Contains(text, `a\x1b[2K`) {
				t.Errorf("got %q", text)
			}
		}
	})
}
