package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/paddock/internal/explain"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newWhyCommand) }

func newWhyCommand() *cobra.Command {
	var cfg sandbox.Config
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "why read|write|delete|net|run|env TARGET",
		Short: "Name the rule that decides a path, a host, a command or a variable",
		Long: `Prints the deciding rule with its file and line and, for a denial, what would
allow it. It exits 0 if the act is allowed or left to the agent's prompt, and 1
if it is denied. Inside a sandbox it speaks for that sandbox.`,
		Example: `  paddock why write package.json
  paddock why read ~/.ssh/id_ed25519
  paddock why net example.org:22
  paddock why net "DELETE api.example.org/repos/acme"
  paddock why run "git push --force"
  paddock why env DATABASE_URL`,
		Args: needArgs(2, "name an act and its target"),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			switch {
			case len(args) == 0:
				return []string{"read", "write", "delete", "net", "run", "env"}, cobra.ShellCompDirectiveNoFileComp
			case len(args) == 1 && args[0] == "env":
				return completeVariable(nil, nil, "")
			case len(args) == 1 && args[0] != "net" && args[0] != "run":
				return nil, cobra.ShellCompDirectiveDefault
			}
			return nil, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			plan, err := currentPlan(cmd, cfg)
			if err != nil {
				return err
			}
			var answer explain.Answer
			inside, _ := sandbox.Inside("")
			if strings.EqualFold(args[0], "env") {
				answer, err = explain.Variable(cfg, inside, args[1:])
			} else {
				answer, err = explain.Why(plan, args[0], args[1:])
			}
			if err != nil {
				return err
			}
			answer.AddAsk(cmd.Context(), plan, inside)
			if asJSON {
				err = printJSON(cmd, answer)
			} else {
				_, err = fmt.Fprint(cmd.OutOrStdout(), answer)
			}
			if err == nil && !answer.Allowed {
				return exitCode(1)
			}
			return err
		},
	}
	addPolicyFlags(cmd, &cfg)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
