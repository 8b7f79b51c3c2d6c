// Package guard keeps a sandbox away from the host's sockets, processes and
// System V objects where no namespace does. It answers seccomp notifications
// in the sandbox's init, and relies on no Landlock feature.
//
// A call is continued only if the decision rests on its registers alone.
// Memory and descriptors can change under a waiting call, so a call that
// depends on them is performed here, on copies.
package guard

import (
	"maps"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/notify"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/redirect"
)

// Config says what to guard.
type Config struct {
	// Plan gives the plan in force, which can be replaced during a run.
	Plan func() *policy.Plan
	// Enforcement says which calls are the guard's to judge.
	policy.Enforcement
	// Proxy takes the TCP connections that nothing else would. It is not valid on a shared network.
	Proxy netip.AddrPort
	// Reachable are the host's loopback addresses that accept TCP from inside.
	Reachable []netip.AddrPort
	// UnixPaths are the host's Unix sockets that accept connections from inside.
	UnixPaths []string
	// Redirects lead to the sandbox's own sockets where it has no mounts, or are nil.
	Redirects *redirect.Table
	// Host is nil unless a pid namespace hides the host's processes.
	Host *HostProcesses
	// Denied hears of each refusal. It is called concurrently, and may be nil.
	Denied func(op, target string, d policy.Decision)
}

type handlers = map[int32]notify.Handler

// Wrap returns the broker's handlers with the guards added. The calling
// process must be a subreaper whose only children are the sandbox's commands.
func Wrap(broker map[int32]notify.Handler, c Config) map[int32]notify.Handler {
	all := handlers{}
	maps.Copy(all, broker)
	if c.Denied == nil {
		c.Denied = func(string, string, policy.Decision) {}
	}
	if c.Sockets {
		guardSockets(all, c)
	} else {
		all[unix.SYS_CONNECT] = c.divertOnly
	}
	if c.Signals {
		guardSignals(all, c)
	}
	answerLiveness(all, c.Host)
	if c.Processes {
		guardScheduling(all, c)
	}
	if c.IPC {
		guardIPC(all)
	}
	return all
}

func refusal(rule, remedy string) policy.Decision {
	return policy.Decision{Action: policy.Deny, Rule: rule, Remedy: remedy}
}
