package rules

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/seccomp/internal/program"
)

const fileCalls = `
	access cachestat chdir chmod chown close close_range copy_file_range creat dup dup2 dup3 faccessat
	faccessat2 fadvise64 fallocate fchdir fchmod fchmodat fchmodat2 fchown fchownat fcntl fdatasync
	fgetxattr file_getattr flistxattr flock fremovexattr fsetxattr fstat fstatfs fsync ftruncate futimesat
	getcwd getdents getdents64 getxattr getxattrat inotify_add_watch inotify_init inotify_init1
	inotify_rm_watch ioctl lchown lgetxattr link linkat listxattr listxattrat llistxattr lremovexattr lseek
	lsetxattr lstat mkdir mkdirat mknod mknodat name_to_handle_at newfstatat open openat openat2 pipe pipe2
	pread64 preadv preadv2 pwrite64 pwritev pwritev2 read readahead readlink readlinkat readv removexattr
	rename renameat renameat2 rmdir sendfile setxattr splice stat statfs statx symlink symlinkat sync
	sync_file_range syncfs tee truncate umask unlink unlinkat utime utimensat utimes vmsplice write writev`

const waitingCalls = `
	alarm clock_getres clock_gettime clock_nanosleep epoll_create epoll_create1 epoll_ctl epoll_pwait
	epoll_pwait2 epoll_wait eventfd eventfd2 futex futex_requeue futex_wait futex_waitv futex_wake getitimer
	gettimeofday io_cancel io_destroy io_getevents io_pgetevents io_setup io_submit nanosleep pause poll
	ppoll pselect6 restart_syscall select setitimer time timer_create timer_delete timer_getoverrun
	timer_gettime timer_settime timerfd_create timerfd_gettime timerfd_settime times`

const memoryCalls = `
	brk get_mempolicy madvise map_shadow_stack mbind membarrier memfd_create mincore mlock mlock2 mlockall
	mmap mprotect mremap mseal msync munlock munlockall munmap pkey_alloc pkey_free pkey_mprotect
	remap_file_pages set_mempolicy set_mempolicy_home_node`

const processCalls = `
	arch_prctl capget capset clone execve execveat exit exit_group fork get_thread_area getcpu getegid
	geteuid getgid getgroups getpgid getpgrp getpid getppid getpriority getrandom getresgid getresuid
	getrlimit getrusage getsid gettid getuid ioprio_get ioprio_set landlock_add_rule landlock_create_ruleset
	landlock_restrict_self pidfd_open prctl prlimit64 rseq rseq_slice_yield sched_get_priority_max
	sched_get_priority_min sched_getaffinity sched_getattr sched_getparam sched_getscheduler
	sched_rr_get_interval sched_setaffinity sched_setattr sched_setparam sched_setscheduler sched_yield
	seccomp set_robust_list set_thread_area set_tid_address setfsgid setfsuid setgid setgroups setpgid
	setpriority setregid setresgid setresuid setreuid setrlimit setsid setuid sysinfo uname unshare uprobe
	uretprobe vfork wait4 waitid`

const signalCalls = `
	kill pidfd_send_signal rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo rt_sigreturn
	rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo sigaltstack signalfd signalfd4 tgkill tkill`

const socketCalls = `
	accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom recvmmsg recvmsg
	sendmmsg sendmsg sendto setsockopt shutdown`

const systemVCalls = `msgctl msgget msgrcv msgsnd semctl semget semop semtimedop shmat shmctl shmget`

const queueCalls = `mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink`

// tracingCalls act on another process, subject to the kernel's ptrace check.
const tracingCalls = `
	get_robust_list kcmp migrate_pages move_pages pidfd_getfd process_madvise process_vm_readv
	process_vm_writev ptrace`

// privilegedCalls answer EPERM, which is what their callers expect of a
// kernel that has them and says no.
const privilegedCalls = `
	acct add_key adjtimex bpf chroot clock_adjtime clock_settime delete_module fanotify_init fanotify_mark
	finit_module init_module ioperm iopl kexec_file_load kexec_load keyctl mount open_by_handle_at
	perf_event_open personality pivot_root quotactl quotactl_fd reboot request_key setdomainname
	sethostname setns settimeofday swapoff swapon syslog umount2 userfaultfd vhangup`

const namespaceFlags = unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC |
	unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET

