package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newCheckpointCommand) }

func newCheckpointCommand() *cobra.Command {
	var cfg sandbox.Config
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "checkpoint [flags] [LABEL]",
		Short: "Mark a moment of a live run to come back to",
		Long: `Mark this moment of the project's live run. ` + "`paddock undo --to`" + ` goes back to it,
during the run or after it, and ` + "`paddock log`" + ` lists the checkpoints.
Each prompt to Claude Code or Codex makes one by itself.`,
		Example: `  paddock checkpoint tests pass
  paddock undo --to "tests pass"`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, words []string) error {
			label := strings.Join(words, " ")
			if enclosure, _ := sandbox.Inside(""); enclosure != nil && cfg.Name == "" && !asJSON {
				return enclosure.Checkpoint(cmd.Context(), label)
			}
			if err := notInside(cmd, nil); err != nil {
				return err
			}
			marked, err := sandbox.MarkCheckpoint(cmd.Context(), cfg, label)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd, marked)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "checkpoint %d of %s (paddock undo --run %[2]s --to %[1]d)\n", marked.Number, marked.Run)
			return err
		},
	}
	addInFlag(cmd, &cfg)
	addProjectFlag(cmd, &cfg)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
