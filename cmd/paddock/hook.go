package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/paddock/internal/hookrun"
	"github.com/paddock-sandbox/paddock/projectors"
	"github.com/paddock-sandbox/paddock/projectors/hook"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newHookCommand) }

func newHookCommand() *cobra.Command {
	var cfg sandbox.Config
	var dir string
	cmd := &cobra.Command{
		Use:   "hook",
		Short: "Judge one tool call, as an agent's PreToolUse hook",
		Long: `Reads a PreToolUse payload of an agent on stdin, and judges the call by
the role that its subagent's type names and by the command rules. paddock run and
paddock export install it.

Exit 0 lets the call through. Exit 2 refuses it, with the reason on stderr; so does
every failure of the hook itself. Inside a sandbox the hook uses that sandbox's
plan and logs each decision. Outside, it reads the policy files.`,
		Example: `  echo '{"tool_name": "Bash", "tool_input": {"command": "git push"}, "cwd": "'"$PWD"'"}' | paddock hook`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return answerHook(cmd, hookrun.Failure(fmt.Errorf("unexpected argument %q; the payload goes on stdin", args[0])))
			}
			return answerHook(cmd, hookrun.Run(cmd.InOrStdin(), dir, cfg))
		},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	addPolicyFlags(cmd, &cfg)
	cmd.Flags().StringVar(&dir, "sandbox", "", "the sandbox's run folder, as a `DIR` (default $PADDOCK_SANDBOX)")
	cmd.Flags().Lookup("agent").Usage = "the `AGENT` that calls: " + strings.Join(projectors.Projected(), " or ")
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return answerHook(cmd, hookrun.Failure(err)) })
	return cmd
}

func answerHook(cmd *cobra.Command, verdict hook.Verdict) error {
	if status := verdict.Answer(cmd.OutOrStdout(), cmd.ErrOrStderr()); status != 0 {
		return exitCode(status)
	}
	return nil
}
