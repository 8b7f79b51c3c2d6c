package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/container"
)

func newPsCommand(g *globals) *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "ps [--format json] ID [PS-OPTIONS...]",
		Short: "List the processes of a container",
		Args:  cobra.MinimumNArgs(1),
		RunE: g.onContainer(func(c *container.Container, psOptions []string) error {
			pids, err := c.Pids()
			switch {
			case err != nil:
				return err
			case format == "json":
				return printJSON(pids)
			case format != "table":
				return unknownFormat(format)
			}
			table, err := container.ProcessTable(pids, psOptions)
			fmt.Print(table)
			return err
		}),
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVarP(&format, "format", "f", "table", "table (from the host's ps) or json (process ids)")
	return cmd
}
