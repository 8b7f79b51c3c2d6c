package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newQuestionsCommand) }

func newQuestionsCommand() *cobra.Command {
	var cfg sandbox.Config
	var asJSON, saved bool
	cmd := &cobra.Command{
		Use:   "questions",
		Short: "List the refusals that wait for your answer",
		Long: `Lists what each live sandbox was refused and you may allow, and what this project's
last run left open, with the diff of each proposal. A number is never used again,
so what you allow is what you were shown.`,
		Example:           "  paddock questions\n  paddock questions --json\n  paddock questions --saved",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE:           notInside,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := cmd.OutOrStdout()
			if saved {
				return printSaved(out, cfg, asJSON)
			}
			list, err := sandbox.Questions(cmd.Context(), cfg)
			if list == nil {
				return err
			} else if err != nil {
				fmt.Fprintln(cmd.ErrOrStderr(), "paddock:", err)
			}
			if asJSON {
				return printJSONLines(out, list)
			}
			return printQuestions(out, list)
		},
	}
	addInFlag(cmd, &cfg)
	addProjectFlag(cmd, &cfg)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line")
	cmd.Flags().BoolVar(&saved, "saved", false, "list the project's saved answers instead")
	return cmd
}

func printQuestions(out io.Writer, list []sandbox.Question) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(list) == 0 {
		fmt.Fprintln(table, "no questions are waiting")
	}
	for _, q := range list {
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%s\n", q.ID, q.Sandbox, q.Operation, q.ShownTarget(), q.Why(), q.Command())
	}
	err := table.Flush()
	for _, q := range list {
		if q.Diff != "" {
			// The bar keeps a line of the file from passing for one of paddock's.
			fmt.Fprintf(out, "\nquestion %d would change:\n", q.ID)
			for line := range strings.Lines(q.Diff) {
				fmt.Fprint(out, "  | ", line)
			}
		}
	}
	return err
}

func printSaved(out io.Writer, cfg sandbox.Config, asJSON bool) error {
	permits, err := sandbox.SavedAnswers(cfg)
	if err != nil {
		return err
	}
	if asJSON {
		return printJSONLines(out, permits)
	}
	if len(permits) == 0 {
		fmt.Fprintln(out, "no answers are saved for this project")
	}
	for _, permit := range permits {
		line := permit.Words()
		if permit.Role != "" {
			line += "   (role " + printable.Text(permit.Role) + ")"
		}
		fmt.Fprintln(out, line)
	}
	return nil
}

func printJSONLines[T any](out io.Writer, list []T) error {
	for _, item := range list {
		line, err := pathjson.Marshal(item)
		if err == nil {
			_, err = out.Write(append(line, '\n'))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
