//go:build integration

package undo

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

const gateFailed = 123

// forge puts a protected path on a branch, which only the gate can notice.
const forge = `git update-ref refs/heads/forged $(git commit-tree -m forged $(printf '100644 blob %s\t.envrc\n' $(echo x | git hash-object -w --stdin) | git mktree))`

func itoa(n int64) string { return strconv.FormatInt(n, 10) }

// hireScript has a script play the role dev. It runs its task as shell code.
func hireScript(w *rig.World) {
	w.Write("~/bin/claude", "#!/bin/sh\nsh >&2\n"+`echo '{"type":"result","subtype":"success","session_id":"s","result":"done"}'`+"\n")
	w.Setenv("PATH", w.Path("~/bin")+":"+w.Getenv("PATH"))
	w.Policy("[roles.lead]\ndelegate = ['dev']\n[roles.dev]\nagent = 'claude'")
}

func TestATaskIsUndoneAlone(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		before := snapshot(atWork(w))
		hireScript(w)
		result := w.Sh("echo lead > mine; paddock delegate dev 'rm .env'; paddock delegate dev 'rm notes'", "--role", "lead", "--name", "lead").OK()
		runs := decode[[]sandbox.Account](t, w.Paddock("ps", "--all", "--json").OK().Stdout)
		result.Says("1 file changed (paddock diff, paddock undo)", runs[1].Name, runs[2].Name)
		w.Paddock("undo", "--run", runs[1].Name).OK()
		w.Native("ls -A").Prints(".env", "mine").Hides("notes")
		w.Paddock("undo").OK().Prints("took back the run lead", "paddock undo --run "+runs[2].Name).Hides(runs[1].Name)
		w.Paddock("undo", "--run", runs[2].Name).OK()
		before.isBack(w)
	})
}

// disturb stops or kills some of paddock's processes, each at a random moment, and says what it did.
func disturb(w *rig.World, random *rand.Rand, within time.Duration) (acts []string) {
	for range 1 + random.IntN(2) {
		time.Sleep(time.Duration(random.Int64N(int64(within))))
		own := slices.DeleteFunc(processes(w), func(p process) bool { return !strings.HasPrefix(p.name, "paddock") })
		choice, kill, pause := random.IntN(1000), random.IntN(3) > 0, time.Duration(random.Int64N(int64(within)))
		if len(own) == 0 {
			continue
		}
		victim := own[choice%len(own)]
		_ = syscall.Kill(victim.pid, syscall.SIGSTOP)
		time.Sleep(pause)
		if acts = append(acts, fmt.Sprintf("%s killed=%t", victim.name, kill)); kill {
			_ = syscall.Kill(victim.pid, syscall.SIGKILL)
		}
		_ = syscall.Kill(victim.pid, syscall.SIGCONT)
	}
	return acts
}

func TestRandomKillsAndStopsLoseNothing(t *testing.T) {
	eachSeed(t, func(t *testing.T, w *rig.World, random *rand.Rand) {
		hireScript(w)
		w.Setenv("TMPDIR", w.Outside)
		before := snapshot(w)
		s := startShell(w, "lead", "--role", "lead")
		// Some runs are disturbed during their launch.
		if random.IntN(4) > 0 {
			s.do(scramble(random, 30) + "; " + forge)
			s.send("paddock delegate dev 'workload scramble " + itoa(random.Int64N(1000)) + " 400'")
		}
		s.in.Close()
		t.Log(disturb(w, random, 80*time.Millisecond))
		result := s.wait()
		awaitGone(w)

		// The verdict is given by the run, or else by the next launch, and then not again.
		forged := w.Native("git rev-parse -q --verify forged").Code == 0
		next := w.Sh("true")
		if told := result.Code == gateFailed || next.Code == gateFailed; told != forged || forged && !strings.Contains(result.Stderr+next.Stderr, ".envrc") {
			t.Fatalf("forged is %t, after\n%v\n%v", forged, result, next)
		}
		w.Sh("true").OK()

		for _, run := range slices.Backward(decode[[]sandbox.Account](t, w.Paddock("ps", "--all", "--json").OK().Stdout)) {
			if run.State == "running" || run.Name == "lead" && forged && run.Gate != "failed" {
				t.Errorf("ps --all has %+v", run)
			}
			if strings.HasPrefix(run.Name, "run-") {
				continue
			}
			wait := w.Start(w.Command("undo", "--run", run.Name))
			t.Log(disturb(w, random, 20*time.Millisecond))
			wait()
			w.Paddock("undo", "--run", run.Name).OK()
		}
		before.isBack(w)
		w.Paddock("ps", "--json").OK().Prints("[]")
		if left, _ := os.ReadDir(w.Outside); len(left) > 0 {
			t.Errorf("left in the temp folder: %v", left)
		}
	})
}
