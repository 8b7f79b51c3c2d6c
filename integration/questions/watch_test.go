//go:build integration

package questions_test

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestAWatchedRefusalWaitsForTheAnswer(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		first, second, third := server(t), server(t), server(t)
		next, stop := watch(w)
		// The watch has not found this sandbox yet when it is first refused.
		wait := w.Start(w.ShCommand(get(first)+"; touch made", "--name", "quick"))
		w.Paddock("allow", next("question").Question.id()).OK()
		wait().OK().Prints("REACHED").Hides("denied")
		if e := next("change"); e.Sandbox != "quick" || e.Change.Verb != "created" || e.Change.Path != w.Path("made") {
			t.Errorf("got %+v", e)
		}
		next("end")

		wait = w.Start(w.ShCommand(get(second) + ";" + get(third)))
		w.Paddock("deny", next("question").Question.id()).OK()
		next("question")
		stop()
		wait().Prints("FAILED\nFAILED")
	})
}

func TestAnUnwatchedQuestionGoesToTheDesktop(t *testing.T) {
	w := rig.New(t)
	bus := "unix:path=" + w.Getenv("XDG_RUNTIME_DIR") + "/bus"
	start := func(program string, args ...string) *bufio.Reader {
		cmd := w.Program(rig.Need(t, program), args...)
		stdout, err := cmd.StdoutPipe()
		rig.Must(t, err)
		wait := w.Start(cmd)
		t.Cleanup(func() { _ = cmd.Process.Kill(); wait() })
		return bufio.NewReader(stdout)
	}
	readUntil := func(from *bufio.Reader, text string) {
		t.Helper()
		for line := ""; !strings.Contains(line, text); {
			var err error
			if line, err = from.ReadString('\n'); errors.Is(err, io.EOF) {
				t.Fatalf("never saw %q", text)
			}
		}
	}
	w.Write("~/bus.conf", `<busconfig><listen>`+bus+`</listen><policy context="default">
<allow send_destination="*" eavesdrop="true"/><allow eavesdrop="true"/><allow own="*"/></policy></busconfig>`)
	readUntil(start("dbus-daemon", "--config-file", w.Path("~/bus.conf"), "--print-address"), "unix:")
	monitor := start("dbus-monitor", "--address", bus, "member=Notify")
	readUntil(monitor, "NameLost")

	w.Sh(get("unlisted.example"), "--name", "night").Prints("FAILED")
	readUntil(monitor, "night has a question")
	readUntil(monitor, "net unlisted.example:80")
}

func TestAProposalIsAQuestionAndTheWriteWaitsForIt(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		manifest := func(rest string) string { return `{"name": "p"` + rest + "}\n" }
		write := func(content string) string { return "printf %s " + rig.Quote(content) + " | tee package.json" }
		one, two := manifest(`, "dependencies": {"left-pad": "1"}`), manifest(`, "dependencies": {"left-pad": "2"}`)
		w.Write("package.json", manifest(""))
		w.Git()
		next, stop := watch(w)

		wait := w.Start(w.ShCommand(write(one)))
		w.Paddock("proposals", "drop", next("question").Question.Proposal).OK()
		wait().Exits(1)
		wait = w.Start(w.ShCommand(write(one)))
		w.Paddock("deny", next("question").Question.id()).OK()
		wait().Exits(1)
		if got := w.Read("package.json"); got != manifest("") {
			t.Fatalf("without a yes the file became %s", got)
		}

		wait = w.Start(w.ShCommand(write(one) + " && git commit -qam one && " + write(two)))
		q := next("question").Question
		w.Paddock("questions").OK().Prints("adds the dependency left-pad", `| +{"name": "p", "dependencies"`)
		w.Paddock("allow", "--save", q.id()).OK()
		wait().OK()
		stop()
		w.Sh(write(one)).OK()
		w.Sh(write(manifest(`, "scripts": {"postinstall": "x"}`))).Exits(1).Says("1 question is waiting")
		w.Paddock("deny", "--save", "approve", "dependencies").OK()
		w.Sh(write(two)).Exits(1)
	})
}

func TestANumberMeansTheContentThatWasShown(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		b := startBox(w, "box")
		b.sh("echo shown | paddock propose AGENTS.md").OK()
		shown := asked(w, "write", w.Path("AGENTS.md"))
		b.sh("echo swapped | paddock propose AGENTS.md").OK()
		w.Paddock("allow", shown.id()).Exits(125).Says("replaced")
		w.Paddock("allow", "write", "AGENTS.md").Exits(125).Says("by its number")
		b.end().OK()
		if w.Exists("AGENTS.md") {
			t.Fatal("content that was not shown has landed")
		}
		// A proposal outlasts its run, and the next.
		w.Sh("true").OK()
		w.Paddock("allow", asked(w, "write", w.Path("AGENTS.md")).id()).OK()
		w.Native("cat AGENTS.md").Prints("swapped")
	})
}
