package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/paddock-sandbox/paddock/cmd/paddock/internal/watch"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newWatchCommand) }

func newWatchCommand() *cobra.Command {
	var cfg sandbox.Config
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Answer your sandboxes' questions as they come, with one key each",
		Long: `Run it in a second terminal. It shows the live sandboxes, their roles, questions and
recent changes. y allows the marked question for that run, a allows it for the
project's later runs too, and n refuses it.

While it runs, a refused connection or protected write waits up to 30 seconds for
your answer, and then goes on as if it had been allowed all along. Without a
terminal it prints one line for each event.`,
		Example:           "  paddock watch\n  paddock watch --in review\n  paddock watch --json",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE:           notInside,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			events, err := sandbox.Watch(ctx, cfg)
			switch {
			case err != nil:
				return err
			case asJSON:
				for event := range events {
					if err := printJSONLines(cmd.OutOrStdout(), []sandbox.Event{event}); err != nil {
						return err
					}
				}
				return nil
			case term.IsTerminal(syscall.Stdin) && term.IsTerminal(syscall.Stdout):
				return watch.Run(ctx, cfg, events)
			}
			return watch.Print(cmd.OutOrStdout(), events)
		},
	}
	addInFlag(cmd, &cfg)
	addProjectFlag(cmd, &cfg)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each event as one line of JSON")
	return cmd
}
