package main

import (
	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/paddock/internal/doctor"
)

func init() { register(newDoctorCommand) }

func newDoctorCommand() *cobra.Command {
	var asJSON, strict bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Show what this host can enforce, with remedies",
		Long: `Build a real sandbox in a throw-away project, try writes and limits in it, and show
what this host can enforce and how to get what is missing.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings, err := doctor.Examine(cmd.Context(), newConfig().Binary)
			if err != nil {
				return err
			}
			if asJSON {
				err = printJSON(cmd, findings)
			} else {
				err = findings.Print(cmd.OutOrStdout())
			}
			if err == nil && strict && !findings.Strict {
				return exitCode(1)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&strict, "strict", false, "exit 1 unless every protection is enforced")
	return cmd
}
