package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/paddock-sandbox/paddock/cmd/paddock/internal/explain"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newPlanCommand) }

func newPlanCommand() *cobra.Command {
	var cfg sandbox.Config
	var asJSON, summary bool
	cmd := &cobra.Command{
		Use:   "plan [-- COMMAND...]",
		Short: "Show what a run would enforce, and by which layer",
		Long: `Compiles the policy for this host and runs nothing. It exits 125 if a run would
be refused for a rule or a protection; "paddock doctor" tries the limits. Name the
command to include what an agent needs. Inside a sandbox it shows that sandbox's plan.`,
		Example: "  paddock plan\n  paddock plan --role reviewer --json -- claude",
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg.Command = args
			plan, err := currentPlan(cmd, cfg)
			if err != nil {
				return err
			}
			switch {
			case asJSON:
				err = printJSON(cmd, plan)
			case summary:
				_, err = fmt.Fprint(cmd.OutOrStdout(), plan.Summary())
			default:
				err = explain.Plan(cmd.OutOrStdout(), plan)
			}
			if err != nil {
				return err
			}
			return plan.Refusal()
		},
	}
	addPolicyFlags(cmd, &cfg)
	addStrictFlag(cmd, &cfg)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&summary, "summary", false, "print the Markdown summary that the agent gets")
	cmd.MarkFlagsMutuallyExclusive("json", "summary")
	return cmd
}

// currentPlan is the plan of the sandbox that paddock is in, else the one that cfg would get.
func currentPlan(cmd *cobra.Command, cfg sandbox.Config) (*policy.Plan, error) {
	enclosure, err := sandbox.Inside("")
	if err != nil {
		return nil, err
	}
	if enclosure == nil {
		return sandbox.Plan(cfg)
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		switch flag.Name {
		case "policy", "project", "posture", "agent", "unprotect", "strict":
			err = fmt.Errorf("inside a sandbox `%s` speaks for that sandbox; leave out --%s", cmd.CommandPath(), flag.Name)
		}
	})
	if err != nil {
		return nil, err
	}
	return enclosure.Plan().ForRole(cfg.Role)
}
