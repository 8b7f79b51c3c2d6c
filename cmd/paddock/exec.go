package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newExecCommand) }

func newExecCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec NAME [--] COMMAND [ARG...]",
		Short: "Run another command in a running sandbox",
		Long: `Run another command in a running sandbox, with the same confinement and environment
as its first. From a terminal it gets a terminal. It ends with the sandbox.`,
		Example:               "  paddock exec build -- bash",
		DisableFlagsInUseLine: true,
		Args:                  needArgs(2, "name a sandbox and a command"),
		ValidArgsFunction:     completeLive,
		PreRunE:               notInside,
		RunE: func(cmd *cobra.Command, args []string) error {
			live, err := sandbox.Attach(args[0], nil)
			if err != nil {
				return err
			}
			cfg := sandbox.Config{Command: args[1:], Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, RelaySignals: true}
			if cfg.Command[0] == "--" {
				cfg.Command = cfg.Command[1:]
			}
			if terminal := os.Getenv("TERM"); terminal != "" {
				cfg.Env = []string{"TERM=" + terminal}
			}
			code, err := live.Exec(cmd.Context(), cfg)
			if err != nil || code == 0 {
				return err
			}
			return exitCode(code)
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}
