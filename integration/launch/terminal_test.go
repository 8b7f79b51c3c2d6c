//go:build integration

package launch

import (
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// terminal is an interactive bash on a real pty.
type terminal struct {
	w      *rig.World
	master *os.File
	mutex  sync.Mutex
	screen string
}

func openTerminal(w *rig.World) *terminal {
	w.TB.Helper()
	master, slave, err := pty.Open()
	if err == nil {
		err = errors.Join(slave.Chown(w.UID, w.UID), pty.Setsize(master, &pty.Winsize{Rows: 24, Cols: 400}))
	}
	if err != nil {
		w.TB.Fatal(err)
	}
	defer slave.Close()
	w.Setenv("PS1", "host> ")
	cmd := w.Program("bash", "--norc", "--noediting", "-i")
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setctty = slave, slave, slave, true
	wait := w.Start(cmd)
	w.TB.Cleanup(func() {
		for _, p := range descendants(cmd.Process.Pid) {
			_ = syscall.Kill(p.pid, syscall.SIGKILL)
		}
		_ = cmd.Process.Kill()
		wait()
		master.Close()
	})
	term := &terminal{w: w, master: master}
	go func() { _, _ = io.Copy(term, master) }()
	term.expect("host> ")
	term.send("stty -echo\n")
	term.expect("host> ")
	return term
}

func (t *terminal) Write(output []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.screen += string(output)
	return len(output), nil
}

func (t *terminal) send(keys string) {
	if _, err := t.master.WriteString(keys); err != nil {
		t.w.TB.Fatal(err)
	}
}

func (t *terminal) paddock(args ...string) { t.send(strings.Join(t.w.Argv(args...), " ") + "\n") }

// expect waits for text, and returns the output up to it.
func (t *terminal) expect(text string) (before string) {
	t.w.TB.Helper()
	found := false
	defer func() {
		if !found {
			t.w.TB.Logf("the terminal shows %q", before)
		}
	}()
	rig.Await(t.w.TB, text, func() bool {
		t.mutex.Lock()
		defer t.mutex.Unlock()
		var after string
		if before, after, found = strings.Cut(t.screen, text); found {
			t.screen = after
		}
		return found
	})
	return before
}

func TestTerminalKeysReachTheCommandOnce(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		t.Parallel()
		term := openTerminal(w)
		term.paddock("run", "--name", "box", "workload", "signals")
		w.AwaitFile("signals")
		var seen string
		term.send("\x03")
		expectSignals(w, &seen, syscall.SIGINT)
		if err := pty.Setsize(term.master, &pty.Winsize{Rows: 30, Cols: 300}); err != nil {
			t.Fatal(err)
		}
		expectSignals(w, &seen, syscall.SIGWINCH)
		term.send("\x1a")
		term.expect("Stopped")
		term.send("fg\n")
		expectSignals(w, &seen, syscall.SIGCONT)
		// The launcher and its proxy are still there.
		w.Paddock("exec", "box", "curl", "-s", "http://unlisted.invalid/").Prints("network.allow")
	})
}

// Programs in raw mode, such as editors and both agents, read Ctrl-Z as a key and stop themselves.
func TestCommandThatSuspendsItselfGivesTheShellBack(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		term := openTerminal(w)
		term.paddock("run", "sh", "-c", `'kill -TSTP 0; echo resumed $((6*7))'`)
		term.expect("Stopped")
		term.send("fg\n")
		term.expect("resumed 42")
	})
}

func TestInteractiveShellInside(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		term := openTerminal(w)
		term.paddock("run", "env", "PS1=in:", "bash", "--norc", "-i")
		term.expect("in:")
		term.send("sh -c 'echo sleeping; exec sleep 600'\n")
		term.expect("sleeping")
		term.send("\x03")
		term.expect("in:")
		term.send("exit 9\n")
		if said := term.expect("host> "); strings.Contains(said, "process group") {
			t.Fatalf("the shell complained: %q", said)
		}
		term.send("echo status $?\n")
		term.expect("status 9")
	})
}

