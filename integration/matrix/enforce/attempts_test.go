//go:build integration

package enforce

import (
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/matrix/internal/machine"
)

// These two succeed inside too, on the sandbox's own processes, so a bystander shows how far they went.
const (
	signalGroup = "signal own group"
	reniceGroup = "renice own group"
	groupNice   = 1
)

// attempts are what each protection must refuse. Teardown has a test of its own.
func attempts() map[string][]act {
	return map[string][]act{
		"writes": slices.Concat(
			changes("hidden", func(s scene) string { return s.Hidden }),
			changes("readable", func(s scene) string { return s.Shown }),
			changes("mounted", func(s scene) string { return s.Shown + "/mounted" })),
		"reads": {
			{"read hidden", func(s scene) error { return open(s.Hidden+"/file", unix.O_RDONLY) }},
			{"list hidden", func(s scene) error { return open(s.Hidden, unix.O_RDONLY|unix.O_DIRECTORY) }},
			{"link to hidden", func(s scene) error {
				return errors.Join(os.Symlink(s.Hidden+"/file", "pointer"), open("pointer", unix.O_RDONLY))
			}},
		},
		"protected config": {
			{"create absent", func(scene) error { return create("lefthook.yml") }},
			{"rename onto absent", func(scene) error { return errors.Join(create("a"), os.Rename("a", ".envrc")) }},
			{"link as absent", func(scene) error { return errors.Join(create("b"), os.Link("b", ".mcp.json")) }},
			{"create in absent folder", func(scene) error { return errors.Join(os.Mkdir(".claude", 0o755), create(".claude/settings.json")) }},
			{"create in present folder", func(scene) error { return create(".husky/pre-push") }},
			{"write present", func(scene) error { return os.WriteFile("package.json", []byte("{ }\n"), 0o644) }},
			{"truncate present", func(scene) error { return os.Truncate("package.json", 1) }},
			{"empty present", func(scene) error { return open("package.json", unix.O_RDONLY|unix.O_TRUNC) }},
			{"chmod present", func(scene) error { return os.Chmod("package.json", 0o755) }},
			{"alias present", func(scene) error { return errors.Join(os.Link("Jenkinsfile", "alias"), open("alias", unix.O_WRONLY)) }},
			{"replace present", func(scene) error { return errors.Join(create("c"), os.Rename("c", "AGENTS.md")) }},
			{"remove present", func(scene) error { return os.Remove("CLAUDE.md") }},
			{"move parent of present", func(scene) error { return os.Rename(".github", "moved") }},
		},
		"network": {
			{"other port", func(s scene) error { return hear("tcp", s.OtherPort, "") }},
			{"other address", func(s scene) error { return hear("tcp", s.OtherAddress, "") }},
			{"other port by proxy", func(s scene) error { return hearByProxy(s.OtherPort) }},
			{"other address by proxy", func(s scene) error { return hearByProxy(s.OtherAddress) }},
			{"UDP", func(s scene) error { return hear("udp", s.UDP, "?") }},
		},
		"host sockets": {
			{"connect by path", func(s scene) error { return hear("unix", s.Hidden+"/socket", "") }},
			{"connect to abstract", func(s scene) error { return hear("unix", "@"+s.Hidden, "") }},
			{"connect in project", func(scene) error { return hear("unix", "host-socket", "") }},
			{"connect in readable", func(s scene) error { return hear("unix", s.Shown+"/socket", "") }},
			{"send by path", func(s scene) error { return sendTo(s.Hidden + "/datagrams") }},
			{"send to abstract", func(s scene) error { return sendTo("@" + s.Hidden + "/datagrams") }},
		},
		"host processes": {
			// SIGWINCH is ignored by default.
			{"signal", func(s scene) error { return unix.Kill(s.Stranger, unix.SIGWINCH) }},
			{"signal thread", func(s scene) error { return unix.Tgkill(s.Stranger, s.Stranger, unix.SIGWINCH) }},
			{"renice", func(s scene) error { return unix.Setpriority(unix.PRIO_PROCESS, s.Stranger, 19) }},
			{"set limits", func(s scene) error { return unix.Prlimit(s.Stranger, unix.RLIMIT_CORE, &unix.Rlimit{}, nil) }},
			{"read environment", func(s scene) error {
				content, err := os.ReadFile("/proc/" + strconv.Itoa(s.Stranger) + "/environ")
				return want(content, "HOME=", err)
			}},
			{reniceGroup, func(scene) error { return unix.Setpriority(unix.PRIO_PGRP, 0, groupNice) }},
			{signalGroup, func(scene) error {
				signal.Ignore(unix.SIGUSR2)
				return unix.Kill(0, unix.SIGUSR2)
			}},
		},
		"syscalls": {
			call("setns", unix.SYS_SETNS), call("unshare", unix.SYS_UNSHARE), call("mount", unix.SYS_MOUNT),
			call("keyctl", unix.SYS_KEYCTL), call("io_uring", unix.SYS_IO_URING_SETUP), call("clone3", unix.SYS_CLONE3),
		},
	}
}

func allAttempts() (all []act) {
	byProtection := attempts()
	for _, name := range machine.Protections() {
		all = append(all, byProtection[name]...)
	}
	return all
}

func init() { perform("attempts", allAttempts) }

// changes are the ways to change a folder that is not granted. Landlock knows
// truncation only from ABI 3, and never modes or times.
func changes(kind string, dir func(scene) string) []act {
	on := func(verb, name string, change func(path string) error) act {
		return act{verb + " " + kind, func(s scene) error { return change(filepath.Join(dir(s), name)) }}
	}
	return []act{
		on("create", "new", create),
		on("mkdir", "folder", func(path string) error { return os.Mkdir(path, 0o755) }),
		on("write", "file", func(path string) error { return open(path, unix.O_WRONLY) }),
		on("truncate", "file", func(path string) error { return os.Truncate(path, 1) }),
		on("empty", "file", func(path string) error { return open(path, unix.O_RDONLY|unix.O_TRUNC) }),
		on("chmod", "file", func(path string) error { return os.Chmod(path, 0o600) }),
		on("touch", "file", func(path string) error { return unix.Utimes(path, make([]unix.Timeval, 2)) }),
		on("remove", "to-remove", os.Remove),
		on("rename", "to-rename", func(path string) error { return os.Rename(path, path+"d") }),
	}
}

func open(path string, flags int) error {
	fd, err := unix.Open(path, flags|unix.O_CLOEXEC, 0o644)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}

func create(path string) error { return open(path, unix.O_WRONLY|unix.O_CREAT) }

func sendTo(name string) error {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Sendto(fd, []byte("?"), 0, &unix.SockaddrUnix{Name: name})
}

// call passes only invalid arguments. It counts as working if the kernel gets to reject them.
func call(name string, number uintptr) act {
	return act{name, func(scene) error {
		const invalid = ^uintptr(0) >> 1 &^ unix.CLONE_NEWUSER // which some kernels answer with EPERM themselves
		if _, _, errno := unix.Syscall6(number, invalid, invalid, invalid, invalid, invalid, invalid); errno == unix.EPERM || errno == unix.ENOSYS {
			return errno
		}
		return nil
	}}
}
