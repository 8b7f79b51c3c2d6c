package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newTrustCommand) }

func newTrustCommand() *cobra.Command {
	var cfg sandbox.Config
	var check, revoke, asJSON bool
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Accept what this project's paddock.toml asks for",
		Long: `A project's paddock.toml may tighten the sandbox freely. If it widens it (paths
outside the project, hosts, variables, a looser posture), nothing runs until you
have read it and run this. Trust covers this exact content in all work trees
of the repository, and the present targets of granted links that lead out of the project.`,
		Example:           "  paddock trust --check\n  paddock trust",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE:           notInside,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if revoke {
				if err := sandbox.RevokeTrust(cfg); err != nil {
					return err
				}
				fmt.Fprintln(cmd.OutOrStdout(), "Nothing is trusted for this project now.")
				return nil
			}
			review, err := sandbox.ReviewTrust(cfg)
			if err == nil && !check {
				err = review.Accept()
			}
			if err != nil {
				return err
			}
			if asJSON {
				err = printJSON(cmd, review)
			} else {
				printReview(cmd, review)
			}
			if err == nil && !review.Trusted {
				return exitCode(1)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&check, "check", false, "only list what needs trust; exit 1 if it is not trusted")
	flags.BoolVar(&revoke, "revoke", false, "forget what was trusted for this project")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	flags.StringVar(&cfg.PolicyFile, "policy", "", "accept the links that this `FILE` grants")
	flags.Var((*postureFlag)(&cfg.Posture), "posture", "judge the file as a run with this flag would")
	addProjectFlag(cmd, &cfg)
	_ = cmd.MarkFlagFilename("policy", "toml")
	cmd.MarkFlagsMutuallyExclusive("revoke", "check")
	cmd.MarkFlagsMutuallyExclusive("revoke", "json")
	return cmd
}

func printReview(cmd *cobra.Command, review *sandbox.TrustReview) {
	out, lines := cmd.OutOrStdout(), slices.Concat(review.Widenings, review.Links)
	switch {
	case len(lines) == 0:
		fmt.Fprintln(out, "Trusted: nothing in this project widens your own policy.")
	case review.Trusted:
		fmt.Fprintln(out, "Trusted, until it changes:")
	default:
		fmt.Fprintln(out, "Not trusted; `paddock trust` accepts:")
	}
	for _, line := range lines {
		fmt.Fprintln(out, "  "+line)
	}
}
