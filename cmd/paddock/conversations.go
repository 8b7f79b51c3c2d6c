package main

import (
	"fmt"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newConversationsCommand) }

func newConversationsCommand() *cobra.Command {
	var cfg sandbox.Config
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "conversations",
		Short: "List the agents' conversations in this project's sandboxes, or take one out",
		Long: `A conversation that began on the host resumes inside as it is. One that began inside
stays there until you export it, because the agent on the host would act on what a
sandbox wrote. Only what was said is exported: no mode, approval or scheduled prompt.`,
		Example:           "  paddock conversations\n  paddock conversations export 6f1c2b9e-0d4a-4c55-9a3e-7b1f08c2d611",
		Args:              cobra.NoArgs,
		PersistentPreRunE: notInside,
		RunE: func(cmd *cobra.Command, _ []string) error {
			list, err := sandbox.Conversations(cfg)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd, list)
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			if len(list) == 0 {
				fmt.Fprintln(table, "this project's sandboxes have stored no conversation")
			}
			for _, c := range list {
				fmt.Fprintf(table, "%s\t%s\t%s\n", c.ID, c.Agent, c.Changed.Local().Format("2006-01-02 15:04"))
			}
			return table.Flush()
		},
	}
	addProjectFlag(cmd, &cfg)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.AddCommand(&cobra.Command{
		Use: "export ID", Short: "Hand a conversation to the agent on the host", Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			list, err := sandbox.Conversations(cfg)
			if err != nil {
				return err
			}
			at := slices.IndexFunc(list, func(c sandbox.Conversation) bool { return c.ID == args[0] })
			if at < 0 {
				return fmt.Errorf("this project has no conversation %q; `paddock conversations` lists them", args[0])
			}
			resume, err := list[at].Export()
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "exported; to go on with it outside any sandbox: %s\n", resume)
			}
			return err
		},
	})
	return cmd
}
