//go:build integration

package undo

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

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

func TestTheTreeEndsWithoutItsKeeper(t *testing.T) {
	for name, victims := range map[string][]string{
		"keeper and init": {"paddock-keeper", "paddock-init"},
		"all of paddock":  {"paddock", "paddock-keeper", "paddock-init"},
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.New(t, rig.Without(rig.Namespaces))
			s := openShell(w, "box")
			s.do("env -i setsid sleep 600 >/dev/null 2>&1 &")
			rig.Await(t, "the daemon", func() bool { return named(w, "sleep") != 0 })
			var pids []int
			for _, victim := range victims {
				pids = append(pids, named(w, victim))
			}
			// All are stopped first, so that none can act on another's end.
			for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
				for _, pid := range pids {
					if pid == 0 || syscall.Kill(pid, signal) != nil {
						t.Fatalf("not all of %v are there: %v", victims, pids)
					}
				}
			}
			rig.Await(t, "the command to end", func() bool { return named(w, "sh") == 0 })
			if result := s.end(); len(victims) == 2 {
				result.Exits(125).Says("died")
			} else {
				w.Paddock("ps").OK()
			}
			awaitGone(w)
		})
	}
}

// The launcher is caught between starting init and mapping its ids.
func TestInitEndsWithALauncherThatIsKilledEarly(t *testing.T) {
	w := rig.New(t)
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	rig.Must(t, err)
	ours, theirs := os.NewFile(uintptr(pair[0]), "launcher"), os.NewFile(uintptr(pair[1]), "init")
	defer theirs.Close()
	cmd := w.Program(rig.Binary(), strconv.Itoa(syscall.CLONE_NEWUSER))
	cmd.Args[0], cmd.ExtraFiles, cmd.SysProcAttr = "paddock-init", []*os.File{theirs}, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER}
	wait := w.Start(cmd)
	ours.Close()
	if result := wait().Exits(125); result.Stderr != "" {
		t.Errorf("it did not just end: %v", result)
	}
}

func TestAStoppedSandboxHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Mkdir("a")
	stopped := openShell(w, "stopped")
	init := named(w, "paddock-init")
	other := openShell(w, "other")
	stopped.send("workload shuttle $PWD/a $PWD/b") // from a relative path, the broker may first lock a wrong guess
	lock, err := os.Open(w.Getenv("XDG_RUNTIME_DIR") + "/paddock/broker.lock")
	rig.Must(t, err)
	defer lock.Close()
	rig.Await(t, "init to be stopped in a rename", func() bool {
		_ = syscall.Kill(init, syscall.SIGCONT)
		time.Sleep(time.Millisecond)
		rig.Must(t, syscall.Kill(init, syscall.SIGSTOP))
		time.Sleep(20 * time.Millisecond)
		held := unix.Flock_t{Type: unix.F_RDLCK}
		return allStopped(init) && unix.FcntlFlock(lock.Fd(), unix.F_OFD_GETLK, &held) == nil && held.Type == unix.F_WRLCK
	})
	// It may hold either name, or both.
	other.do("mkdir c d && ! { mv -T c a && mv -T d b; }")
	other.end().OK().Says("Device or resource busy", "another sandbox is in the middle of a change")
	w.Sh("echo x > later").OK()
	w.Paddock("diff", "--run", "stopped").OK()
	w.Paddock("stop", "--grace", "0", "stopped").OK()
	stopped.end()
	w.Sh("mv -T d b").OK()
}

func allStopped(pid int) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
	return !slices.ContainsFunc(threads, func(path string) bool {
		stat, _ := os.ReadFile(path)
		return !strings.Contains(string(stat), ") T ")
	})
}

func init() {
	// shuttle A B renames to and fro until that fails.
	rig.Workload("shuttle", func(names []string) (err error) {
		for i := 0; err == nil; i++ {
			err = syscall.Rename(names[i%2], names[1-i%2])
		}
		return err
	})
}
