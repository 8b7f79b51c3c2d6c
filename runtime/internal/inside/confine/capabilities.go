package confine

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// DropPrivileges leaves this thread no capability, and no way to gain one by exec.
func DropPrivileges() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("setting no_new_privs: %w", err)
	}
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		// EINVAL is the end of the list. Without CAP_SETPCAP the bounding set
		// must stay, and no_new_privs alone keeps exec from granting it.
		if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EPERM) {
			break
		}
		if err != nil {
			return fmt.Errorf("emptying the capability bounding set: %w", err)
		}
	}
	return KeepCapabilities()
}

// KeepCapabilities drops all of this thread's capabilities but these.
func KeepCapabilities(keep ...int) error {
	var sets [2]unix.CapUserData
	for _, capability := range keep {
		sets[capability/32].Permitted |= 1 << (capability % 32)
		sets[capability/32].Effective |= 1 << (capability % 32)
	}
	// An empty inheritable set empties the ambient one too.
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	return nil
}