// Values that x/sys lacks. They are the same on amd64 and arm64.
const (
	personalityQuery = 0xffffffff
	uname26          = 0x0020000
	addrNoRandomize  = 0x0040000

	ioprioWhoGroup = 2
	ioprioWhoUser  = 3

	fsSetVersion   = 0x40087602
	ext4SetVersion = 0x40086604
	fsSetXattr     = 0x401c5820
	fioSetOwn      = 0x8901
	userfaultfdNew = 0xaa00
)

// subvolumeRequests create, snapshot, destroy or unlock a subvolume.
func subvolumeRequests() []uint32 {
	const btrfs, btrfsArgs, bcachefs, bcachefsArgs = 0x94, 4096, 0xbc, 32
	writing := func(kind, number, size uint32) uint32 { return 1<<30 | size<<16 | kind<<8 | number }
	requests := []uint32{writing(btrfs, 26, 8), writing(bcachefs, 16, bcachefsArgs), writing(bcachefs, 17, bcachefsArgs)}
	for _, number := range []uint32{1, 14, 15, 23, 24, 63} {
		requests = append(requests, writing(btrfs, number, btrfsArgs))
	}
	return requests
}

// hazards refuses dangerous uses of calls that are otherwise allowed.
func hazards() []Rule {
	refuse := program.Errno(unix.EPERM)
	return slices.Concat(
		anyBit(refuse, "clone unshare", 0, namespaceFlags),
		// In clone this bit belongs to the exit signal.
		anyBit(refuse, "unshare", 0, unix.CLONE_NEWTIME),
		// The terminal is shared with the caller's shell.
		each(refuse, "ioctl", 1, unix.TIOCSTI, unix.TIOCLINUX, unix.TIOCSETD, unix.TIOCCONS),
		// These change files through a read-only descriptor, unseen by Landlock.
		each(refuse, "ioctl", 1, fsSetVersion, ext4SetVersion, unix.FS_IOC_ENABLE_VERITY, unix.FS_IOC_SET_ENCRYPTION_POLICY),
		each(refuse, "ioctl", 1, subvolumeRequests()...),
		each(refuse, "ioctl", 1, userfaultfdNew),
		// The process group holds the launcher and its caller, even across a pid namespace.
		each(refuse, "setpriority", 0, unix.PRIO_PGRP, unix.PRIO_USER),
		each(refuse, "ioprio_set", 0, ioprioWhoGroup, ioprioWhoUser),
	)
}

func allowed() []Rule {
	return slices.Concat(
		[]Rule{
			rule(program.Allow, fileCalls), rule(program.Allow, waitingCalls), rule(program.Allow, memoryCalls),
			rule(program.Allow, processCalls), rule(program.Allow, signalCalls), rule(program.Allow, socketCalls),
			rule(program.Allow, systemVCalls), rule(program.Allow, "shmdt"), rule(program.Allow, queueCalls),
			rule(program.Allow, tracingCalls),
			rule(program.Allow, "socket", is(0, unix.AF_NETLINK), is(2, unix.NETLINK_ROUTE)),
			rule(program.Allow, "socket", is(0, unix.AF_NETLINK), is(2, unix.NETLINK_SOCK_DIAG)),
		},
		each(program.Allow, "socket socketpair", 0, unix.AF_UNIX),
		internetSockets(program.Allow, 0, unix.IPPROTO_TCP, unix.IPPROTO_UDP, unix.IPPROTO_ICMP, unix.IPPROTO_ICMPV6),
		// Debuggers and sanitizers switch address randomisation off.
		each(program.Allow, "personality", 0, 0, uname26, addrNoRandomize, personalityQuery),
	)
}

// internetSockets matches IPv4 and IPv6 stream and datagram sockets of the given protocols.
func internetSockets(verdict program.Verdict, protocols ...uint32) []Rule {
	var rules []Rule
	for _, family := range []uint32{unix.AF_INET, unix.AF_INET6} {
		for _, kind := range []uint64{unix.SOCK_STREAM, unix.SOCK_DGRAM} {
			for _, protocol := range protocols {
				rules = append(rules, rule(verdict, "socket", is(0, family), socketType(kind), is(2, protocol)))
			}
		}
	}
	return rules
}

// socketType ignores SOCK_NONBLOCK and SOCK_CLOEXEC.
func socketType(kind uint64) Condition {
	return Condition{Arg: 1, Mask: 0xf, Value: kind}
}

// refused picks the errno for what allowed left over. Everything else gets
// ENOSYS, so that clone3, io_uring and the new mount calls have their callers
// fall back as on an older kernel.
func refused() []Rule {
	return []Rule{
		rule(program.Errno(unix.EPERM), privilegedCalls),
		rule(program.Errno(unix.EAFNOSUPPORT), "socket socketpair"),
	}
}
