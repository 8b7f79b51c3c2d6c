package confine

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"
)

// EmptyBoundingSet keeps what this thread forks from ever gaining a capability by exec.
func EmptyBoundingSet() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("setting no_new_privs: %w", err)
	}
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		// EINVAL is the end of the list. Without CAP_SETPCAP the bounding set
		// must stay, and no_new_privs alone keeps exec from granting it.
		if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EPERM) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("emptying the capability bounding set: %w", err)
		}
	}
}

// KeepCapabilities drops all of this thread's capabilities but these.
func KeepCapabilities(keep ...int) error {
	if err := unix.Capset(header(), &only(keep)[0]); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	return nil
}

// KeepInEveryThread is KeepCapabilities for the whole process, whose threads must all still have the same ones.
func KeepInEveryThread(keep ...int) error {
	var held [2]unix.CapUserData
	if err := unix.Capget(header(), &held[0]); err != nil {
		return fmt.Errorf("reading capabilities: %w", err)
	}
	if held == [2]unix.CapUserData{} {
		return nil
	}
	// Each call stops every thread, so only the worst goes from the bounding set. no_new_privs makes the rest of it moot.
	if _, _, errno := psx.Syscall3(unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, unix.CAP_SYS_ADMIN, 0); errno != 0 && errno != unix.EPERM {
		return fmt.Errorf("dropping CAP_SYS_ADMIN from the bounding set: %w", errno)
	}
	if _, _, errno := psx.Syscall3(unix.SYS_CAPSET, uintptr(unsafe.Pointer(header())), uintptr(unsafe.Pointer(only(keep))), 0); errno != 0 {
		return fmt.Errorf("dropping capabilities: %w", errno)
	}
	return nil
}

func header() *unix.CapUserHeader {
	return &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
}

// only leaves the inheritable set empty, which empties the ambient one too.
func only(capabilities []int) *[2]unix.CapUserData {
	var sets [2]unix.CapUserData
	for _, capability := range capabilities {
		sets[capability/32].Permitted |= 1 << (capability % 32)
		sets[capability/32].Effective |= 1 << (capability % 32)
	}
	return &sets
}
