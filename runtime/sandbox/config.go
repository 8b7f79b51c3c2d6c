// Package sandbox starts commands inside a kernel-enforced boundary compiled from a policy.
//
// [Start] returns a [Sandbox] to probe, wait for or stop. The calling program is
// never confined: the sandbox is built by a child process, which is the paddock
// binary, so that must be installed. The paddock command uses this same package.
package sandbox

import (
	"io"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
)

// Config describes one sandbox. Its zero value, with a Command, is the default policy in the current folder.
type Config struct {
	// Command is the program and its arguments. With none, the sandbox idles until it is stopped.
	Command []string
	// Dir is the working folder; "" is the caller's. Relative paths in a Config start there.
	Dir string
	// Project is the folder that the policy speaks of; "" is Dir's git top level, else Dir.
	Project string

	// PolicyFile or Policy takes the place of the project's paddock.toml, and is trusted.
	PolicyFile string
	Policy     *policy.Document
	// Role, Posture, Unprotect and Timeout are the last layer of the policy.
	Role      string
	Posture   policy.Action
	Unprotect []string
	Timeout   time.Duration
	// These widen this run by hosts, paths, variables and published ports. Deny rules and the protected list still hold.
	AllowNet, AllowRead, AllowWrite, AllowEnv []string
	Publish                                   []int
	// Approve names kinds of change to protected files that land without a proposal: "dependencies".
	Approve []string
	// Strict refuses to start unless every protection is enforced, and makes no exception to any.
	Strict bool
	// NoUndo keeps nothing of what the run replaces or removes. What it changed is still recorded.
	NoUndo bool
	// Agent is "claude" or "codex" for a Command whose name does not show it, or "none".
	Agent string

	// Name is what [List] and [Attach] know the sandbox by; "" picks one.
	Name string
	// Control is a path for a further socket with the status and probe routes.
	Control string
	// Report is a file that gets the [Report] as JSON, when [Sandbox.Wait] returns or the launch is refused.
	Report string

	// Env stands for the host's environment; nil is the caller's. The policy picks what the command gets.
	Env []string
	// The command's streams; nil is /dev/null. paddock's own lines go to Stderr too.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Quiet leaves out the opening line and the digest of denials, never a lost protection or the gate.
	Quiet bool
	// RelaySignals makes the calling process stand in for the command: it passes
	// signals on, and is suspended while the command is.
	RelaySignals bool

	// Binary is the path of paddock; "" finds it on Env's PATH.
	Binary string
}
