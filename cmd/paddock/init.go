package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/paddock/internal/starter"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newInitCommand) }

func newInitCommand() *cobra.Command {
	var cfg sandbox.Config
	var printOnly bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a commented paddock.toml for this project",
		Long: `Writes a short paddock.toml and trusts it. For each package manager that the
project uses (npm, Go, pip, Cargo), it allows the registry hosts named in your
own settings. It copies no credentials, runs nothing, and never replaces a file.`,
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
			text := starter.Policy(before.Project, os.Getenv)
			if printOnly {
				_, err := fmt.Fprint(cmd.OutOrStdout(), text)
				return err
			}
			path, err := starter.Create(before.Project, text)
			if err != nil {
				return err
			}
			review, err := sandbox.ReviewTrust(cfg)
			// The text comes from the person's own settings. A link does not.
			if err == nil && !review.Trusted && len(review.Links) == 0 {
				err = review.Accept()
			}
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. `paddock plan` shows its effect.\n", printable.Text(path))
			if len(review.Widenings)+len(review.Links) > 0 {
				printReview(cmd, review)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&printOnly, "print", false, "print the policy and write nothing")
	addProjectFlag(cmd, &cfg)
	return cmd
}
