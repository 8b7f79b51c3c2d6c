package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newLogCommand) }

func newLogCommand() *cobra.Command {
	var cfg sandbox.Config
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "log [NAME]",
		Short: "Show what a run was refused, its checkpoints and how it ended",
		Long: `log shows the denials of this project's latest run, or of the run with this name,
each with its rule and what would allow it, then its checkpoints, its exit status and
the gate's verdict. The run may still be going.
Refused reads are not logged; ` + "`paddock why read PATH`" + ` explains one.`,
		Example: `  paddock log
  paddock log nightly --json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE:           notInside,
		RunE: func(cmd *cobra.Command, args []string) error {
			name := ""
			if len(args) > 0 {
				name = args[0]
			}
			log, err := sandbox.ReadLog(cfg, name)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd, log)
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), log.Text())
			return err
		},
	}
	addProjectFlag(cmd, &cfg)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the log as JSON")
	return cmd
}
