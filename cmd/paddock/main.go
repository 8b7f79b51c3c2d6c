// Command paddock runs a coding agent, or any command, inside a kernel-enforced boundary.
//
// The settings below spare each start of the binary from reading its cgroup's files.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/internal/buildinfo"
	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
	_ "github.com/paddock-sandbox/paddock/runtime/subprocess"
)

// exitRefused is the status when paddock itself refuses or fails.
const exitRefused = 125

// exitCode ends paddock with this status and no message.
type exitCode int

func (c exitCode) Error() string { return "exit status " + strconv.Itoa(int(c)) }

var verbs []func() *cobra.Command

func register(verb func() *cobra.Command) { verbs = append(verbs, verb) }

func main() {
	err := newRootCommand().Execute()
	if err == nil {
		return
	}
	code, silent := errors.AsType[exitCode](err)
	if !silent {
		code = exitRefused
		if _, overdue := errors.AsType[*sandbox.GateError](err); overdue {
			code = exitViolation
		}
		// The status must not depend on whether anybody still reads.
		signal.Ignore(syscall.SIGPIPE)
		fmt.Fprintln(os.Stderr, "paddock:", strings.TrimSpace(err.Error()))
	}
	os.Exit(int(code))
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "paddock",
		Short: "Run a coding agent inside a kernel-enforced sandbox",
		Long: `paddock runs Claude Code, Codex or any command inside a boundary that the kernel
enforces, compiled from one allow/ask/deny policy.

With no policy the command may change the project, except the files that would
run code outside the sandbox later. It sees no credentials and reaches no host
but its own model's.`,
		Example: `  paddock run -- claude
  paddock watch       # in a second terminal, to answer what it is refused
  paddock diff`,
		Version:       buildinfo.Version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\n  `%s --help` lists the flags", err, cmd.CommandPath())
	})
	commands := make([]*cobra.Command, len(verbs))
	for i, verb := range verbs {
		commands[i] = verb()
	}
	addByTask(root, commands)
	return root
}

// printJSON writes a verb's report to stdout.
func printJSON[T any](cmd *cobra.Command, report T) error {
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(pathjson.Escaped(report))
}
