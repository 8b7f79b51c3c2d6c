package seccomp

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/seccomp/internal/emulate"
	"github.com/paddock-sandbox/paddock/seccomp/internal/program"
	"github.com/paddock-sandbox/paddock/seccomp/internal/rules"
)

func eachArch(t *testing.T, test func(t *testing.T, arch rules.Arch, numbers map[string]uint32)) {
	for _, arch := range rules.Arches() {
		t.Run(arch.Name, func(t *testing.T) {
			numbers, err := arch.Numbers()
			if err != nil {
				t.Fatal(err)
			}
			test(t, arch, numbers)
		})
	}
}

// emulated is the command's two filters, stacked as the kernel does: the lower action wins, and else the later filter.
func emulated(t *testing.T, arch rules.Arch, f policy.Filters) func(emulate.Call) program.Verdict {
	t.Helper()
	base, command := emulatedStages(t, arch, baseStages()...), emulatedStages(t, arch, stagesOf(f)...)
	action := func(v program.Verdict) int32 { return int32(v & unix.SECCOMP_RET_ACTION_FULL) }
	return func(c emulate.Call) program.Verdict {
		first, second := base(c), command(c)
		if action(first) < action(second) {
			return first
		}
		return second
	}
}

func emulatedStages(t *testing.T, arch rules.Arch, stages ...program.Stage) func(emulate.Call) program.Verdict {
	t.Helper()
	filter, err := program.Link(arch.Name, stages...)
	if err != nil {
		t.Fatal(err)
	}
	machine, err := emulate.New(filter)
	if err != nil {
		t.Fatal(err)
	}
	return func(c emulate.Call) program.Verdict {
		verdict, err := machine.Run(c)
		if err != nil {
			t.Fatal(err)
		}
		return verdict
	}
}

func everyFilters() []policy.Filters {
	var all []policy.Filters
	for n := range 1 << 8 {
		bit := func(i int) bool { return n>>i&1 == 1 }
		all = append(all, policy.Filters{Broker: bit(0), Sockets: bit(1), Signals: bit(2), Processes: bit(3), IPC: bit(4), Tracing: bit(5), Dumpable: bit(6), Reads: bit(7),
			Lookups: bit(0) && bit(6), Muted: bit(0) && bit(1), FreeTimes: bit(0) && bit(7)})
	}
	return all
}

func TestProgramsFollowTheRules(t *testing.T) {
	eachArch(t, func(t *testing.T, arch rules.Arch, numbers map[string]uint32) {
		for _, stage := range rules.Stages() {
			filter, err := program.Link(arch.Name, stage.Name)
			if err != nil {
				t.Fatal(err)
			}
			if err := emulate.Compare(filter, stage, arch, numbers); err != nil {
				t.Errorf("%s is stale; run go generate ./seccomp/...: %v", stage.Name, err)
			}
		}
	})
}

// A misspelt name would be dropped as a call that the architecture lacks.
func TestRulesNameRealCalls(t *testing.T) {
	numbers, err := rules.Arches()[0].Numbers()
	if err != nil {
		t.Fatal(err)
	}
	for _, stage := range rules.Stages() {
		for _, rule := range stage.Rules {
			for _, name := range rule.Calls {
				if _, exists := numbers[name]; !exists {
					t.Errorf("stage %s names %q", stage.Name, name)
				}
			}
		}
	}
}

func TestOnlyAFolderIsOpenedUnjudged(t *testing.T) {
	eachArch(t, func(t *testing.T, arch rules.Arch, numbers map[string]uint32) {
		verdictOf := emulated(t, arch, policy.Filters{Broker: true, Reads: true})
		directory := map[string]uint64{"amd64": 0x10000, "arm64": 0x4000}[arch.Name]
		for flag := uint64(1); flag < unix.O_PATH; flag <<= 1 {
			call := emulate.Call{Arch: arch.Audit, Number: numbers["openat"], Args: [6]uint64{2: flag}}
			if got := verdictOf(call); (got == program.Allow) != (flag == directory) {
				t.Errorf("flag %#x gets %#x", flag, got)
			}
		}
	})
}

