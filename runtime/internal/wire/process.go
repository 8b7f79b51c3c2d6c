package wire

import (
	"os"
	"os/signal"
	"slices"

	"golang.org/x/sys/unix"
)

// InitName is argv[0] of a sandbox's init. Its one argument is its Namespaces, in decimal.
const InitName = "paddock-init"

// InitFD is where init finds its end of the connection.
const InitFD = 3

// The exit statuses that are not the command's own. From 126 up they are a shell's.
const (
	ExitGate          = 123
	ExitTimeout       = 124
	ExitRefused       = 125
	ExitNotExecutable = 126
	ExitNotFound      = 127
	ExitSignalBase    = 128
	ExitKilled        = ExitSignalBase + int(unix.SIGKILL)
)

// Namespaces is a set of CLONE_NEW flags.
type Namespaces uintptr

// AllNamespaces is every namespace that a sandbox uses.
const AllNamespaces Namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | PIDNamespace | NetworkNamespace | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS

// The namespaces that a sandbox can go without while it keeps the others.
const (
	PIDNamespace     Namespaces = unix.CLONE_NEWPID
	NetworkNamespace Namespaces = unix.CLONE_NEWNET
)

// Has reports whether any of other is in the set.
func (n Namespaces) Has(other Namespaces) bool { return n&other != 0 }

// RelayedSignals lists the signals that a launcher passes on to the command.
func RelayedSignals() []os.Signal {
	all := []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2,
		unix.SIGWINCH, unix.SIGTSTP, unix.SIGCONT}
	// What the caller ignores, as nohup does, stays ignored all the way down.
	return slices.DeleteFunc(all, signal.Ignored)
}
