package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newRunCommand) }

func newRunCommand() *cobra.Command {
	var cfg sandbox.Config
	var detached bool
	cmd := &cobra.Command{
		Use:   "run [flags] [--] COMMAND [ARG...]",
		Short: "Run an agent or any command in the sandbox",
		Long: `Run a command in the sandbox. claude and codex also get the policy projected into
their own config, their model's host and your login.

paddock writes only to stderr. It exits with the command's status, or 128+n for a
signal, 123 if the run changed a protected path, 124 on timeout, 125 if paddock
refused or failed, 126 if the command cannot be run and 127 if it is not found.`,
		Example: `  paddock run -- claude
  paddock run --posture deny --report report.json -- codex exec "review this branch"
  paddock run --unprotect package.json -- npm install left-pad`,
		DisableFlagsInUseLine: true,
		Args:                  needArgs(1, "name the command to run, such as `paddock run -- claude`"),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg.Command, cfg.Stdin, cfg.Stdout = args, os.Stdin, os.Stdout
			if detached {
				name, err := sandbox.Detach(cmd.Context(), cfg)
				if err == nil {
					fmt.Fprintf(cmd.ErrOrStderr(), "paddock: %s is running (paddock attach %[1]s, paddock stop %[1]s)\n", name)
					fmt.Fprintln(cmd.OutOrStdout(), name)
				}
				return err
			}
			box, err := sandbox.Start(cmd.Context(), cfg)
			if err != nil {
				return err
			}
			report, err := box.Wait()
			// A sandbox that broke has said so itself.
			if err != nil && report.Failure == "" {
				return err
			}
			return exitWith(report.ExitCode)
		},
	}
	cmd.Flags().SetInterspersed(false)
	addRunFlags(cmd, &cfg)
	cmd.Flags().BoolVar(&detached, "detach", false, "print the run's name and go on without this terminal; see attach")
	return cmd
}

func exitWith(code int) error {
	if code == 0 {
		return nil
	}
	return exitCode(code)
}
