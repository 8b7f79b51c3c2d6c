package main

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/paddock/internal/roster"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newPsCommand) }

func newPsCommand() *cobra.Command {
	var asJSON, onlyRoles, all bool
	cmd := &cobra.Command{
		Use:     "ps",
		Short:   "List your running sandboxes",
		Args:    cobra.NoArgs,
		PreRunE: notInside,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if all {
				return printAccounts(cmd, asJSON)
			}
			list, err := sandbox.List(nil)
			if err != nil {
				return err
			}
			roles, err := sandbox.Roles(sandbox.Config{})
			switch {
			case err != nil:
				return err
			case onlyRoles && asJSON:
				return printJSON(cmd, roles)
			case onlyRoles:
				return printRoles(cmd, roles)
			}
			if asJSON {
				return printJSON(cmd, list)
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "NAME\tPID\tUP\tROLE\tPROGRAM\tPROJECT")
			for _, live := range list {
				fmt.Fprintf(table, "%s\t%d\t%v\t%s\t%s\t%s\n", live.Name, live.PID, time.Since(live.Started).Round(time.Second),
					cell(live.Role), cell(live.Program), cell(live.Project))
			}
			return cmp.Or(table.Flush(), printRoles(cmd, roles))
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&onlyRoles, "roles", false, "list only the roles of teams, with their tasks")
	cmd.Flags().BoolVarP(&all, "all", "a", false, "list ended runs too, with exit status, gate verdict and changes")
	cmd.MarkFlagsMutuallyExclusive("all", "roles")
	return cmd
}

func printAccounts(cmd *cobra.Command, asJSON bool) error {
	list, err := sandbox.Accounts(nil)
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(cmd, list)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tSTARTED\tSTATUS\tGATE\tFILES\tCOMMITS\tROLE\tPROGRAM\tPROJECT")
	for _, run := range list {
		counts := "-\t-"
		if run.ExitCode != nil {
			counts = fmt.Sprintf("%d\t%d", run.Files, run.Commits)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", run.Name, run.Started.Local().Format("2006-01-02 15:04"), run.Status(), cell(run.Gate), counts,
			cell(run.Role), cell(run.Program), cell(run.Project))
	}
	return table.Flush()
}

func printRoles(cmd *cobra.Command, roles []sandbox.Role) error {
	if len(roles) == 0 {
		return nil
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "\n%s\n", strings.Join(roster.Lines(roles, time.Now()), "\n"))
	return err
}

// cell makes text safe for a table, where an empty cell would shift the columns for awk.
func cell(text string) string {
	if text == "" {
		return "-"
	}
	return printable.Text(text)
}