func TestVerdicts(t *testing.T) {
	const high = 0xdead << 32
	type args = [6]uint64
	var (
		allow, notify = program.Allow, program.Notify
		eperm, enosys = program.Errno(unix.EPERM), program.Errno(unix.ENOSYS)
		noFamily      = program.Errno(unix.EAFNOSUPPORT)
		unsupported   = program.Errno(unix.EOPNOTSUPP)
		base, broker  = policy.Filters{}, policy.Filters{Broker: true}
		reading       = policy.Filters{Broker: true, Reads: true}
		guarded       = policy.Filters{Broker: true, Sockets: true, Signals: true, Processes: true, IPC: true}
	)
	cases := []struct {
		filters policy.Filters
		calls   string
		args    args
		want    program.Verdict
	}{
		{base, "read openat execve fchmodat2 ptrace connect kill shmget mq_open landlock_restrict_self", args{}, allow},
		{broker, "openat", args{}, allow},
		{reading, "openat", args{}, notify},
		{reading, "openat", args{0, 0, unix.O_PATH}, allow},
		{base, "mount pivot_root chroot setns bpf keyctl add_key userfaultfd perf_event_open open_by_handle_at", args{}, eperm},
		{base, "clone3 io_uring_setup fsopen open_tree mount_setattr setxattrat removexattrat file_setattr", args{}, enosys},
		{base, "clone unshare", args{unix.CLONE_NEWUSER | unix.CLONE_FS}, eperm},
		{base, "clone unshare", args{unix.CLONE_FS}, allow},
		{base, "ioctl", args{0, unix.TIOCSTI}, eperm},
		{base, "ioctl", args{0, high | unix.TIOCSTI}, eperm},
		{base, "ioctl", args{0, high | unix.TIOCLINUX}, eperm},
		{base, "ioctl", args{0, unix.TIOCGWINSZ}, allow},
		{base, "socket", args{unix.AF_INET6, unix.SOCK_STREAM | unix.SOCK_CLOEXEC}, allow},
		{base, "socket", args{unix.AF_INET, unix.SOCK_DGRAM}, allow},
		{base, "socket", args{unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_ROUTE}, allow},
		{base, "socket", args{unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_NETFILTER}, noFamily},
		{base, "socket socketpair", args{high | unix.AF_VSOCK, unix.SOCK_STREAM}, noFamily},
		{base, "socket", args{unix.AF_ALG, unix.SOCK_SEQPACKET}, noFamily},
		{base, "socket", args{unix.AF_INET, unix.SOCK_PACKET}, noFamily},
		{base, "setpriority", args{unix.PRIO_PGRP}, eperm},
		{base, "personality", args{0x0400000}, eperm},
		{base, "personality", args{0xffffffff}, allow},
		{broker, "openat", args{0, 0, unix.O_RDONLY | unix.O_CLOEXEC}, allow},
		{broker, "openat", args{0, 0, high | unix.O_WRONLY}, notify},
		{broker, "openat", args{0, 0, unix.O_RDWR}, notify},
		{broker, "openat", args{0, 0, unix.O_CREAT}, notify},
		{broker, "openat", args{0, 0, unix.O_TRUNC}, notify},
		{broker, "openat2 mkdirat unlinkat renameat2 fchmodat2 fchown utimensat fsetxattr bind", args{}, notify},
		{broker, "close fstat newfstatat set_tid_address", args{high | 1023}, notify},
		{broker, "close fstat newfstatat", args{991}, allow},
		{broker, "close", args{1}, notify},
		{broker, "utimensat", args{3, 0, 8}, notify},
		{policy.Filters{Broker: true, FreeTimes: true}, "utimensat", args{3, 0, 8}, allow},
		{policy.Filters{Broker: true, FreeTimes: true}, "utimensat", args{3, high, 8}, notify},
		{policy.Filters{Broker: true, FreeTimes: true}, "utimensat", args{3}, notify},
		{broker, "close", args{2}, allow},
		{broker, "ioctl", args{0, high | unix.FS_IOC_SETFLAGS}, notify},
		{broker, "ioctl", args{0, unix.TIOCSTI}, eperm},
		{broker, "landlock_create_ruleset", args{}, unsupported},
		{broker, "seccomp", args{unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER}, program.Errno(unix.EBUSY)},
		{broker, "seccomp", args{unix.SECCOMP_SET_MODE_FILTER}, allow},
		{broker, "connect", args{}, notify},
		{broker, "listen kill", args{1, 9}, allow},
		{broker, "kill pidfd_open getpgid getsid", args{1, high}, notify},
		{broker, "openat newfstatat statx execve chdir", args{3}, allow},
		{policy.Filters{Broker: true, Lookups: true}, "openat newfstatat statx execve chdir", args{3}, notify},
		{policy.Filters{Broker: true, Lookups: true}, "newfstatat statx", args{3, 0, unix.AT_EMPTY_PATH, unix.AT_EMPTY_PATH}, allow},
		{policy.Filters{Muted: true}, "setsockopt", args{3, unix.IPPROTO_IP, unix.IP_ADD_MEMBERSHIP}, program.Errno(unix.ENODEV)},
		{guarded, "connect listen kill tkill tgkill pidfd_send_signal shmat semop msgget", args{}, notify},
		{guarded, "socket", args{high | unix.AF_INET, unix.SOCK_DGRAM | unix.SOCK_NONBLOCK}, notify},
		{guarded, "socket", args{unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP}, noFamily},
		{guarded, "socket", args{unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_SCTP}, noFamily},
		{guarded, "socket", args{unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_TCP}, noFamily},
		{guarded, "socketpair", args{unix.AF_UNIX, unix.SOCK_RAW}, notify},
		{guarded, "socketpair", args{unix.AF_UNIX, unix.SOCK_STREAM}, allow},
		{guarded, "sendto sendmmsg", args{0, 0, 0, unix.MSG_FASTOPEN}, unsupported},
		{guarded, "sendmsg", args{0, 0, unix.MSG_FASTOPEN}, unsupported},
		{guarded, "tgkill", args{1, 1, uint64(unix.SIGURG)}, allow},
		{guarded, "fcntl", args{0, high | unix.F_SETOWN}, notify},
		{guarded, "prlimit64 sched_setaffinity setpriority ioprio_set fcntl", args{}, allow},
		{guarded, "prlimit64 sched_setaffinity", args{1}, notify},
		{guarded, "setpriority", args{unix.PRIO_PROCESS, 1}, notify},
		{guarded, "mq_open mq_unlink", args{}, enosys},
		{policy.Filters{Sockets: true}, "socket", args{unix.AF_INET6, unix.SOCK_DGRAM}, program.Errno(unix.EPROTONOSUPPORT)},
		{policy.Filters{Signals: true}, "kill", args{high}, eperm},
		{policy.Filters{Signals: true}, "kill", args{1}, allow},
		{policy.Filters{IPC: true}, "shmat", args{}, enosys},
		{policy.Filters{Tracing: true}, "ptrace process_vm_writev pidfd_getfd", args{}, eperm},
		{policy.Filters{Dumpable: true}, "prctl", args{high | unix.PR_SET_DUMPABLE, 0}, program.Errno(0)},
		{policy.Filters{Dumpable: true}, "prctl", args{unix.PR_SET_DUMPABLE, 1}, allow},
	}
	eachArch(t, func(t *testing.T, arch rules.Arch, numbers map[string]uint32) {
		for _, c := range cases {
			run := emulated(t, arch, c.filters)
			for name := range strings.FieldsSeq(c.calls) {
				number, exists := numbers[name]
				if got := run(emulate.Call{Arch: arch.Audit, Number: number, Args: c.args}); !exists || got != c.want {
					t.Errorf("%+v: %s%#x = %#x, want %#x", c.filters, name, c.args, got, c.want)
				}
			}
		}
	})
}

