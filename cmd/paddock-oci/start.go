package main

import (
	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/container"
)

func newStartCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "start ID",
		Short: "Run the process of a created container",
		Args:  cobra.ExactArgs(1),
		RunE:  g.onContainer(func(c *container.Container, _ []string) error { return c.Start() }),
	}
}
