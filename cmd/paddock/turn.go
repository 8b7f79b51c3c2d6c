package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/projectors"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newTurnCommand) }

func newTurnCommand() *cobra.Command {
	var cfg sandbox.Config
	var request sandbox.TurnRequest
	var stream bool
	cmd := &cobra.Command{
		Use:   "turn " + strings.Join(projectors.Projected(), "|") + " [flags] PROMPT [-- AGENT-ARG...]",
		Short: "Run one headless turn of an agent and print its result",
		Long: `Run one headless turn in the sandbox, and print one line of JSON:
{"conversation_id", "result", "is_error"}. A PROMPT of "-" is read from stdin.

Nobody can answer a prompt, so what the policy leaves to "ask" is refused. For
Claude under the default posture that is most commands: list them in
commands.allow, or use --posture allow.

A failed turn exits 1, or with the status that "paddock run" would give.`,
		Example: `  paddock turn claude --posture allow "fix the failing test"
  paddock turn codex --role reviewer --resume "$id" --timeout 10m - < prompt.txt
  paddock turn claude --stream "explain this project" -- --model opus`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     completeAgent,
		RunE: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args, request.AgentArgs = args[:dash], args[dash:]
			}
			if len(args) != 2 {
				return fmt.Errorf("name an agent, then give the prompt as one quoted argument\n  Usage: %s", cmd.UseLine())
			}
			request.Agent, request.Prompt = args[0], args[1]
			if cmd.Flags().Changed("resume") && request.Resume == "" {
				return errors.New("--resume is empty; give it the conversation_id of an earlier turn")
			}
			var err error
			if request.Prompt, err = argumentOrStdin(cmd, request.Prompt, sandbox.MaxPrompt); err != nil {
				return err
			}
			if stream {
				request.Observe = func(event []byte) {
					fmt.Fprintf(cmd.OutOrStdout(), "{\"agent\":%q,\"event\":%s}\n", request.Agent, event)
				}
			}
			result, _, err := sandbox.Turn(cmd.Context(), cfg, request)
			if err != nil {
				return err
			}
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetEscapeHTML(false)
			return cmp.Or(encoder.Encode(result), exitWith(result.ExitCode))
		},
	}
	addRunFlags(cmd, &cfg)
	flags := cmd.Flags()
	flags.StringVar(&request.Resume, "resume", "", "continue the conversation with this `ID`, under the current policy")
	flags.BoolVar(&stream, "stream", false, `first print each of the agent's events, as {"agent", "event"}`)
	flags.Bool("json", true, "print JSON, as it always does")
	_ = flags.MarkHidden("agent")
	return cmd
}

func completeAgent(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return projectors.Projected(), cobra.ShellCompDirectiveNoFileComp
}
