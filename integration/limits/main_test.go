//go:build integration

// Package limits tests resource limits on whichever cgroup version the machine
// has. It needs only a shell and the test binary, so it also runs in a bare guest.
package limits

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

const cgroupMount = "/sys/fs/cgroup"

func TestMain(m *testing.M) { rig.Main(m) }

func init() {
	rig.Workload("use-memory", useMemory)
	rig.Workload("use-cpu", useCPU)
	rig.Workload("delegated", runDelegated)
}

func useMemory(args []string) error {
	mebibytes, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}
	fmt.Println("started")
	memory := make([]byte, mebibytes<<20)
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
	fmt.Println("survived")
	runtime.KeepAlive(memory)
	return nil
}

// useCPU computes until it has had 300 ms more of CPU time, and prints how long that took.
func useCPU([]string) error {
	used := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	began := time.Now()
	for goal := used() + 300*time.Millisecond; used() < goal; {
		runtime.Gosched()
	}
	fmt.Println(time.Since(began))
	return nil
}

func isV2() bool {
	_, err := os.Stat(filepath.Join(cgroupMount, "cgroup.controllers"))
	return err == nil
}

// cgroupsOf turns the text of /proc/PID/cgroup into folders, by controller.
func cgroupsOf(memberships string) map[string]string {
	folders := map[string]string{}
	for line := range strings.Lines(memberships) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 {
			continue
		}
		for _, controller := range []string{"memory", "cpu", "cpuacct", "pids"} {
			if isV2() && fields[1] == "" || strings.Contains(","+fields[1]+",", ","+controller+",") {
				folders[controller] = filepath.Join(cgroupMount, fields[1], fields[2])
			}
		}
	}
	return folders
}

func ownCgroups() map[string]string {
	memberships, _ := os.ReadFile("/proc/self/cgroup")
	return cgroupsOf(string(memberships))
}

// runDelegated takes a uid, a list of cgroups (none: its own) and a command.
// It hands the cgroups to the user and runs the command there, as that user.
func runDelegated(args []string) error {
	uid, err := strconv.Atoi(args[0])
	folders := filepath.SplitList(args[1])
	if len(folders) == 0 {
		folders = []string{ownCgroups()["memory"]}
	}
	for _, folder := range folders {
		for _, name := range []string{".", "cgroup.procs", "cgroup.subtree_control"} {
			if e := os.Chown(filepath.Join(folder, name), uid, uid); !os.IsNotExist(e) {
				err = errors.Join(err, e)
			}
		}
		err = errors.Join(err, os.WriteFile(filepath.Join(folder, "cgroup.procs"), []byte("0"), 0))
	}
	if err = errors.Join(err, syscall.Setgid(uid), syscall.Setuid(uid)); err != nil {
		return err
	}
	return syscall.Exec(args[2], args[2:], os.Environ())
}

// box is a world whose user has been given cgroups of their own.
type box struct {
	*rig.World
	wrapper []string
}

func delegate(t *testing.T, w *rig.World) box {
	var wrapper, folders []string
	parents := ownCgroups()
	if isV2() && parents["memory"] != cgroupMount {
		// The tests' own cgroup holds processes, so it has no controllers to hand down.
		wrapper, parents = []string{rig.Need(t, "systemd-run"), "--quiet", "--scope", "--property=Delegate=yes"}, nil
	} else if isV2() {
		if err := os.WriteFile(filepath.Join(cgroupMount, "cgroup.subtree_control"), []byte("+memory +cpu +pids"), 0); err != nil {
			t.Fatal(err)
		}
	}
	for _, parent := range parents {
		folder := filepath.Join(parent, "paddock-test-"+filepath.Base(w.Dir))
		if err := os.Mkdir(folder, 0o755); os.IsExist(err) {
			continue
		} else if err != nil {
			t.Fatal(err)
		}
		folders = append(folders, folder)
		t.Cleanup(func() { removeEmptied(t, folder) })
	}
	return box{w, append(wrapper, rig.Self(), "delegated", strconv.Itoa(w.UID), strings.Join(folders, ":"))}
}

// removeEmptied also makes every test a check that paddock left no cgroup.
func removeEmptied(t *testing.T, folder string) {
	left, _ := filepath.Glob(filepath.Join(folder, "paddock-*"))
	if len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
	for _, path := range append(left, folder) {
		rig.Await(t, path+" to empty", func() bool { return syscall.Rmdir(path) != syscall.EBUSY })
	}
}

func (b box) program(argv ...string) *exec.Cmd {
	cmd := b.Program(b.wrapper[0], append(b.wrapper[1:len(b.wrapper):len(b.wrapper)], argv...)...)
	cmd.SysProcAttr.Credential = nil
	return cmd
}

func (b box) shCommand(script string, flags ...string) *exec.Cmd {
	return b.program(b.ShCommand(script, flags...).Args...)
}

func (b box) sh(script string, flags ...string) rig.Result {
	b.TB.Helper()
	return b.Run(b.shCommand(script, flags...))
}
