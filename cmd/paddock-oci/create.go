package main

import (
	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/container"
)

func newCreateCommand(g *globals) *cobra.Command {
	var options container.CreateOptions
	cmd := &cobra.Command{
		Use:   "create [flags] ID",
		Short: "Set up a container from a bundle, without running its process",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := checkBuild(); err != nil {
				return err
			}
			return g.runtime.Create(args[0], options)
		},
	}
	addCreateFlags(cmd.Flags(), &options)
	return cmd
}
