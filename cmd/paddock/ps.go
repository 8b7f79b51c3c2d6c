package main

import (
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newPsCommand) }

func newPsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "ps",
		Short:   "List your running sandboxes",
		Args:    cobra.NoArgs,
		PreRunE: notInside,
		RunE: func(cmd *cobra.Command, _ []string) error {
			list, err := sandbox.List(nil)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd, list)
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "NAME\tPID\tUP\tROLE\tPROGRAM\tPROJECT")
			for _, live := range list {
				fmt.Fprintf(table, "%s\t%d\t%v\t%s\t%s\t%s\n", live.Name, live.PID, time.Since(live.Started).Round(time.Second),
					cell(live.Role), cell(live.Program), cell(live.Project))
			}
			return table.Flush()
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// cell makes text safe for a table, where an empty cell would shift the columns for awk.
func cell(text string) string {
	if text == "" {
		return "-"
	}
	return printable.Text(text)
}
