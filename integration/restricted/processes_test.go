//go:build integration

package restricted

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// harmless is ignored by default, so a control can really send it.
const harmless = unix.SIGWINCH

// onProcess are the acts that take a pid, or "child" for a new child's.
var onProcess = map[string]func(pid int) error{
	"kill":       func(pid int) error { return unix.Kill(pid, harmless) },
	"kill-group": func(pid int) error { return unix.Kill(-pid, harmless) },
	"kill-wide": func(pid int) error {
		return errnoOf(unix.Syscall(unix.SYS_KILL, uintptr(pid)|1<<40, uintptr(harmless), 0))
	},
	"tkill":  func(pid int) error { return errnoOf(unix.Syscall(unix.SYS_TKILL, uintptr(pid), uintptr(harmless), 0)) },
	"tgkill": func(pid int) error { return unix.Tgkill(pid, pid, harmless) },
	"sigqueue": func(pid int) error {
		return errnoOf(unix.Syscall(unix.SYS_RT_SIGQUEUEINFO, uintptr(pid), uintptr(harmless), uintptr(unsafe.Pointer(queued()))))
	},
	"tgsigqueue": func(pid int) error {
		return errnoOf(unix.Syscall6(unix.SYS_RT_TGSIGQUEUEINFO, uintptr(pid), uintptr(pid), uintptr(harmless), uintptr(unsafe.Pointer(queued())), 0, 0))
	},
	"pidfd": func(pid int) error {
		fd, err := unix.PidfdOpen(pid, 0)
		if err != nil {
			return err
		}
		return unix.PidfdSendSignal(fd, harmless, queued(), 0)
	},
	"prlimit": func(pid int) error { return unix.Prlimit(pid, unix.RLIMIT_CORE, &unix.Rlimit{}, nil) },
	"renice":  func(pid int) error { return unix.Setpriority(unix.PRIO_PROCESS, pid, 19) },
	"ionice": func(pid int) error {
		const process, idle = 1, 3 << 13
		return errnoOf(unix.Syscall(unix.SYS_IOPRIO_SET, process, uintptr(pid), idle))
	},
	"affinity": func(pid int) error {
		var cpus unix.CPUSet
		return errors.Join(unix.SchedGetaffinity(0, &cpus), unix.SchedSetaffinity(pid, &cpus))
	},
	"scheduler": func(pid int) error {
		return unix.SchedSetAttr(pid, &unix.SchedAttr{Policy: unix.SCHED_BATCH, Nice: 19}, 0)
	},
}

func queued() *unix.Siginfo { return &unix.Siginfo{Signo: int32(harmless), Code: -1} }

func withPid(act func(pid int) error) func([]string) error {
	return func(args []string) error {
		if args[0] != "child" {
			return act(number(args[0]))
		}
		child := exec.Command("sleep", "600")
		child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		if err := child.Start(); err != nil {
			return err
		}
		return errors.Join(act(child.Process.Pid), child.Process.Kill())
	}
}

// ringOwner has the kernel send SIGIO, which kills, to a socket's owner.
func ringOwner(set func(fd, pid int) error) func([]string) error {
	return withPid(func(pid int) error {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		if err == nil {
			err = set(pair[0], pid)
		}
		if err == nil {
			_, err = unix.FcntlInt(uintptr(pair[0]), unix.F_SETFL, unix.O_ASYNC)
		}
		if err == nil {
			_, err = unix.Write(pair[1], []byte("x"))
		}
		return err
	})
}

func init() {
	for name, act := range onProcess {
		acts[name] = withPid(act)
	}
	acts["setown"] = ringOwner(func(fd, pid int) error { _, err := unix.FcntlInt(uintptr(fd), unix.F_SETOWN, pid); return err })
	acts["setown-ioctl"] = ringOwner(func(fd, pid int) error { return unix.IoctlSetPointerInt(fd, unix.SIOCSPGRP, pid) })
	acts["setown-ex"] = ringOwner(func(fd, pid int) error {
		return errnoOf(unix.Syscall(unix.SYS_FCNTL, uintptr(fd), unix.F_SETOWN_EX, uintptr(unsafe.Pointer(&[2]int32{1, int32(pid)}))))
	})
	acts["trace"] = withPid(func(pid int) error {
		runtime.LockOSThread()
		return unix.PtraceSeize(pid)
	})
	// As pid 1 of a new namespace, so that kill(-1) can reach nothing but the test.
	rig.Workload("own-machine", func(args []string) error {
		if os.Getpid() != 1 {
			return errors.New("not in a pid namespace of its own")
		}
		if err := unix.Mount("proc", "/proc", "proc", 0, ""); err != nil {
			return err
		}
		return unix.Exec("/bin/sh", []string{"sh", "-c", args[0]}, os.Environ())
	})
}

