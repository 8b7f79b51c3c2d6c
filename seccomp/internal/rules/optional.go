package rules

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/seccomp/internal/program"
)

const fileChangingCalls = `
	bind chmod chown creat fchmod fchmodat fchmodat2 fchown fchownat fremovexattr fsetxattr futimesat lchown
	link linkat lremovexattr lsetxattr mkdir mkdirat mknod mknodat openat2 removexattr rename renameat
	renameat2 rmdir setxattr symlink symlinkat truncate unlink unlinkat utime utimensat utimes`

const writingOpen = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC

func broker() []Rule {
	return slices.Concat(
		anyBit(program.Notify, "open", 1, writingOpen),
		anyBit(program.Notify, "openat", 2, writingOpen),
		each(program.Notify, "ioctl", 1, unix.FS_IOC_SETFLAGS, fsSetXattr),
		[]Rule{
			rule(program.Notify, fileChangingCalls),
			// A connection that nothing inside would answer can be a question for the person.
			rule(program.Notify, "connect"),
			// The ways of asking whether a process is alive.
			rule(program.Notify, "kill", is(1, 0)),
			rule(program.Notify, "pidfd_open getpgid getsid", isNot(0, 0)),
			// The broker remembers a caller's umask until it hears of a change.
			rule(program.Notify, "umask"),
			// The broker must hear when a program has finished with the stand-in for a protected file. That
			// has a watched number, or is the input or output of a program that a shell has started.
			rule(program.Notify, "close fstat newfstatat", among(0, program.FirstWatched, program.Watched)),
			rule(program.Notify, "close", among(0, 0, 2)),
			// A program that starts must find what the one before it wrote.
			rule(program.Notify, "set_tid_address"),
			// The broker would act outside a ruleset of the command's own.
			rule(program.Errno(unix.EOPNOTSUPP), "landlock_create_ruleset landlock_add_rule landlock_restrict_self"),
			// Were the broker gone, the kernel would let a newer listener answer in its place.
			rule(program.Errno(unix.EBUSY), "seccomp",
				is(0, unix.SECCOMP_SET_MODE_FILTER), has(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)),
		},
	)
}

// freeTimes comes before broker. It passes given times for an open file, as tar sets for each that it writes.
// The other forms stay with the broker, because undo would take what they leave for someone else's write.
func freeTimes() []Rule {
	noPath := Condition{Arg: 1, Mask: ^uint64(0)}
	return []Rule{rule(program.Allow, "utimensat", noPath, isNot(2, 0))}
}

// reads leaves out handles and folders, which give no file's content.
func reads() []Rule {
	// Each architecture's O_DIRECTORY is the other's O_DIRECT.
	const amd64Directory, arm64Directory = 0x10000, 0x4000
	opens := func(arch, call string, flags uint, directory uint64) Rule {
		r := rule(program.Notify, call, Condition{Arg: flags, Mask: unix.O_PATH | directory})
		r.Only = arch
		return r
	}
	return []Rule{opens("amd64", "open", 1, amd64Directory), opens("amd64", "openat", 2, amd64Directory), opens("arm64", "openat", 2, arm64Directory)}
}

// lookups are the calls that take a path and change nothing.
func lookups() []Rule {
	return []Rule{
		rule(program.Notify, `access chdir execve faccessat faccessat2 getxattr inotify_add_watch lgetxattr listxattr llistxattr
			lstat open openat readlink readlinkat stat statfs`),
		rule(program.Notify, "newfstatat", Condition{Arg: 3, Mask: unix.AT_EMPTY_PATH}),
		rule(program.Notify, "statx", Condition{Arg: 2, Mask: unix.AT_EMPTY_PATH}),
	}
}

// muted keeps a UDP socket from joining a group, which the kernel would announce on the network.
func muted() []Rule {
	var rules []Rule
	for _, option := range [][2]uint32{
		{unix.IPPROTO_IP, unix.IP_ADD_MEMBERSHIP}, {unix.IPPROTO_IP, unix.IP_ADD_SOURCE_MEMBERSHIP},
		{unix.IPPROTO_IP, unix.MCAST_JOIN_GROUP}, {unix.IPPROTO_IP, unix.MCAST_JOIN_SOURCE_GROUP},
		{unix.IPPROTO_IPV6, unix.IPV6_JOIN_GROUP}, {unix.IPPROTO_IPV6, unix.IPV6_JOIN_ANYCAST},
		{unix.IPPROTO_IPV6, unix.MCAST_JOIN_GROUP}, {unix.IPPROTO_IPV6, unix.MCAST_JOIN_SOURCE_GROUP},
	} {
		rules = append(rules, rule(program.Errno(unix.ENODEV), "setsockopt", is(1, option[0]), is(2, option[1])))
	}
	return rules
}

