package main

import (
	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/container"
)

func newStateCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "state ID",
		Short: "Print the state of a container as JSON",
		Args:  cobra.ExactArgs(1),
		RunE: g.onContainer(func(c *container.Container, _ []string) error {
			state, err := c.State()
			if err != nil {
				return err
			}
			return printJSON(state)
		}),
	}
}
