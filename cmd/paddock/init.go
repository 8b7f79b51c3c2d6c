package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/paddock-sandbox/paddock/cmd/paddock/internal/starter"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newInitCommand) }

func newInitCommand() *cobra.Command {
	var cfg sandbox.Config
	var printOnly, yes bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Propose first settings for this project, and trust those that you accept",
		Long: `Looks at the project and proposes: downloads from your own package registries,
a standing yes to plain dependencies, and a read deny for the secrets that it finds.
It writes what you accept to paddock.toml and trusts it. Without a terminal it accepts
them all. It runs nothing of the project's, and never replaces a file.`,
		Example:           "  paddock init\n  paddock init --print",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE:           notInside,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// The default layer stands in for a paddock.toml, which may be there and broken.
			before, err := sandbox.ReviewTrust(sandbox.Config{Project: cfg.Project, Policy: policy.Default()})
			if err != nil {
				return err
			}
			registries, err := sandbox.Registries(cfg)
			if err != nil {
				return err
			}
			proposed := starter.Look(before.Project, registries)
			if printOnly {
				_, err := fmt.Fprint(cmd.OutOrStdout(), proposed.Policy())
				return err
			}
			if err = starter.CheckFree(before.Project); err == nil && !yes && term.IsTerminal(int(os.Stdin.Fd())) {
				err = proposed.Ask(os.Stdin, cmd.ErrOrStderr())
			}
			if err != nil {
				return err
			}
			path, err := starter.Create(before.Project, proposed.Policy())
			if err != nil {
				return err
			}
			review, err := sandbox.ReviewTrust(cfg)
			// The person has accepted the text, but no link.
			if err == nil && !review.Trusted && len(review.Links) == 0 {
				err = review.Accept()
			}
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. `paddock plan` shows its effect.\n", printable.Text(path))
			for _, setting := range proposed.Settings {
				if setting.Accepted {
					fmt.Fprint(cmd.OutOrStdout(), setting)
				}
			}
			if len(review.Widenings)+len(review.Links) > 0 {
				printReview(cmd, review)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&printOnly, "print", false, "print the policy and write nothing")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "accept every setting without asking")
	addProjectFlag(cmd, &cfg)
	return cmd
}