func TestInteractiveDashKeepsJobControlAndItsStatus(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Policy("env.set.PS1 = 'in:'")
		term := openTerminal(w)
		// From a script, which shares paddock's process group and needs the terminal afterwards.
		w.Write("script", strings.Join(w.Argv("run", "dash"), " ")+"\necho status $?; read word; echo got $word\n")
		term.send("sh script\n")
		term.expect("in:")
		term.send("sh -c 'echo reading; read word'\n")
		term.expect("reading")
		term.send("\x1a")
		term.expect("Stopped")
		term.send("fg; exit 9\nword\n")
		if said := term.expect("status "); strings.Contains(said, "process group") {
			t.Fatalf("the shell complained: %q", said)
		}
		term.expect("9")
		term.send("typed\n")
		term.expect("got typed")
	})
}

func TestShellInTheBackgroundWaitsForTheTerminal(t *testing.T) {
	for _, shell := range []string{"dash", "bash --norc"} {
		rig.Modes(t, func(_ *testing.T, w *rig.World) {
			w.Policy("env.set.PS1 = 'in:'")
			term := openTerminal(w)
			term.send("set -b\n")
			term.paddock("run", shell, "&")
			term.expect("Stopped")
			term.send("fg; echo status $?\n")
			term.expect("in:")
			term.send("exit 9\n")
			term.expect("status 9")
		})
	}
}

func TestScriptGetsTheTerminalBackFromAShellThatWaited(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		w.Policy("env.set.PS1 = 'in:'")
		term := openTerminal(w)
		w.Write("script", strings.Join(w.Argv("run", "dash"), " ")+"\necho status $?; read word; echo got $word\n")
		term.send("set -b; sh script &\n")
		term.expect("Stopped")
		term.send("fg\n")
		term.expect("in:")
		term.send("exit 9\n")
		term.expect("status 9")
		term.send("typed\n")
		term.expect("got typed")
	})
}

func TestShellThatSuspendsItselfReturnsTheTerminal(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		w.Policy("env.set.PS1 = 'in:'")
		term := openTerminal(w)
		term.paddock("run", "bash", "--norc")
		term.expect("in:")
		term.send("suspend\n")
		term.expect("Stopped")
		term.send("fg; echo status $?\n")
		term.expect("in:")
		term.send("exit 9\n")
		term.expect("status 9")
	})
}

const deviceScript = `set -e; echo x > /dev/null; head -c 4 /dev/zero | wc -c; head -c 5 /dev/urandom | wc -c
echo by-name > /dev/stdout; echo to-stderr > /dev/stderr; workload new-pty`

func init() {
	rig.Workload("new-pty", func([]string) error {
		master, slave, err := pty.Open()
		if err != nil {
			return err
		}
		if _, err := slave.WriteString("through-pty"); err != nil {
			return err
		}
		_, err = io.CopyN(os.Stdout, master, int64(len("through-pty")))
		return err
	})
}

func TestDevicesWorkWithEveryKindOfStream(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		w.Write("devices.sh", deviceScript)
		run := strings.Join(w.Argv("run", "sh", "devices.sh"), " ")
		w.Native(run + " 2>&1 | cat").Prints("4\n5\nby-name\nto-stderr\nthrough-pty")
		w.Native(run + " >" + w.Outside + "/out 2>" + w.Outside + "/err").OK()
		if !strings.Contains(w.Read(w.Outside+"/out"), "through-pty") || !strings.Contains(w.Read(w.Outside+"/err"), "to-stderr") {
			t.Fatal("output to files was lost")
		}
		term := openTerminal(w)
		term.paddock("run", "sh", "-c", `'sh devices.sh; echo direct > /dev/tty; tty; stty size'`)
		for _, text := range []string{"by-name", "to-stderr", "through-pty", "direct", "/dev/", "24 400"} {
			term.expect(text)
		}
	})
}

func TestExecGetsItsOwnTerminal(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		_, wait := background(w, "box", untilGo)
		term := openTerminal(w)
		term.paddock("exec", "box", "--", "env", "PS1=in:", "sh", "-i")
		term.expect("in:")
		if err := pty.Setsize(term.master, &pty.Winsize{Rows: 33, Cols: 333}); err != nil {
			t.Fatal(err)
		}
		term.send(`until [ "$(stty size)" = "33 333" ]; do sleep 0.02; done; echo resized $((6*7)) > /dev/stdout; touch lefthook.yml; sleep 600` + "\n")
		term.expect("resized 42")
		term.expect("Permission denied")
		term.send("\x03")
		term.expect("in:")
		term.send("exit 9\n")
		term.expect("host> ")
		term.send("echo status $?\n")
		term.expect("status 9")
		w.Write("go", "")
		wait().OK()
	})
}
