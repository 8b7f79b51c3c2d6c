package main

import (
	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/bundle"
)

func newSpecCommand() *cobra.Command {
	var dir string
	var rootless bool
	cmd := &cobra.Command{
		Use:   "spec",
		Short: "Write a config.json that runs sh in ./rootfs",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return bundle.WriteExample(dir, rootless) },
	}
	cmd.Flags().StringVarP(&dir, "bundle", "b", ".", "`folder` to write it in")
	cmd.Flags().BoolVar(&rootless, "rootless", false, "for an ordinary user, in a user namespace")
	return cmd
}
