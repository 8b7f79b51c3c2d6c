package main

import (
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/internal/printable"
)

func newListCommand(g *globals) *cobra.Command {
	var format string
	var quiet bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the containers under --root",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			states, err := g.runtime.List()
			switch {
			case err != nil:
				return err
			case quiet:
				for _, state := range states {
					fmt.Println(state.ID)
				}
				return nil
			case format == "json":
				return printJSON(states)
			case format != "table":
				return unknownFormat(format)
			}
			table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
			fmt.Fprintln(table, "ID\tPID\tSTATUS\tBUNDLE\tCREATED\tOWNER")
			for _, s := range states {
				fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%s\n",
					s.ID, s.Pid, s.Status, printable.Text(s.Bundle), s.Created.Format(time.RFC3339Nano), s.Owner)
			}
			return table.Flush()
		},
	}
	cmd.Flags().StringVarP(&format, "format", "f", "table", "table or json")
	cmd.Flags().BoolVarP(&quiet, "quiet", "q", false, "print only the ids")
	return cmd
}
