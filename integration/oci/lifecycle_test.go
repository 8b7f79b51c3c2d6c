//go:build integration

package oci

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// variants are the runtimes that must behave alike. runc comes first, as the reference.
func variants(tb testing.TB) []launch {
	return []launch{{runtime: rig.Need(tb, "runc")}, {runtime: paddockOCI()}, {runtime: paddockOCI(), policy: plainPolicy}}
}

func (l launch) name() string {
	if l.policy != "" {
		return "policy"
	}
	return filepath.Base(l.runtime)
}

// of gives the launch a new id and a command.
func (l launch) of(args ...string) launch {
	l.id, l.args = newID(), args
	return l
}

func (l launch) inBackground() launch {
	l.detach = true
	return l
}

// within runs a subtest that the world reports to.
func within(t *testing.T, w *rig.World, name string, test func(t *testing.T)) {
	t.Run(name, func(sub *testing.T) {
		w.TB = sub
		sub.Cleanup(func() { w.TB = t })
		freshProject(w)
		test(sub)
	})
}

func awaitStatus(w *rig.World, e engine, l launch, want string) {
	w.TB.Helper()
	rig.Await(w.TB, l.id+" to be "+want, func() bool { return e.status(l) == want })
}

func TestLifecycleMatchesRunc(t *testing.T) {
	eachEngine(t, func(t *testing.T, w *rig.World, e engine) {
		reference := map[string]int{}
		for _, l := range variants(t) {
			sameAsRunc := func(what string, result rig.Result) {
				w.TB.Helper()
				if l.name() == "runc" {
					reference[what] = result.Code
				}
				if result.Exits(reference[what]).Code == 0 {
					w.TB.Fatalf("%s succeeded: %v", what, result)
				}
			}
			within(t, w, l.name(), func(*testing.T) {
				w.Run(e.run(l.of(sh(`echo "out $FROM_IMAGE"; echo err >&2; exit 7`)...))).Exits(7).Prints("out kept").Says("err")
				missing := l.of("no-such-command")
				sameAsRunc("a missing command", w.Run(e.run(missing)).Says("executable file not found"))
				requireNoTrace(w, missing.id)

				onTerminal := l.of(sh(terminalScript)...)
				onTerminal.terminal = true
				useTerminal(w, e.run(onTerminal))

				live := l.of(sh(`trap 'touch usr1' USR1; trap 'exit 3' TERM; while :; do echo . >> ticks; sleep 0.02; done`)...).inBackground()
				w.Run(e.run(live)).OK()
				w.AwaitFile("ticks")
				awaitStatus(w, e, live, "running")
				w.Run(e.exec(live, false, sh(`echo "in $PWD $FROM_IMAGE"; exit 5`)...)).Exits(5).Prints("in /work kept")
				sameAsRunc("exec of a missing command", w.Run(e.exec(live, false, "no-such-command")).Says("executable file not found"))
				useTerminal(w, e.exec(live, true, sh(terminalScript)...))
				// An ordinary user has no freezer without cgroup delegation.
				if w.UID == 0 {
					pauseAndResume(w, e, live)
				}
				e.kill(live, "USR1")
				w.AwaitFile("usr1")
				e.kill(live, "TERM")
				awaitStatus(w, e, live, "stopped")
				e.remove(live)
				awaitStatus(w, e, live, "")
				requireNoTrace(w, live.id)
			})
		}
	})
}

func pauseAndResume(w *rig.World, e engine, l launch) {
	e.control(l, "pause")
	awaitStatus(w, e, l, "paused")
	frozen := w.Read("ticks")
	time.Sleep(100 * time.Millisecond)
	if w.Read("ticks") != frozen {
		w.TB.Fatal("a paused container went on running")
	}
	e.control(l, "resume")
	rig.Await(w.TB, "the container to run again", func() bool { return w.Read("ticks") != frozen })
}

// terminalScript reports its terminal, echoes a line, and exits 4 on Ctrl-C.
const terminalScript = `trap 'exit 4' INT; tty; until [ "$(stty size 2>&1)" = "31 97" ]; do sleep 0.02; done
echo sized; read line < /dev/tty; echo "got $line"; until [ "$(stty size)" = "40 100" ]; do sleep 0.02; done
echo resized; while :; do sleep 0.02; done`

func useTerminal(w *rig.World, cmd *exec.Cmd) {
	w.TB.Helper()
	master, tty, err := pty.Open()
	rig.Must(w.TB, err)
	defer master.Close()
	rig.Must(w.TB, pty.Setsize(master, &pty.Winsize{Rows: 31, Cols: 97}))
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setctty = tty, tty, tty, true
	wait := w.Start(cmd)
	tty.Close()
	screen, err := os.Create(filepath.Join(w.Dir, "screen"))
	rig.Must(w.TB, err)
	defer screen.Close()
	go func() { _, _ = io.Copy(screen, master) }()
	defer func() {
		if w.TB.Failed() {
			w.TB.Logf("%q showed:\n%s", cmd.Args, w.Read(screen.Name()))
		}
	}()
	expect := func(text string) {
		w.TB.Helper()
		rig.Await(w.TB, text, func() bool { return strings.Contains(w.Read(screen.Name()), text) })
	}
	press := func(keys string) {
		_, err := master.WriteString(keys)
		rig.Must(w.TB, err)
	}
	expect("/dev/pts/")
	expect("sized")
	press("hello\r")
	expect("got hello")
	rig.Must(w.TB, pty.Setsize(master, &pty.Winsize{Rows: 40, Cols: 100}))
	expect("resized")
	press("\x03")
	wait().Exits(4)
}
