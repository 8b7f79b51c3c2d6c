package main

import "github.com/spf13/cobra"

func newDeleteCommand(g *globals) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "delete [--force] ID",
		Short: "Remove a container that is not running, or what an interrupted create left",
		Args:  cobra.ExactArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return g.runtime.Delete(args[0], force) },
	}
	cmd.Flags().BoolVarP(&force, "force", "f", false, "kill it first if it runs; succeed if it does not exist")
	return cmd
}