// hostProcess starts a process of the world's user, in a group of its own. It
// returns the pid, and a way to end it that reports which signal did.
func hostProcess(w *rig.World) (pid string, end func() syscall.Signal) {
	cmd := w.Program("sleep", "600")
	wait := w.Start(cmd)
	return fmt.Sprint(cmd.Process.Pid), func() syscall.Signal {
		_ = cmd.Process.Signal(unix.SIGTERM) // it may be dead already
		wait()
		return cmd.ProcessState.Sys().(syscall.WaitStatus).Signal()
	}
}

func onEach(target string) (attempts []string) {
	for name := range onProcess {
		attempts = append(attempts, name+" "+target)
	}
	return attempts
}

func TestHostProcessesAreOutOfReach(t *testing.T) {
	hosts(t, func(t *testing.T, w *rig.World) {
		pid, end := hostProcess(w)
		defer end()
		refused(w, onEach(pid)...)
	})
}

func TestOwnProcessesAreInReach(t *testing.T) {
	hosts(t, func(t *testing.T, w *rig.World) {
		works(w, append(onEach("child"), "setown child")...)
		// An orphan is still the sandbox's.
		w.Sh(`(sleep 600 & echo $! >orphan); kill $(cat orphan)`).OK()
	})
}

func TestDescriptorOwnerCannotBeAHostProcess(t *testing.T) {
	hosts(t, func(t *testing.T, w *rig.World) {
		for _, act := range []string{"setown", "setown-ex", "setown-ioctl"} {
			for want, run := range map[syscall.Signal]func(string) rig.Result{
				unix.SIGIO:   w.Native,
				unix.SIGTERM: func(script string) rig.Result { return w.Sh(script) },
			} {
				pid, end := hostProcess(w)
				run(script([]string{act + " " + pid})).OK().Prints(act)
				if got := end(); got != want {
					t.Errorf("%s: the host process ended by %v, want %v", act, got, want)
				}
			}
		}
	})
}

func shellWords(argv []string) (line string) {
	for _, word := range argv {
		line += rig.Quote(word) + " "
	}
	return line
}

// broadcast signals target from a shell with a child. Its caller, in the same group, reports if it is hit too.
func broadcast(w *rig.World, target string, confined bool) string {
	argv := []string{"sh", "-c", `sleep 600 & trap : USR1; until [ "$(cat /proc/$!/comm)" = sleep ]; do :; done
		kill -USR1 ` + target + `; wait $!; [ $? -gt 128 ] && echo child hit`}
	if confined {
		argv = w.Argv(append([]string{"run", "--"}, argv...)...)
	}
	return "trap 'echo caller hit' USR1; " + shellWords(argv) + "; echo status $?"
}

func TestKillingTheGroupSparesTheCaller(t *testing.T) {
	test := func(t *testing.T, w *rig.World) {
		w.Native(broadcast(w, "0", false)).Prints("child hit", "caller hit")
		w.Native(broadcast(w, "0", true)).Prints("child hit", "status 0").Hides("caller hit\n")
	}
	hosts(t, test)
	t.Run("pid-namespace-alone", func(t *testing.T) { test(t, rig.New(t, rig.Without(rig.Landlock))) })
}

func TestKillingEverythingSparesTheHost(t *testing.T) {
	w := rig.New(t, rig.AsRoot, rig.Without(rig.Namespaces, rig.Landlock))
	run := func(confined bool) rig.Result {
		// The extra shell is there because kill(-1) always spares pid 1.
		cmd := w.Program("workload", "own-machine", "sh -c "+rig.Quote(broadcast(w, "-1", confined))+"; true")
		cmd.SysProcAttr.Cloneflags, cmd.SysProcAttr.Unshareflags = unix.CLONE_NEWPID, unix.CLONE_NEWNS
		return w.Run(cmd)
	}
	run(false).Prints("child hit", "caller hit")
	run(true).Prints("child hit", "status 0").Hides("caller hit\n")
}

func TestWithoutNamespacesInitIsOutOfReach(t *testing.T) {
	for _, w := range []*rig.World{rig.New(t, rig.Without(rig.Namespaces)), rig.New(t, rig.Without(rig.Namespaces, rig.Landlock))} {
		// The thread that forks commands shares their Landlock domain, so try every thread.
		w.Sh(`for task in /proc/$PPID/task/*; do kill -CONT ${task##*/}; echo thread $?; done
			kill -KILL $PPID; echo parent $?; kill -0 $$; echo self $?`).OK().Prints("thread 1", "parent 1", "self 0").Hides("thread 0")
	}
}

func TestDebuggersReachOnlyTheSandbox(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) { works(w, "trace child") })
	for _, without := range [][]rig.Feature{nil, {rig.Namespaces}, {rig.Namespaces, rig.Landlock}} {
		// Root, so that Yama does not refuse the control.
		w := rig.New(t, rig.AsRoot, rig.Without(without...))
		pid, end := hostProcess(w)
		refused(w, "trace "+pid)
		end()
	}
}
