//go:build integration

package launch

import (
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func TestPsExecAndStop(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		w.Paddock("exec", "box", "true").Exits(125).Says(`no sandbox is named "box"`)
		w.Paddock("stop", "box").Exits(125).Says(`no sandbox is named "box"`)
		launcher, wait := background(w, "box", `echo same > $TMPDIR/f; trap "echo got-term" TERM; touch ready; `+untilGo)
		w.AwaitFile("ready")
		if list := decode[[]sandbox.Live](t, w.Paddock("ps", "--json").OK().Stdout); len(list) != 1 || list[0].Name != "box" || list[0].PID != launcher {
			t.Fatalf("ps lists %+v", list)
		}
		w.Sh("echo ran", "--name", "box").Exits(125).Says("is running").Hides("ran\n")

		cmd := w.Command("exec", "box", "--", "sh", "-c", "cat - $TMPDIR/f; touch f && echo works; touch lefthook.yml || touch "+w.Outside+"/f || echo refused; exit 5")
		cmd.Stdin = strings.NewReader("piped ")
		w.Run(cmd).Exits(5).Prints("piped same\nworks\nrefused")
		w.Paddock("exec", "box", "no-such-program").Exits(127)

		w.Paddock("stop", "--grace", "1s", "box").OK()
		w.Paddock("ps").OK().Hides("box")
		wait().Exits(137).Prints("got-term")
	})
}

func TestNothingInsideControlsASandbox(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		if w.Namespaces() {
			// Even a grant on the folder above does not open the runtime folder.
			w.Policy(`write.allow = ["` + w.Getenv("XDG_RUNTIME_DIR") + `"]`)
		}
		_, wait := background(w, "victim", untilGo)
		socket := decode[[]sandbox.Live](t, w.Paddock("ps", "--json").Stdout)[0].Control
		script := "unset PADDOCK_SANDBOX; export XDG_RUNTIME_DIR=" + w.Getenv("XDG_RUNTIME_DIR") + `
			paddock exec victim echo reached-by-exec; curl -s --noproxy '*' --unix-socket ` + socket + " http://x/v1/status; "
		w.Native(script+"true").Prints("reached-by-exec", "applied")
		w.Sh(script+"paddock stop victim; echo ran").Prints("ran").Hides("reached-by-exec", "applied")
		w.Sh("paddock stop victim").Exits(125).Says("does not work inside")
		w.Write("go", "")
		wait().OK()
	})
}

func TestStateIsPrunedButNeverWhileLive(t *testing.T) {
	w := rig.New(t)
	w.Mkdir("~/gone")
	w.Sh("mkdir -p ~/cache/locked; touch ~/cache/locked/f; chmod 500 ~/cache/locked", "--project", w.Path("~/gone")).OK()
	_, wait := background(w, "box", "echo kept > ~/note; "+untilGo+"cat ~/note")
	w.Paddock("state").OK().Prints(w.Project, "live", w.Path("~/gone"))

	w.Paddock("state", "prune").OK().Hides(w.Path("~/gone"))
	w.Native("rmdir ~/gone").OK()
	w.Paddock("state", "prune").OK().Prints(w.Path("~/gone"))
	w.Paddock("state", "prune", "--all").OK().Hides(w.Project)
	w.Paddock("state", "prune", ".").Exits(125).Says("a sandbox is running")
	w.Paddock("state", "prune", "--dry-run", ".").Exits(125).Says("a sandbox is running")
	w.Paddock("state", "prune", "--unused-for", "-1h").Exits(125).Says("must be positive")
	w.Paddock("stop", "--grace", "-1s", "box").Exits(125).Says("cannot be negative")
	w.Write("go", "")
	wait().OK().Prints("kept")

	w.Paddock("state", "prune", "--dry-run", ".").OK().Prints(w.Project)
	w.Paddock("state", "prune", ".").OK().Prints(w.Project)
	if list := decode[[]sandbox.Stored](t, w.Paddock("state", "--json").OK().Stdout); len(list) != 0 {
		t.Fatalf("still stored: %+v", list)
	}
}
