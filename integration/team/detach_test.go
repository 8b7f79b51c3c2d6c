//go:build integration

package team_test

import (
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

// pane is a terminal in which `paddock attach night` runs.
type pane struct {
	w    *rig.World
	name string
}

func attach(t *testing.T, w *rig.World, name string) pane {
	rig.Need(t, "tmux")
	p := pane{w, name}
	p.tmux("new-session -d -x 100 -y 30 'paddock attach night; echo status $?; sleep 600'")
	t.Cleanup(func() { w.Native("tmux -S " + w.Outside + "/" + name + " kill-server") })
	return p
}

func (p pane) tmux(args string) string {
	return p.w.Native("tmux -S " + p.w.Outside + "/" + p.name + " " + args).OK().Stdout
}

func (p pane) shows(text string) {
	p.w.TB.Helper()
	var screen string
	defer func() {
		if p.w.TB.Failed() {
			p.w.TB.Log(screen)
		}
	}()
	rig.Await(p.w.TB, text, func() bool { screen = p.tmux("capture-pane -p"); return strings.Contains(screen, text) })
}

func TestADetachedRunOutlivesItsTerminals(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Git()
		plant := "git update-index --add --cacheinfo 100644,$(echo x | git hash-object -w --stdin),.envrc"
		script := `printf '\033[?1049h\033[5;10Hdrawn once'; while read line; do [ "$line" = finish ] && exit 7; eval "$line"; done`
		w.Sh(script, "--detach", "--name", "night", "--report", "../report").OK().Prints("night")
		w.Sh("true", "--detach", "--name", "night").Exits(125).Says("--name")
		w.Sh("true", "--detach", "--role", "none").Exits(125).Says("there is no role")

		first := attach(t, w, "first")
		first.shows("         drawn once")
		first.tmux("send-keys 'stty size' Enter")
		first.shows("30 100")
		first.tmux(`send-keys 'C-\'`)
		first.shows("detached; night goes on")
		second := attach(t, w, "second")
		second.shows("30 100")
		third := attach(t, w, "third")
		second.shows("another terminal has attached")
		third.shows("drawn once")
		third.tmux("kill-server")
		last := attach(t, w, "last")
		last.shows("drawn once")
		last.tmux("send-keys finish Enter")
		last.shows("status 7")
		if report := decode[sandbox.Report](t, w.Read("../report")); report.ExitCode != 7 {
			t.Errorf("%+v", report)
		}

		w.Sh(plant+"; touch planted; sleep 600", "--detach", "--name", "later").OK()
		w.AwaitFile("planted")
		w.Paddock("stop", "later").OK()
		rig.Await(t, "the verdict", func() bool { return strings.Contains(w.Paddock("ps", "--all").OK().Stdout, "123") })
	})
}

func TestAttachingRedrawsAnAgentWithoutStartingAnother(t *testing.T) {
	for _, agent := range []string{"claude", "codex"} {
		t.Run(agent, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			hire(t, w, "", model.Script{"FIRST": {model.Text("the-first-reply")}, "SECOND": {model.Text("the-second-reply")}})
			w.Setenv("TERM", "xterm-256color")
			w.Write("~/.claude.json", `{"hasCompletedOnboarding": true, "theme": "dark", "projects": {"`+w.Project+`": {"hasTrustDialogAccepted": true}}}`)
			w.Write("~/.codex/config.toml", w.Read("~/.codex/config.toml")+"[projects.\""+w.Project+"\"]\ntrust_level = \"trusted\"\n")
			w.Paddock("run", "--detach", "--name", "night", "--", agent, "FIRST").OK()
			t.Cleanup(func() { w.Paddock("stop", "night") })
			first := attach(t, w, "first")
			first.shows("the-first-reply")
			first.tmux(`send-keys 'C-\'`)
			first.shows("detached; night goes on")
			second := attach(t, w, "second")
			second.shows("the-first-reply")
			second.tmux("send-keys -l SECOND")
			second.shows("SECOND")
			rig.Await(t, "the second reply", func() bool {
				// Codex takes an Enter that comes fast for part of a paste.
				time.Sleep(300 * time.Millisecond)
				second.tmux("send-keys Enter")
				return strings.Contains(second.tmux("capture-pane -p"), "the-second-reply")
			})
		})
	}
}

func TestADetachedLaunchSaysWhatItsTerminalWouldShow(t *testing.T) {
	w := rig.New(t)
	w.Paddock("run", "--detach", "--", "no-such-program").Exits(125).Says("no-such-program")
	w.Policy(`write.allow = ["~/absent"]`)
	w.Paddock("run", "--detach", "--", "true").OK().Says("is granted but does not exist")
	rig.Await(t, "the runs to end", func() bool { return !strings.Contains(w.Paddock("ps").Stdout, "run-") })
}
