package initctl

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// forkInit starts init in its namespaces. This is step 1 in inside/initproc/privileges.go.
//
// The ids are mapped after exec. Go would do that between fork and exec, for which it must
// copy the whole address space, and that costs a tenth of a launch.
func forkInit(binary string, namespaces wire.Namespaces, fds []uintptr) (int, error) {
	if namespaces == 0 {
		return fork(binary, wire.InitName, namespaces, fds, nil)
	}
	pid, err := fork(binary, wire.InitName, namespaces, fds, &syscall.SysProcAttr{
		Cloneflags: uintptr(namespaces) | unix.CLONE_VM | unix.CLONE_VFORK,
		// Until it is mapped even root loses its capabilities at exec, unless they are ambient.
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE,
			unix.CAP_SYS_PTRACE, unix.CAP_SETPCAP, unix.CAP_DAC_READ_SEARCH, unix.CAP_DAC_OVERRIDE},
	})
	if err != nil {
		return 0, err
	}
	if err := mapIDs(pid); err != nil {
		_ = unix.Kill(pid, unix.SIGKILL)
		reap(pid)
		return 0, err
	}
	return pid, nil
}

func mapIDs(pid int) error {
	for _, setting := range [][2]string{
		{"setgroups", "deny"},
		{"gid_map", identity(os.Getegid(), "gid_map", unix.CAP_SETGID)},
		{"uid_map", identity(os.Geteuid(), "uid_map", unix.CAP_SETUID)},
	} {
		fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/"+setting[0], unix.O_WRONLY|unix.O_CLOEXEC, 0)
		if err == nil {
			_, err = unix.Write(fd, []byte(setting[1]))
			unix.Close(fd)
		}
		if err != nil {
			return fmt.Errorf("writing %s: %w", setting[0], err)
		}
	}
	return nil
}

// identity maps the caller's id to itself. Root maps every id it has, so that files show their real owners.
func identity(own int, file string, capability int) string {
	single := fmt.Sprintf("%d %[1]d 1\n", own)
	var sets [2]unix.CapUserData
	if os.Geteuid() != 0 || unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) != nil ||
		sets[0].Effective&(1<<capability) == 0 {
		return single
	}
	content, err := os.ReadFile("/proc/self/" + file)
	if err != nil {
		return single
	}
	var ranges strings.Builder
	for line := range strings.Lines(string(content)) {
		if fields := strings.Fields(line); len(fields) == 3 {
			fmt.Fprintf(&ranges, "%s %[1]s %s\n", fields[0], fields[2])
		}
	}
	return ranges.String()
}

// withExtraSlack runs fork on a thread that passes wire.ExtraSlack on to its child.
func withExtraSlack(fork func() (int, error)) (int, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	wire.ShiftSlack(wire.ExtraSlack)
	defer wire.ShiftSlack(-wire.ExtraSlack)
	return fork()
}
