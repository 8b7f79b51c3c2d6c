//go:build manual

package main

import (
	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/internal/manual"
)

func init() {
	register(func() *cobra.Command {
		return &cobra.Command{
			Use: "manual DIR", Hidden: true, Args: cobra.ExactArgs(1),
			RunE: func(cmd *cobra.Command, args []string) error { return manual.Write(cmd.Root(), args[0]) },
		}
	})
}