func dumpable() []Rule {
	return []Rule{rule(program.Errno(0), "prctl", is(0, unix.PR_SET_DUMPABLE), is(1, 0))}
}

func tracing() []Rule {
	return []Rule{rule(program.Errno(unix.EPERM), tracingCalls)}
}

// socketDetours closes the ways of picking a destination other than connect.
func socketDetours() []Rule {
	option := func(level, name uint32) Rule {
		return rule(program.Errno(unix.ENOPROTOOPT), "setsockopt", is(1, level), is(2, name))
	}
	return []Rule{
		rule(program.Errno(unix.EOPNOTSUPP), "sendto sendmmsg", has(3, unix.MSG_FASTOPEN)),
		rule(program.Errno(unix.EOPNOTSUPP), "sendmsg", has(2, unix.MSG_FASTOPEN)),
		option(unix.IPPROTO_TCP, unix.TCP_FASTOPEN_CONNECT),
		// Source routes send a packet to a first hop of the caller's choice.
		option(unix.IPPROTO_IP, unix.IP_OPTIONS),
		option(unix.IPPROTO_IPV6, unix.IPV6_RTHDR),
		option(unix.IPPROTO_IPV6, unix.IPV6_2292RTHDR),
		option(unix.IPPROTO_IPV6, unix.IPV6_2292PKTOPTIONS),
	}
}

func sockets() []Rule {
	return slices.Concat(
		[]Rule{
			rule(program.Notify, "bind connect listen"),
			rule(program.Notify, "socket", is(0, unix.AF_UNIX)),
			rule(program.Notify, "socket", is(0, unix.AF_NETLINK), is(2, unix.NETLINK_ROUTE)),
			rule(program.Notify, "socket", is(0, unix.AF_NETLINK), is(2, unix.NETLINK_SOCK_DIAG)),
			// For Unix sockets the kernel reads SOCK_RAW as SOCK_DGRAM.
			rule(program.Notify, "socketpair", is(0, unix.AF_UNIX), socketType(unix.SOCK_DGRAM)),
			rule(program.Notify, "socketpair", is(0, unix.AF_UNIX), socketType(unix.SOCK_RAW)),
		},
		internetSockets(program.Notify, 0, unix.IPPROTO_TCP, unix.IPPROTO_UDP, unix.IPPROTO_ICMP, unix.IPPROTO_ICMPV6),
	)
}

func socketsUnbrokered() []Rule {
	refuse := program.Errno(unix.EPROTONOSUPPORT)
	return []Rule{
		rule(refuse, "socket", is(0, unix.AF_INET), socketType(unix.SOCK_DGRAM)),
		rule(refuse, "socket", is(0, unix.AF_INET6), socketType(unix.SOCK_DGRAM)),
	}
}

func signals() []Rule {
	return slices.Concat(
		[]Rule{
			rule(program.Notify, "kill tkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_send_signal"),
			// Go preempts with SIGURG, which processes ignore by default. The
			// supervisor's forking thread sends it while stopping the world,
			// when no handler could answer.
			rule(program.Notify, "tgkill", isNot(2, uint32(unix.SIGURG))),
		},
		each(program.Notify, "fcntl", 1, unix.F_SETOWN, unix.F_SETOWN_EX),
		each(program.Notify, "ioctl", 1, fioSetOwn, unix.SIOCSPGRP),
	)
}

// signalsUnbrokered closes the one signal that leaves a pid namespace: the
// command's process group also holds whatever started paddock.
func signalsUnbrokered() []Rule {
	return []Rule{rule(program.Errno(unix.EPERM), "kill", is(0, 0))}
}

// processes notifies unless the target is 0, the caller itself.
func processes() []Rule {
	return []Rule{
		rule(program.Notify, "prlimit64 sched_setaffinity sched_setattr sched_setparam sched_setscheduler", isNot(0, 0)),
		rule(program.Notify, "setpriority ioprio_set", isNot(1, 0)),
	}
}

func ipc(systemV program.Verdict) []Rule {
	return []Rule{rule(systemV, systemVCalls), rule(program.Errno(unix.ENOSYS), queueCalls)}
}

// worker is for init's threads that read a command's arguments. They never start or trace a program.
func worker() []Rule {
	return []Rule{
		rule(program.Errno(unix.EPERM), "execve execveat fork vfork ptrace"),
		rule(program.Errno(unix.EPERM), "clone", Condition{Arg: 0, Mask: unix.CLONE_THREAD}),
	}
}
