package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newProposeCommand) }

func newProposeCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "propose PATH",
		Short: "Hand over new content for a protected file, from inside a sandbox",
		Long: `propose reads the whole new content of a protected file from stdin, and keeps it
for a person to review with ` + "`paddock proposals`" + `. The file itself does not change.
It prints the proposal's id. A change that ` + "`approve`" + ` covers lands at once, and has none.`,
		Example: "  paddock propose package.json < /tmp/package.json",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			enclosure, err := sandbox.Inside("")
			switch {
			case err != nil:
				return err
			case enclosure == nil:
				return errors.New("propose works inside a sandbox; out here, edit the file")
			case term.IsTerminal(int(os.Stdin.Fd())):
				return errors.New("propose reads the file's whole new content from stdin: paddock propose PATH < NEW")
			}
			id, err := enclosure.Propose(cmd.Context(), args[0], cmd.InOrStdin())
			if err != nil {
				return err
			}
			outcome := "is unchanged until a person reviews this, outside the sandbox: paddock proposals show " + id
			if id == "" {
				outcome = "has changed, since the person has approved this kind of change"
			}
			fmt.Fprintln(cmd.ErrOrStderr(), "paddock:", printable.Text(args[0]), outcome)
			if asJSON {
				return printJSON(cmd, map[string]string{"id": id})
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), id)
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the id as JSON")
	return cmd
}
