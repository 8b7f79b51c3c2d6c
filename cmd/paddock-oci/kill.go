package main

import (
	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/container"
)

func newKillCommand(g *globals) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "kill [--all] ID [SIGNAL]",
		Short: "Send a signal, by name or number (default TERM)",
		Args:  cobra.RangeArgs(1, 2),
		RunE: g.onContainer(func(c *container.Container, rest []string) error {
			name := "TERM"
			if len(rest) > 0 {
				name = rest[0]
			}
			signal, err := container.ParseSignal(name)
			if err != nil {
				return err
			}
			if all {
				return c.KillAll(signal)
			}
			return c.Kill(signal)
		}),
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "signal every process of the container")
	return cmd
}
