package main

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newAllowCommand) }

func newAllowCommand() *cobra.Command {
	return answerVerb(true, "keep it for the project's later runs", &cobra.Command{
		Use:   "allow [flags] ID | net HOST | read PATH | write PATH | port PORT",
		Short: "Say yes to a question, or widen a live sandbox",
		Long: `Takes effect in the running sandbox, with no restart. net opens a host, or with
127.0.0.1:PORT a port of this machine; port publishes one of the sandbox's.
Deny rules and the protected list still hold.

What the kernel cannot change in a running sandbox is saved for the next run.`,
		Example: `  paddock allow 3
  paddock allow --save net api.example.com
  paddock allow --in review read ../lib
  paddock allow port 3000`,
	})
}

// answerVerb completes allow or deny, which take the same arguments.
func answerVerb(allow bool, saveUsage string, cmd *cobra.Command) *cobra.Command {
	var cfg sandbox.Config
	var asJSON bool
	reply := sandbox.Reply{Allow: allow}
	cmd.DisableFlagsInUseLine, cmd.PreRunE = true, notInside
	cmd.Args = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) == 2 {
			reply.Operation, reply.Target = args[0], args[1]
			return nil
		}
		if len(args) == 1 {
			if reply.ID, err = strconv.Atoi(args[0]); err == nil && reply.ID > 0 {
				return nil
			}
		}
		return fmt.Errorf("name one question by its number, which `paddock questions` shows, or an operation and its target\n  Usage: %s", cmd.UseLine())
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		answer, err := sandbox.Respond(cmd.Context(), cfg, reply)
		if err != nil {
			return err
		}
		if asJSON {
			return printJSON(cmd, answer)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), answer.Text())
		return err
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		return completeAnswer(cmd, cfg, args, !allow)
	}
	addInFlag(cmd, &cfg)
	addProjectFlag(cmd, &cfg)
	cmd.Flags().BoolVar(&reply.Save, "save", false, saveUsage)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func addInFlag(cmd *cobra.Command, cfg *sandbox.Config) {
	cmd.Flags().StringVar(&cfg.Name, "in", "", "only the sandbox with this `NAME`")
	_ = cmd.RegisterFlagCompletionFunc("in", func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return completeLive(cmd, nil, typed)
	})
}

func completeAnswer(cmd *cobra.Command, cfg sandbox.Config, args []string, withSaved bool) (words []string, _ cobra.ShellCompDirective) {
	waiting, _ := sandbox.Questions(cmd.Context(), cfg)
	if len(args) == 0 {
		for _, q := range waiting {
			words = append(words, fmt.Sprintf("%d\t%s %s", q.ID, q.Operation, q.ShownTarget()))
		}
		return append(words, "net", "read", "write", "port"), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
	if len(args) == 1 && slices.Contains([]string{"read", "write"}, args[0]) {
		return nil, cobra.ShellCompDirectiveDefault
	}
	for _, q := range waiting {
		if len(args) == 1 && q.Operation == args[0] {
			words = append(words, q.ShownTarget())
		}
	}
	saved, _ := sandbox.SavedAnswers(cfg)
	for _, permit := range saved {
		if withSaved && len(args) == 1 && string(permit.Operation) == args[0] {
			words = append(words, permit.Target)
		}
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}
