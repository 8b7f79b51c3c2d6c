package main

import (
	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/container"
)

func newPauseCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "pause ID",
		Short: "Freeze every process of a container",
		Args:  cobra.ExactArgs(1),
		RunE:  g.onContainer(func(c *container.Container, _ []string) error { return c.Pause() }),
	}
}
