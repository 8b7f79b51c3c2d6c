package main

import (
	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/container"
)

func newResumeCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "resume ID",
		Short: "Thaw a paused container",
		Args:  cobra.ExactArgs(1),
		RunE:  g.onContainer(func(c *container.Container, _ []string) error { return c.Resume() }),
	}
}
