package wire

import (
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
)

// MainID is the ID of the command whose end ends the sandbox.
const MainID = 1

// Message has one of its pointers set.
type Message struct {
	// ID ties the messages about one process or one dial together.
	ID int

	// To init.
	Setup   *Setup
	Spawn   *Spawn
	Signal  *Signal
	Stop    *Stop
	Dial    *Dial
	Replan  *Replan
	Answer  *Answer
	Join    *Join
	Journal *Journal

	// To the mounter.
	Mounting *Mounting

	// From init.
	Hello   *Hello
	Reply   *Reply
	Status  *Status
	Events  *Events
	Closing *Closing
	Request *Request
}

// Hello is init's first message: whether the namespaces it was started in can be used.
type Hello struct {
	Failure string
	// ProcOnly is set when nothing but a fresh /proc was refused.
	ProcOnly bool
}

// Setup builds the sandbox. Its files are the brokers' lock, then the cgroups that commands join. The
// Reply comes after the fence has been checked, with one listener for each of Listen.
type Setup struct {
	// Plan is JSON.
	Plan []byte

	Mounts   []Mount
	Terminal string
	// Masks are hidden. Without a broker, Pins cannot be moved and ReadOnly cannot be changed.
	Masks, Pins, ReadOnly []string

	Landlock Ruleset
	// Seccomp is false where the kernel has no filters.
	Seccomp bool
	Filters policy.Filters

	// Listen lists addresses in the sandbox's own network namespace.
	Listen []string
	// Resolver asks for one more socket there, for DNS over UDP. It comes before the listeners.
	Resolver bool
	// Proxy is the address that init diverts connections to, or "".
	Proxy string
	// Reachable and UnixPaths are the host's sockets that the guard lets through.
	Reachable, UnixPaths []string
	// Layers take the changes to the Cache mounts. Redirects stand in for mounts where there are none.
	Layers    Layers
	Redirects []Redirect
	// Temp is the host's folder of the temporary files, or "".
	Temp string

	Fence Fence
	// Paddock is the binary's path inside.
	Paddock string
	// Timeout and Grace end the sandbox even while the launcher is suspended.
	Timeout, Grace time.Duration
}

// Fence names the folders for the start-up check. One that is "" is not tried.
type Fence struct {
	// Outside would be writable without the fence.
	Outside string
	// Direct is granted by Landlock, and Brokered by the broker.
	Direct, Brokered string
}

// Spawn starts a process under the command's confinement. Its files are stdin,
// stdout and stderr; without any it gets init's. A Reply follows, then Status messages.
type Spawn struct {
	// Program is looked up on Env's PATH, unless it has a slash.
	Program   string
	Argv, Env []string
	Dir       string
	// Terminal gives it a new pty of this size, whose master comes with the Reply.
	Terminal   bool
	Rows, Cols uint16
	// Session makes even the main command lead a session, and Controlling gives
	// that the terminal on its stdin. Files after the third become descriptors 3 and up.
	Session, Controlling bool
	// Foreground gives it a process group of its own, and gives that the terminal on its stdin.
	Foreground bool
	// FindOnly checks that Program can be run, and starts nothing.
	FindOnly bool
}

// Signal is for the process with the message's ID.
type Signal struct {
	Number syscall.Signal
	// Relayed marks one that the launcher received. If the whole process group
	// did, as from a terminal, the command has it already.
	Relayed bool
}

// Stop sends TERM to every process, and KILL after Grace.
type Stop struct{ Grace time.Duration }

// Dial connects to a loopback port inside. The connection comes with the Reply.
type Dial struct{ Port int }

// Replan replaces the plan that the broker and the guard consult. Every call that begins after
// the Reply is judged by it. Mounts and Landlock stay as they are.
type Replan struct {
	// Plan is JSON.
	Plan []byte
}

// Journal has every later change to the host's files recorded. Its files are a listener for
// holds, the host's root folder, and the journal's folder. In a container, its one file is the line to the steward.
type Journal struct{ PathsOnly bool }

// Reply answers Setup, Spawn, Dial and Replan.
type Reply struct {
	Error string
	// Code is the exit status for a Spawn that failed.
	Code int
}

// Status says that a process was suspended or has ended.
type Status struct {
	Suspended bool
	// Code is the exit status, or 128 plus the signal.
	Code int
}

// Events are what the broker saw since the last batch.
type Events struct {
	Denials []Denial
	// Notice is a warning for the person.
	Notice string
	// NotKept are files whose content the journal could not keep.
	NotKept      []string
	Repositories []string
	RefFiles     []string
}

// Denial is a refusal that happened Count times.
type Denial struct {
	Op, Target string
	Decision   policy.Decision
	Count      int
	// Program is the name that the first caller went by, which it can choose, or "".
	Program string
}

// Closing is init's last message. Every other process has ended.
type Closing struct {
	TimedOut bool
	// Failure says why init had to end the sandbox.
	Failure string
}
