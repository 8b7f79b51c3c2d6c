package main

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/paddock-sandbox/paddock/cmd/paddock/internal/changes"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newDiffCommand) }

func newDiffCommand() *cobra.Command {
	var cfg sandbox.Config
	var request sandbox.DiffRequest
	var style changes.Style
	var asJSON, noPager bool
	cmd := &cobra.Command{
		Use:   "diff [flags] [PATH...]",
		Short: "Show what a run changed",
		Long: `Show what this project's latest run changed, and nothing that you did meanwhile.
The run may still be going. Commits and branches stand for the files under .git,
and a folder that git ignores takes one line unless you name it.`,
		Example: `  paddock diff
  paddock diff --stat --run nightly
  paddock diff --since last src`,
		DisableFlagsInUseLine: true,
		PreRunE:               notInside,
		RunE: func(cmd *cobra.Command, paths []string) error {
			request.Paths = paths
			found, err := sandbox.Diff(cmd.Context(), cfg, request)
			terminal := term.IsTerminal(int(os.Stdout.Fd()))
			style.Colour = terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(cmd, found)
			case found.Undone:
				fmt.Fprintf(cmd.ErrOrStderr(), "paddock: the run %s has been undone\n", found.Run)
			case found.Summary == "":
				fmt.Fprintf(cmd.ErrOrStderr(), "paddock: no changes by the run %s\n", found.Run)
			case terminal && !noPager:
				return changes.Page(found.Project, func(out io.Writer) error { return changes.Diff(out, found, style) })
			}
			return changes.Diff(cmd.OutOrStdout(), found, style)
		},
	}
	addRunChoice(cmd, &cfg, &request.Run)
	addCheckpointFlag(cmd, &cfg, &request.Since, "since", "show only what came after this `CHECKPOINT`: a number, a label or \"last\"")
	cmd.Flags().BoolVar(&style.Stat, "stat", false, "one line a file")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&noPager, "no-pager", false, "print straight to the terminal")
	return cmd
}

// addRunChoice adds the flags that choose one of a project's runs.
func addRunChoice(cmd *cobra.Command, cfg *sandbox.Config, name *string) {
	addProjectFlag(cmd, cfg)
	cmd.Flags().StringVar(name, "run", "", "the `NAME` of a run or a task (default: the project's latest run)")
	_ = cmd.RegisterFlagCompletionFunc("run", func(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
		log, _ := sandbox.ReadLog(*cfg, "")
		list, _ := sandbox.Accounts(nil)
		for _, run := range slices.Backward(list) {
			if run.Project == log.Project {
				names = append(names, run.Name+"\t"+printable.Text(run.Program)+", "+run.Status())
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	})
}

func addCheckpointFlag(cmd *cobra.Command, cfg *sandbox.Config, value *string, name, usage string) {
	cmd.Flags().StringVar(value, name, "", usage)
	_ = cmd.RegisterFlagCompletionFunc(name, func(cmd *cobra.Command, _ []string, _ string) (numbers []string, _ cobra.ShellCompDirective) {
		log, _ := sandbox.ReadLog(*cfg, cmd.Flag("run").Value.String())
		for _, c := range slices.Backward(log.Checkpoints) {
			numbers = append(numbers, fmt.Sprintf("%d\t%s", c.Number, printable.Text(c.Label)))
		}
		return numbers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	})
}
