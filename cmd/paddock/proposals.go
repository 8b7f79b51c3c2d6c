package main

import (
	"fmt"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newProposalsCommand) }

// proposalVerbs holds the flags that the sub-verbs share.
type proposalVerbs struct {
	cfg    sandbox.Config
	asJSON bool
}

func newProposalsCommand() *cobra.Command {
	v := &proposalVerbs{}
	cmd := &cobra.Command{
		Use:   "proposals",
		Short: "Review the changes to protected files that agents have proposed",
		Long: `An agent cannot change a protected file, but it can hand over new content with
` + "`paddock propose`" + `. An id always means the same content, so what you apply is what
you were shown. Applying is refused if the file has changed since.`,
		Example: `  paddock proposals list
  paddock proposals show 5e1c09ab
  paddock proposals apply 5e1c09ab`,
		Args: cobra.NoArgs,
		PersistentPreRunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Name() == "apply" || cmd.Name() == "drop" {
				return notInside(cmd, args)
			}
			return nil
		},
		RunE: v.list,
	}
	addProjectFlag(cmd, &v.cfg)
	cmd.PersistentFlags().BoolVar(&v.asJSON, "json", false, "print JSON")
	cmd.AddCommand(
		&cobra.Command{Use: "list", Short: "List the waiting proposals", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions, RunE: v.list},
		v.onOne("show", "Show a proposal as a diff", func(p sandbox.Proposal) (string, error) {
			if p.Obstacle != "" {
				return "cannot be applied: " + p.Obstacle + "\n" + p.Diff, nil
			}
			return p.Diff, nil
		}),
		v.onOne("apply", "Write a proposal to its file", func(p sandbox.Proposal) (string, error) {
			return p.Diff + "applied to " + printable.Text(p.Path) + "\n", p.Apply()
		}),
		v.onOne("drop", "Forget a proposal", func(p sandbox.Proposal) (string, error) {
			return "dropped the proposal for " + printable.Text(p.Path) + "\n", p.Drop()
		}),
	)
	return cmd
}

func (v *proposalVerbs) pending(cmd *cobra.Command) ([]sandbox.Proposal, error) {
	if inside, _ := sandbox.Inside(""); inside != nil {
		return inside.Proposals(cmd.Context())
	}
	return sandbox.Proposals(v.cfg)
}

func (v *proposalVerbs) list(cmd *cobra.Command, _ []string) error {
	pending, err := v.pending(cmd)
	if err != nil {
		return err
	}
	if v.asJSON {
		return printJSON(cmd, pending)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	if len(pending) == 0 {
		fmt.Fprintln(table, "no proposals are waiting")
	}
	for _, p := range pending {
		fmt.Fprintf(table, "%s\t%s\t%s", p.ID, p.Created.Local().Format("2006-01-02 15:04"), printable.Text(p.Path))
		if p.Obstacle != "" {
			fmt.Fprintf(table, "\t(%s)", p.Obstacle)
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}

// onOne makes a sub-verb that acts on one proposal and prints what act returns.
func (v *proposalVerbs) onOne(name, short string, act func(sandbox.Proposal) (string, error)) *cobra.Command {
	return &cobra.Command{
		Use: name + " ID", Short: short, Args: cobra.ExactArgs(1), ValidArgsFunction: v.complete,
		RunE: func(cmd *cobra.Command, args []string) error {
			pending, err := v.pending(cmd)
			if err != nil {
				return err
			}
			at := slices.IndexFunc(pending, func(p sandbox.Proposal) bool { return p.ID == args[0] })
			if at < 0 {
				return fmt.Errorf("no proposal has the id %q; it may have been replaced, and `paddock proposals list` shows those that are waiting", args[0])
			}
			text, err := act(pending[at])
			if err != nil {
				return err
			}
			if v.asJSON {
				return printJSON(cmd, pending[at])
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), text)
			return err
		},
	}
}

func (v *proposalVerbs) complete(cmd *cobra.Command, args []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		pending, _ := v.pending(cmd)
		for _, p := range pending {
			ids = append(ids, p.ID+"\t"+printable.Text(p.Path))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}
