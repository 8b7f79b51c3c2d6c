package main

import "github.com/spf13/cobra"

func init() { register(newDenyCommand) }

func newDenyCommand() *cobra.Command {
	return answerVerb(false, "also remove it from the project's saved answers", &cobra.Command{
		Use:   "deny [flags] ID | net HOST | read PATH | write PATH | port PORT",
		Short: "Say no to a question, or take back an answer",
		Long: `The run does not ask that question again, and a proposal is dropped. A host or a
port that a flag or an answer opened is closed again in the running sandbox.`,
		Example: `  paddock deny 3
  paddock deny --save net api.example.com`,
	})
}
