package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newStopCommand) }

func newStopCommand() *cobra.Command {
	var grace time.Duration
	cmd := &cobra.Command{
		Use:               "stop NAME...",
		Short:             "End running sandboxes",
		Long:              "Send TERM to every process in the sandbox, then KILL, and return when it has ended.",
		Args:              needArgs(1, "name a sandbox; `paddock ps` lists them"),
		ValidArgsFunction: completeLive,
		PreRunE:           notInside,
		RunE: func(cmd *cobra.Command, names []string) (failures error) {
			if grace < 0 {
				return errors.New("--grace cannot be negative; 0 kills at once")
			}
			for _, name := range names {
				live, err := sandbox.Attach(name, nil)
				if err == nil {
					err = live.Stop(cmd.Context(), grace)
				}
				failures = errors.Join(failures, err)
			}
			return failures
		},
	}
	cmd.Flags().DurationVar(&grace, "grace", 5*time.Second, "the `DURATION` between TERM and KILL")
	return cmd
}
