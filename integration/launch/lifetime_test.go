//go:build integration

package launch

import (
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// stubborn leaves a detached grandchild that ignores TERM and holds stdout.
const stubborn = `setsid sh -c 'trap "" TERM HUP; (touch detached; exec sleep 600) & wait' & `

func TestTheWholeTreeEnds(t *testing.T) {
	for name, end := range map[string]func(w *rig.World, launcher int) error{
		"command exits":   func(w *rig.World, _ int) error { w.Write("go", ""); return nil },
		"launcher killed": func(_ *rig.World, launcher int) error { return syscall.Kill(launcher, syscall.SIGKILL) },
		"group killed":    func(_ *rig.World, launcher int) error { return syscall.Kill(-launcher, syscall.SIGKILL) },
		"init killed":     func(w *rig.World, launcher int) error { return syscall.Kill(initOf(w.TB, launcher), syscall.SIGKILL) },
	} {
		t.Run(name, func(t *testing.T) {
			rig.Modes(t, func(t *testing.T, w *rig.World) {
				w.Setenv("TMPDIR", w.Outside)
				launcher, wait := background(w, "box", stubborn+untilGo)
				w.AwaitFile("detached")
				tree := descendants(launcher)
				if len(tree) < 4 {
					t.Fatalf("the tree is only %v", tree)
				}
				if err := end(w, launcher); err != nil {
					t.Fatal(err)
				}
				rig.Await(t, "the tree to end", func() bool { return len(alive(tree)) == 0 })
				if result := wait(); name == "init killed" {
					result.Exits(125).Says("broker, died")
				}
				w.Paddock("ps").OK().Hides("box")
				temp, _ := os.ReadDir(w.Outside)
				if left := runtimeFiles(w); len(left)+len(temp) > 0 {
					t.Fatalf("left behind: %v %v", left, temp)
				}
			})
		})
	}
}

func TestTimeout(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		t.Parallel()
		w.Sh("echo quick", "--timeout", "1m").OK()
		launcher, wait := background(w, "box", `trap "echo got-term" TERM; `+stubborn+untilGo, "--timeout", "3s")
		w.AwaitFile("detached")
		tree := descendants(launcher)
		wait().Exits(124).Prints("got-term").Says("timed out after 3s")
		if left := alive(tree); len(left) > 0 {
			t.Fatalf("still running: %v", left)
		}
	})
}

func init() {
	// Prints each signal, and after a pause that would show a second copy, a dot.
	rig.Workload("signals", func([]string) error {
		signals := make(chan os.Signal, 16)
		signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGWINCH, syscall.SIGCONT)
		log, err := os.Create("signals")
		if err != nil {
			return err
		}
		for quiet := (<-chan time.Time)(nil); ; {
			select {
			case received := <-signals:
				fmt.Fprintf(log, "%d ", received)
				quiet = time.After(400 * time.Millisecond)
			case <-quiet:
				fmt.Fprint(log, ". ")
			}
		}
	})
}

// expectSignals waits for the workload's next dot, and checks what came before it.
func expectSignals(w *rig.World, seen *string, number syscall.Signal) {
	w.TB.Helper()
	*seen += fmt.Sprintf("%d . ", number)
	rig.Await(w.TB, number.String(), func() bool { return strings.Count(w.Read("signals"), ".") >= strings.Count(*seen, ".") })
	if got := w.Read("signals"); got != *seen {
		w.TB.Fatalf("the command got %q, want %q", got, *seen)
	}
}

func TestEachSignalArrivesOnce(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		t.Parallel()
		cmd := w.Command("run", "workload", "signals")
		wait := w.Start(cmd)
		w.AwaitFile("signals")
		var seen string
		for _, number := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
			for _, target := range []int{-cmd.Process.Pid, cmd.Process.Pid} {
				if err := syscall.Kill(target, number); err != nil {
					t.Fatal(err)
				}
				expectSignals(w, &seen, number)
			}
		}
		if err := cmd.Process.Signal(syscall.SIGQUIT); err != nil {
			t.Fatal(err)
		}
		wait().Says("SIGQUIT")
	})
}

func TestIgnoredSignalsStayIgnored(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		run := strings.Join(w.Argv("run", "sh", "-c", `'kill -HUP $$; echo survived'`), " ")
		w.Native(run).Exits(129)
		w.Native(`trap "" HUP; ` + run).OK().Prints("survived")
	})
}
