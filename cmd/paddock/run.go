package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/paddock/internal/reportfile"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newRunCommand) }

func newRunCommand() *cobra.Command {
	var cfg sandbox.Config
	var options runOptions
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
			report, err := launch(cmd, cfg, options)
			if err != nil || report.ExitCode == 0 {
				return err
			}
			return exitCode(report.ExitCode)
		},
	}
	cmd.Flags().SetInterspersed(false)
	addRunFlags(cmd, &cfg, &options)
	return cmd
}

// launch runs a sandbox to its end, standing in for its command. Stdin and Stdout are the caller's to set.
func launch(cmd *cobra.Command, cfg sandbox.Config, options runOptions) (*sandbox.Report, error) {
	if cfg.Timeout < 0 {
		return nil, errors.New("--timeout must be positive, such as 30m")
	}
	if cfg.Stderr == nil {
		cfg.Stderr = os.Stderr
	}
	cfg.RelaySignals = true
	file, err := reportfile.Open(options.report)
	if err != nil {
		return nil, err
	}
	box, err := sandbox.Start(cmd.Context(), cfg)
	if err != nil {
		return nil, errors.Join(err, file.Refused(err))
	}
	// A sandbox that broke has said so, and its report has status 125.
	report, _ := box.Wait()
	return report, file.Write(report)
}
