package main

import (
	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/container"
)

func newRunCommand(g *globals) *cobra.Command {
	var options container.CreateOptions
	cmd := &cobra.Command{
		Use:   "run [flags] ID",
		Short: "Create and start a container, wait for it and delete it",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := checkBuild(); err != nil {
				return err
			}
			status, err := g.runtime.Run(args[0], options)
			if err != nil {
				return err
			}
			return exitError{status: status}
		},
	}
	addCreateFlags(cmd.Flags(), &options)
	cmd.Flags().BoolVarP(&options.Detach, "detach", "d", false, "return once the process runs")
	cmd.Flags().BoolVar(&options.Keep, "keep", false, "do not delete the container when it ends")
	return cmd
}
