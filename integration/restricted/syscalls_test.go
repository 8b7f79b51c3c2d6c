//go:build integration

package restricted

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func init() {
	// Every argument is invalid, so a kernel that gets the call does nothing.
	acts["call"] = func(args []string) error {
		const bad = ^uintptr(0) >> 1
		return errnoOf(unix.Syscall6(uintptr(number(args[0])), bad, bad, bad, bad, bad, bad))
	}
	acts["user-namespace"] = func([]string) error {
		cmd := exec.Command("true")
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}
		return cmd.Run()
	}
	acts["raw-socket"] = func([]string) error { _, err := unix.Socket(unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_TCP); return err }
	acts["type"] = func(args []string) error {
		request := unix.TIOCSTI | uintptr(number(args[0]))<<32
		return errnoOf(unix.Syscall(unix.SYS_IOCTL, 0, request, uintptr(unsafe.Pointer(new(byte)))))
	}
	acts["fixed-addresses"] = func([]string) error { return errnoOf(unix.Syscall(unix.SYS_PERSONALITY, 0x40000, 0, 0)) }
	acts["own-filter"] = func([]string) error {
		allow := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}
		filter := &unix.SockFprog{Len: 1, Filter: &allow}
		return errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
			errnoOf(unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(filter)))))
	}
}

func TestDangerousSyscallsAreRefused(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		for errno, calls := range map[string][]int{
			"EPERM":  {unix.SYS_MOUNT, unix.SYS_SETNS, unix.SYS_UNSHARE, unix.SYS_CHROOT},
			"ENOSYS": {unix.SYS_CLONE3},
		} {
			var attempts []string
			for _, nr := range calls {
				attempts = append(attempts, fmt.Sprint("call ", nr))
			}
			w.Native(script(attempts)).OK().Hides(errno)
			if r := w.Sh(script(attempts)).OK(); strings.Count(r.Stdout, ": "+errno+"\n") != len(calls) {
				t.Errorf("want %s from each: %v", errno, r)
			}
		}
	})
}

// What these answer natively depends on the kernel's configuration. None answers as the filter does.
func TestOptionalKernelInterfacesAreRefused(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		var attempts []string
		for _, nr := range []int{unix.SYS_BPF, unix.SYS_KEYCTL, unix.SYS_USERFAULTFD, unix.SYS_PERF_EVENT_OPEN, unix.SYS_OPEN_BY_HANDLE_AT} {
			attempts = append(attempts, fmt.Sprint("call ", nr))
		}
		w.Native(script(attempts)).OK().Hides("EPERM")
		if r := w.Sh(script(attempts)).OK(); strings.Count(r.Stdout, ": EPERM\n") != len(attempts) {
			t.Errorf("want EPERM from each: %v", r)
		}
		w.Sh(script([]string{fmt.Sprint("call ", unix.SYS_IO_URING_SETUP)})).OK().Prints(": ENOSYS")
	}, rig.AsRoot)
}

func TestRootGetsNoNamespaceOrRawSocket(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		refused(w, "raw-socket").Prints(": EAFNOSUPPORT")
		if w.Namespaces() {
			refused(w, "user-namespace")
		}
	}, rig.AsRoot)
}

func TestDebuggersAndBrowsersKeepTheirCalls(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) { works(w, "fixed-addresses", "own-filter") })
}

func TestTypingIntoTheTerminalIsRefused(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		attempts := []string{"type 0", "type 1"} // 1 sets bits that the kernel ignores
		onTerminal := func(cmd *exec.Cmd) rig.Result {
			master, terminal, err := pty.Open()
			rig.Must(t, err)
			defer master.Close()
			defer terminal.Close()
			cmd.Stdin, cmd.SysProcAttr.Setctty = terminal, true
			return w.Run(cmd)
		}
		expect(w, onTerminal(w.Program("sh", "-c", script(attempts))), true, attempts)
		// A kernel with dev.tty.legacy_tiocsti=0 would say EIO.
		onTerminal(w.ShCommand(script(attempts))).OK().Prints("type 0: EPERM", "type 1: EPERM")
	}, rig.AsRoot)
}
