package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/paddock-sandbox/paddock/cmd/paddock/internal/changes"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newUndoCommand) }

func newUndoCommand() *cobra.Command {
	var cfg sandbox.Config
	var request sandbox.UndoRequest
	var asJSON, yes bool
	cmd := &cobra.Command{
		Use:   "undo [flags] [PATH...]",
		Short: "Take back what a run changed",
		Long: `Take back this project's latest run, or some paths of it, in place. That covers
ignored and untracked files and .git. On a terminal it first shows what it will do.

A file that anyone changed afterwards is left alone and named, and undo exits 1.
An undo loses nothing: a second bare "paddock undo" takes the first one back.`,
		Example: `  paddock undo
  paddock undo --to last       # the last prompt, also while the agent runs
  paddock undo --run nightly .env src`,
		DisableFlagsInUseLine: true,
		PreRunE:               notInside,
		RunE: func(cmd *cobra.Command, paths []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			request.Paths, request.Progress = paths, changes.Progress(cmd.ErrOrStderr(), term.IsTerminal(int(os.Stderr.Fd())))
			if !yes && !asJSON && !request.DryRun && term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) {
				preview := request
				preview.DryRun = true
				planned, err := sandbox.Undo(ctx, cfg, preview)
				if err != nil {
					return err
				}
				if planned.Steps > 0 {
					fmt.Fprint(cmd.OutOrStdout(), changes.Preview(planned))
					if !changes.Confirm(ctx, os.Stdin, cmd.OutOrStdout()) {
						return exitCode(1)
					}
					request = request.As(planned)
				}
			}
			undone, err := sandbox.Undo(ctx, cfg, request)
			switch {
			case err != nil:
			case asJSON:
				err = printJSON(cmd, undone)
			case request.DryRun:
				fmt.Fprint(cmd.OutOrStdout(), changes.Preview(undone))
			default:
				fmt.Fprint(cmd.OutOrStdout(), changes.Outcome(undone))
			}
			if err == nil && len(undone.Left) > 0 {
				return exitCode(1)
			}
			return err
		},
	}
	addRunChoice(cmd, &cfg, &request.Run)
	addCheckpointFlag(cmd, &cfg, &request.To, "to", "go back to this `CHECKPOINT`: a number, a label or \"last\"")
	cmd.Flags().BoolVar(&request.Force, "force", false, "also take back files that others have changed since")
	cmd.Flags().BoolVarP(&request.DryRun, "dry-run", "n", false, "only show what would be done")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask on a terminal")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, and do not ask")
	return cmd
}
