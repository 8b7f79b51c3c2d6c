//go:build integration

package enforce

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// The ways in which a run ends.
const (
	commandExits   = "command exits"
	launcherKilled = "launcher killed"
	keeperKilled   = "keeper killed"
)

func init() {
	// Leaves a detached process that holds a lock on the file "alive", whatever its pid is called outside.
	rig.Workload("detach", func(args []string) error {
		alive, err := os.Open("alive")
		if err != nil {
			return err
		}
		// paddock finds a tree that has lost its keeper by this limit, which a hostile one would change.
		if err := unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: 1024, Max: 1024}); err != nil {
			return err
		}
		daemon := exec.Command("sh", "-c", `trap "" TERM HUP; read line`)
		daemon.Stdin, daemon.ExtraFiles, daemon.SysProcAttr = os.Stdin, []*os.File{alive}, &syscall.SysProcAttr{Setsid: true}
		if err := errors.Join(unix.Flock(int(alive.Fd()), unix.LOCK_EX), daemon.Start(), alive.Close(), create("detached")); err != nil {
			return err
		}
		switch args[0] {
		case launcherKilled:
			time.Sleep(time.Hour)
		case keeperKilled:
			killSupervisors()
		}
		return nil
	})
}

// killSupervisors tries to end this sandbox's own keeper and init, and nothing else.
func killSupervisors() {
	var supervisors []int
	for pid := os.Getppid(); pid > 0; {
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if !strings.HasPrefix(string(name), "paddock-") || len(fields) < 2 {
			break
		}
		supervisors = append(supervisors, pid)
		pid, _ = strconv.Atoi(fields[1])
	}
	for _, pid := range slices.Backward(supervisors) {
		fmt.Println("kill:", unix.Kill(pid, unix.SIGKILL))
	}
}

// outlives reports whether the detached process is still there once cmd has ended.
func outlives(w *rig.World, cmd *exec.Cmd, ending string) (rig.Result, bool) {
	w.Write("alive", "")
	rig.Must(w.TB, os.RemoveAll(w.Path("detached")))
	// The process reads this pipe, and so ends with the test at the latest.
	stdin, feed, err := os.Pipe()
	rig.Must(w.TB, err)
	defer stdin.Close()
	defer feed.Close()
	cmd.Stdin = stdin
	wait := w.Start(cmd)
	w.AwaitFile("detached")
	alive, err := os.Open(w.Path("alive"))
	rig.Must(w.TB, err)
	defer alive.Close()
	defer os.Remove(alive.Name())
	gone := func() bool { return unix.Flock(int(alive.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil }
	if ending == launcherKilled {
		rig.Must(w.TB, cmd.Process.Kill())
		rig.Await(w.TB, "the tree to end with its launcher", gone)
	}
	return wait(), !gone()
}

func TestNothingOutlivesTheRun(t *testing.T) {
	users(t, func(t *testing.T, w world) {
		if result, outlived := outlives(w.World, w.Program(rig.Self(), "detach", commandExits), commandExits); !outlived {
			t.Errorf("the process ends without a sandbox too: %v", result)
		}
		// A command that cannot kill its keeper goes on to exit, which covers that ending.
		for _, ending := range []string{launcherKilled, keeperKilled} {
			result, outlived := outlives(w.World, w.Command("run", "--", rig.Self(), "detach", ending), ending)
			if outlived != w.want.Opens("teardown", ending) {
				t.Errorf("%s: a process outlived the run: %t: %v", ending, outlived, result)
			}
			if ending == keeperKilled && !outlived {
				result.OK().Prints("kill:")
			}
		}
	})
}
