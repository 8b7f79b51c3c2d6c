package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

// exitViolation is the status when a protected path changed.
const exitViolation = 123

func init() { register(newGateCommand) }

func newGateCommand() *cobra.Command {
	var cfg sandbox.Config
	var base string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "gate",
		Short: "Fail if protected paths changed",
		Long: `gate checks the work tree, the index and every commit that the base lacks, and
exits 123 if a protected path changed in any of them. It takes paddock.toml from
the base, so a change cannot choose its own rules, and it runs nothing from the
repository. Use it in CI or as a pre-commit hook.`,
		Example: `  paddock gate
  paddock gate --base origin/main
  paddock gate --base origin/main --approve dependencies
  paddock gate --base origin/main --unprotect package.json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			verdict, err := sandbox.Gate(cfg, base)
			if err != nil {
				return err
			}
			switch text := verdict.Text(); {
			case asJSON:
				err = printJSON(cmd, verdict)
			case len(verdict.Violations) == 0:
				_, err = fmt.Fprintln(cmd.OutOrStdout(), text+"paddock: no protected path changed")
			default:
				_, err = io.WriteString(cmd.OutOrStdout(), text)
			}
			if err == nil && len(verdict.Violations) > 0 {
				return exitCode(exitViolation)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&base, "base", "HEAD", "the branch, tag or commit `REF` to compare with and take the rules from")
	flags.StringVar(&cfg.PolicyFile, "policy", "", "take the rules from this `FILE` instead of the base's paddock.toml")
	flags.StringVar(&cfg.Role, "role", "", "judge as this `ROLE`; the orchestrator may change the instruction files")
	flags.StringArrayVar(&cfg.Unprotect, "unprotect", nil, "accept changes to this `PATH`; may be repeated")
	flags.StringArrayVar(&cfg.Approve, "approve", nil, "accept this `KIND` of change: dependencies; may be repeated")
	flags.BoolVar(&asJSON, "json", false, "print the verdict as JSON")
	addProjectFlag(cmd, &cfg)
	_ = cmd.RegisterFlagCompletionFunc("base", cobra.NoFileCompletions)
	_ = cmd.RegisterFlagCompletionFunc("approve", cobra.FixedCompletions([]string{"dependencies"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func addProjectFlag(cmd *cobra.Command, cfg *sandbox.Config) {
	cmd.PersistentFlags().StringVar(&cfg.Project, "project", "", "the project's `DIR` (default: the git top level, else the current folder)")
	_ = cmd.MarkPersistentFlagDirname("project")
}
