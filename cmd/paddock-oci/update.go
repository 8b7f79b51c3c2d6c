package main

import (
	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/container"
	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/resources"
)

func newUpdateCommand(g *globals) *cobra.Command {
	var request resources.Request
	cmd := &cobra.Command{
		Use:   "update [flags] ID",
		Short: "Change the resource limits of a container",
		Args:  cobra.ExactArgs(1),
		RunE: g.onContainer(func(c *container.Container, _ []string) error {
			change, err := request.Change()
			if err != nil {
				return err
			}
			return c.Update(change)
		}),
	}
	request.AddFlags(cmd.Flags())
	return cmd
}
