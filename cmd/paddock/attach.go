package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newAttachCommand) }

func newAttachCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "attach NAME",
		Short: "Bring a detached run to this terminal",
		Long: `Redraws the screen of a run that was started with --detach, and gives it your keys.
Ctrl-\ detaches again. If the run ends meanwhile, attach exits with its status.`,
		Example:           "  paddock run --detach --name night -- claude\n  paddock attach night",
		Args:              cobra.MatchAll(needArgs(1, "name the run; `paddock ps` lists them"), cobra.MaximumNArgs(1)),
		ValidArgsFunction: completeLive,
		PreRunE:           notInside,
		RunE: func(cmd *cobra.Command, args []string) error {
			box, err := sandbox.Attach(args[0], nil)
			if err != nil {
				return fmt.Errorf("%w\n  `paddock ps --all` has the status of those that have ended", err)
			}
			parting, err := box.Join(cmd.Context(), os.Stdin, os.Stdout)
			switch {
			case err != nil:
				return err
			case parting.Exited:
				return exitWith(parting.Code)
			case parting.Replaced:
				fmt.Fprintln(cmd.ErrOrStderr(), "paddock: another terminal has attached to", box.Name)
			default:
				fmt.Fprintf(cmd.ErrOrStderr(), "paddock: detached; %s goes on (paddock attach %[1]s, paddock stop %[1]s)\n", box.Name)
			}
			return nil
		},
	}
}
