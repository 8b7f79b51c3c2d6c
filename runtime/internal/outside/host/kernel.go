// Package host gathers the facts about this machine that a plan is compiled from.
package host

import (
	"errors"
	"os"
	"strings"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/seccomp"
)

// Kernel tries Landlock and seccomp. It assumes that namespaces work, which only starting init can show.
func Kernel() policy.Host {
	facts := policy.Host{Namespaces: true, PIDNamespace: true}
	var name unix.Utsname
	if unix.Uname(&name) == nil {
		facts.Kernel = unix.ByteSliceToString(name.Release[:])
	}
	abi, err := ll.LandlockGetABIVersion()
	switch {
	case err == nil:
		facts.LandlockABI = abi
	case errors.Is(err, unix.EOPNOTSUPP) && os.Getenv("PADDOCK_SANDBOX") != "":
		facts.LandlockCause = "the paddock sandbox that this runs in hides it; that sandbox's own rules still hold"
	case errors.Is(err, unix.EOPNOTSUPP):
		facts.LandlockCause = "it is built in, but missing from the lsm= boot parameter"
	case errors.Is(err, unix.ENOSYS):
		facts.LandlockCause = "the kernel was built without it, or a seccomp filter hides it"
	default:
		facts.LandlockCause = "a seccomp filter or security module refuses it: " + err.Error()
	}
	filter, listener := seccomp.Support()
	facts.Seccomp, facts.Broker = filter == nil, filter == nil && listener == nil
	if err := errors.Join(filter, listener); err != nil {
		facts.BrokerCause, _, _ = strings.Cut(err.Error(), "\n")
	}
	return facts
}

// WithoutNamespaces records that the trial of namespaces failed so, and why that may be.
func WithoutNamespaces(facts policy.Host, failure string) policy.Host {
	facts.Namespaces, facts.PIDNamespace = false, false
	facts.NamespacesCause, facts.NamespacesRemedy = explainNamespaces(failure, readSetting)
	return facts
}

func readSetting(path string) string {
	content, _ := os.ReadFile(path)
	return strings.TrimSpace(string(content))
}

func explainNamespaces(failure string, setting func(path string) string) (cause, remedy string) {
	switch {
	case setting("/proc/sys/user/max_user_namespaces") == "0":
		return "user.max_user_namespaces is 0", "sudo sysctl user.max_user_namespaces=16384"
	case setting("/proc/sys/kernel/unprivileged_userns_clone") == "0":
		return "kernel.unprivileged_userns_clone is 0", "sudo sysctl kernel.unprivileged_userns_clone=1"
	case setting("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor restricts user namespaces (" + failure + ")",
			"install the .deb, or copy packaging/apparmor/paddock to /etc/apparmor.d, then: sudo apparmor_parser -r /etc/apparmor.d/paddock"
	case strings.Contains(setting("/proc/self/status"), "Seccomp:\t2"):
		return "a seccomp filter, such as a container's, refuses them (" + failure + ")",
			"give the container a seccomp profile that allows user namespaces and mounts"
	case strings.Contains(failure, unix.ENOSPC.Error()):
		return "a limit on the number of namespaces is reached", "raise the limits in /proc/sys/user"
	}
	return "the host refuses them (" + failure + ")", "allow user namespaces for paddock; they do not work in a chroot or on an initramfs root"
}
