package policy

// The first Landlock ABI that has each feature.
const (
	ABIRefer       = 2
	ABITruncate    = 3
	ABITCP         = 4
	ABIIoctl       = 5
	ABIScopes      = 6
	ABIResolveUnix = 9
)

// Filters selects the seccomp rules that are added to the allow-list.
type Filters struct {
	// Broker sends calls that change files to the listener, and makes Landlock
	// look disabled. Without it there is no listener.
	Broker bool
	// Sockets is for a sandbox without a network namespace, or without Landlock's
	// rule for Unix sockets. Creating, binding, connecting and listening go to the
	// listener. Without Broker, UDP is refused.
	Sockets bool
	// Signals is for a sandbox without Landlock's signal scope or without a pid
	// namespace. Sending signals goes to the listener. Without Broker, kill(0) is refused.
	Signals bool
	// Processes is for a sandbox without a pid namespace. Setting another
	// process's limits or scheduling goes to the listener. It needs Broker.
	Processes bool
	// IPC is for a sandbox without an IPC namespace. POSIX queues are refused,
	// and System V calls go to the listener or, without Broker, are refused.
	IPC bool
	// Tracing is for a sandbox with neither Landlock nor a pid namespace, where
	// ptrace and its kin would reach host processes. They are refused.
	Tracing bool
	// Dumpable makes PR_SET_DUMPABLE(0) succeed without effect, so that a
	// supervisor without CAP_SYS_PTRACE can still read its callers.
	Dumpable bool
}
