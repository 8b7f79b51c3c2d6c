//go:build integration

package rig

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Feature is something that an outer seccomp filter really takes away from paddock.
type Feature string

const (
	// Namespaces are refused as Docker's default filter refuses them, with the calls that go too.
	Namespaces Feature = "namespaces"
	// Mounts are refused though namespaces can be made, as under Ubuntu's AppArmor rule.
	Mounts Feature = "mounts"
	// Landlock answers ENOSYS, as on a kernel built without it.
	Landlock Feature = "landlock"
	// Listener makes seccomp refuse WAIT_KILLABLE_RECV, as kernels before 5.19 do.
	Listener Feature = "listener"
	// Honesty makes applying Landlock report success and do nothing.
	Honesty Feature = "honesty"
)

// refusal answers a syscall with errno; if mask is set, only when argument arg has one of its bits.
type refusal struct {
	nr    uint32
	errno unix.Errno
	arg   uint32
	mask  uint32
}

func refusals(feature Feature) []refusal {
	all := func(errno unix.Errno, calls ...uint32) (list []refusal) {
		for _, nr := range calls {
			list = append(list, refusal{nr: nr, errno: errno})
		}
		return list
	}
	mounting := []uint32{unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_OPEN_TREE,
		unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN, unix.SYS_FSMOUNT, unix.SYS_MOUNT_SETATTR}
	switch feature {
	case Namespaces:
		const newNamespace = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
			unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP
		return append(all(unix.EPERM, append(mounting, unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_PIDFD_GETFD, unix.SYS_KCMP)...),
			refusal{nr: unix.SYS_CLONE3, errno: unix.ENOSYS},
			refusal{nr: unix.SYS_CLONE, errno: unix.EPERM, mask: newNamespace})
	case Mounts:
		return all(unix.EACCES, mounting...)
	case Landlock:
		return all(unix.ENOSYS, unix.SYS_LANDLOCK_CREATE_RULESET, unix.SYS_LANDLOCK_ADD_RULE, unix.SYS_LANDLOCK_RESTRICT_SELF)
	case Honesty:
		return all(0, unix.SYS_LANDLOCK_RESTRICT_SELF)
	case Listener:
		return []refusal{{nr: unix.SYS_SECCOMP, errno: unix.EINVAL, arg: 1, mask: unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV}}
	}
	return nil
}

func init() { Workload("without", execWithout) }

// execWithout takes a comma-separated list of features, then the command.
func execWithout(args []string) error {
	const load, argsOffset = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, 16
	var program []unix.SockFilter
	for feature := range strings.SplitSeq(args[0], ",") {
		for _, r := range refusals(Feature(feature)) {
			var argumentTest []unix.SockFilter
			if r.mask != 0 {
				argumentTest = []unix.SockFilter{
					{Code: load, K: argsOffset + 8*r.arg},
					{Code: unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K, K: r.mask, Jf: 1},
				}
			}
			program = append(program, unix.SockFilter{Code: load},
				unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: r.nr, Jf: uint8(len(argumentTest) + 1)})
			program = append(program, argumentTest...)
			program = append(program, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(r.errno)})
		}
	}
	program = append(program, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})

	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	header := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&header))); errno != 0 {
		return fmt.Errorf("loading the outer filter: %w", errno)
	}
	return unix.Exec(args[1], args[1:], os.Environ())
}