func TestOtherABIsAreKilled(t *testing.T) {
	const x32 = 0x40000000
	eachArch(t, func(t *testing.T, arch rules.Arch, _ map[string]uint32) {
		run := emulated(t, arch, policy.Filters{Broker: true})
		for number := range uint32(600) {
			for _, c := range []emulate.Call{
				{Arch: unix.AUDIT_ARCH_I386, Number: number},
				{Arch: unix.AUDIT_ARCH_ARM, Number: number},
				{Arch: arch.Audit, Number: x32 | number},
			} {
				if got := run(c); got != program.Kill && (arch.Name == "amd64" || got != program.Errno(unix.ENOSYS)) {
					t.Fatalf("%+v = %#x", c, got)
				}
			}
		}
	})
}

func TestOptionsOnlyTighten(t *testing.T) {
	eachArch(t, func(t *testing.T, arch rules.Arch, _ map[string]uint32) {
		base := emulated(t, arch, policy.Filters{})
		for _, f := range everyFilters() {
			run := emulated(t, arch, f)
			for number := range uint32(500) {
				c := emulate.Call{Arch: arch.Audit, Number: number, Args: [6]uint64{1, 1, 1}}
				got := run(c)
				opens := slices.Contains([]program.Verdict{program.Allow, program.Notify}, got)
				if got == program.Next || got == program.Notify && !f.Broker || opens && base(c) != program.Allow {
					t.Fatalf("%+v: syscall %d = %#x", f, number, got)
				}
			}
		}
	})
}

func TestWorkersStartThreadsButNoPrograms(t *testing.T) {
	eachArch(t, func(t *testing.T, arch rules.Arch, numbers map[string]uint32) {
		run := emulatedStages(t, arch, program.Worker)
		for _, name := range []string{"execve", "execveat", "clone", "ptrace"} {
			if got := run(emulate.Call{Arch: arch.Audit, Number: numbers[name]}); got != program.Errno(unix.EPERM) {
				t.Errorf("%s = %#x", name, got)
			}
		}
		if got := run(emulate.Call{Arch: arch.Audit, Number: numbers["clone"], Args: [6]uint64{unix.CLONE_THREAD | unix.CLONE_VM}}); got != program.Allow {
			t.Errorf("a new thread = %#x", got)
		}
	})
}
