package main

import (
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/paddock/internal/prune"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newStateCommand) }

func newStateCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "state",
		Short: "Show and prune what paddock keeps for each project",
		Long: `Show what paddock keeps for each project: the private HOME with its caches, the
agents' conversations, proposals, logs, and the journals that undo reads.
A project keeps its journals for 30 days and up to 10 GiB, and always the latest.`,
		Args:              cobra.NoArgs,
		PersistentPreRunE: notInside,
		RunE: func(cmd *cobra.Command, _ []string) error {
			list, err := sandbox.ListStored(nil)
			if err != nil {
				return err
			}
			return printStored(cmd, list, asJSON)
		},
	}
	cmd.PersistentFlags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.AddCommand(newPruneCommand(&asJSON))
	return cmd
}

func newPruneCommand(asJSON *bool) *cobra.Command {
	var choice prune.Choice
	cmd := &cobra.Command{
		Use:   "prune [PROJECT...]",
		Short: "Delete the state of projects, never that of a live run",
		Long: `Delete the state of the named projects, or with no name that of projects whose folder
is gone, and list what was deleted. The state of a live run is never deleted.`,
		Example: "  paddock state prune\n  paddock state prune --unused-for 720h\n  paddock state prune .",
		RunE: func(cmd *cobra.Command, projects []string) error {
			list, err := sandbox.ListStored(nil)
			if err != nil {
				return err
			}
			choice.Projects = projects
			removed, failure := choice.Apply(list)
			if err := printStored(cmd, removed, *asJSON); err != nil {
				return err
			}
			return failure
		},
	}
	cmd.Flags().BoolVar(&choice.All, "all", false, "choose every project")
	cmd.Flags().DurationVar(&choice.UnusedFor, "unused-for", 0, "also choose projects with no run for this `DURATION`")
	cmd.Flags().BoolVar(&choice.DryRun, "dry-run", false, "only list what would be deleted")
	return cmd
}

func printStored(cmd *cobra.Command, list []sandbox.Stored, asJSON bool) error {
	if asJSON {
		return printJSON(cmd, list)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "PROJECT\tSIZE\tLAST USED\tSTATE FOLDER\tJOURNALS")
	for _, stored := range list {
		used := stored.LastUsed.Format(time.DateOnly)
		if stored.Live {
			used = "live"
		}
		fmt.Fprintf(table, "%s\t%.1f MiB\t%s\t%s\t%d, %.1f MiB\n", cell(stored.Project), float64(stored.Bytes)/(1<<20), used, cell(stored.Dir),
			stored.Runs, float64(stored.JournalBytes)/(1<<20))
	}
	return table.Flush()
}
