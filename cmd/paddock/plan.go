package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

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
be refused for a rule, a protection, a limit or its state folder. Name the command
to include what an agent needs. Inside a sandbox it shows that sandbox's plan.`,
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
			if err := plan.Refusal(); err != nil {
				return err
			}
			if enclosure, err := sandbox.Inside(""); enclosure != nil || err != nil {
				return err // its limits are set
			}
			if err := sandbox.CheckState(cfg); err != nil {
				return err
			}
			return tryLimits(cmd.Context(), plan.Limits)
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

// tryLimits returns why a run could not set its limits. Only trying tells, so it
// starts an idle sandbox that has nothing but them, in a throw-away home.
func tryLimits(ctx context.Context, limits policy.Limits) error {
	var text string
	if limits.Memory > 0 {
		text += fmt.Sprintf("limits.memory = \"%d\"\n", limits.Memory)
	}
	if limits.CPUs > 0 {
		text += fmt.Sprintf("limits.cpus = %v\n", limits.CPUs)
	}
	if limits.Pids > 0 {
		text += fmt.Sprintf("limits.pids = %d\n", limits.Pids)
	}
	if text == "" {
		return nil
	}
	home, err := os.MkdirTemp("", "paddock-plan-")
	if err != nil {
		return fmt.Errorf("cannot try the limits: %w", err)
	}
	defer os.RemoveAll(home)
	cfg := newConfig()
	cfg.Project = filepath.Join(home, "project")
	// The user's systemd is found through XDG_RUNTIME_DIR.
	cfg.Dir, cfg.Env = cfg.Project, []string{"HOME=" + home, "TMPDIR=" + os.TempDir(), "XDG_RUNTIME_DIR=" + os.Getenv("XDG_RUNTIME_DIR")}
	if err := os.Mkdir(cfg.Project, 0o700); err != nil {
		return err
	}
	if cfg.Policy, err = policy.Parse("limits", []byte("version = 1\n"+text)); err != nil {
		return err
	}
	box, err := sandbox.Start(ctx, cfg)
	if err == nil {
		box.Stop(ctx)
	}
	return err
}
