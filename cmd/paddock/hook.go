package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/paddock/internal/dirfs"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors"
	"github.com/paddock-sandbox/paddock/projectors/hook"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

// An agent lets a call through when its hook times out, so the hook gives up first.
const (
	hookPatience    = 10 * time.Second
	hookLogPatience = 5 * time.Second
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
				return answerHook(cmd, hookFailure(fmt.Errorf("unexpected argument %q; the payload goes on stdin", args[0])))
			}
			return answerHook(cmd, runHook(cmd.InOrStdin(), dir, cfg))
		},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	addPolicyFlags(cmd, &cfg)
	cmd.Flags().StringVar(&dir, "sandbox", "", "the sandbox's run folder, as a `DIR` (default $PADDOCK_SANDBOX)")
	cmd.Flags().Lookup("agent").Usage = "the `AGENT` that calls: " + strings.Join(projectors.Projected(), " or ")
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return answerHook(cmd, hookFailure(err)) })
	return cmd
}

func runHook(payload io.Reader, dir string, cfg sandbox.Config) hook.Verdict {
	// Runaway recursion ends the process, with status 2, before it fills the memory.
	debug.SetMaxStack(64 << 20)
	enclosure, err := sandbox.Inside(dir)
	if err == nil && enclosure == nil && dir != "" {
		err = errors.New("no sandbox is at " + dir)
	}
	if err != nil {
		return hookFailure(err)
	}
	verdict := guarded(hookPatience, func() hook.Verdict {
		config := hook.Config{Files: dirfs.Dir("/"), Home: os.Getenv("HOME"), Temp: os.TempDir(), Agent: cfg.Agent, Fenced: enclosure != nil}
		if enclosure != nil {
			config.Plan = enclosure.Plan()
		} else if config.Plan, err = sandbox.Plan(cfg); err != nil {
			return hookFailure(err)
		}
		return hook.Decide(payload, config)
	})
	if enclosure == nil {
		return verdict
	}
	return guarded(hookLogPatience, func() hook.Verdict {
		err := enclosure.LogHook(sandbox.HookDecision{
			Role: verdict.Role, Subagent: verdict.Subagent, Tool: verdict.Tool, Target: verdict.Target,
			Action: verdict.Action, Rule: verdict.Rule, Reason: verdict.Reason, Remedy: verdict.Remedy,
		})
		if err != nil && verdict.Action != policy.Deny {
			return hookFailure(fmt.Errorf("logging the decision: %w", err))
		}
		return verdict
	})
}

// guarded turns a panic or a delay into a refusal.
func guarded(patience time.Duration, step func() hook.Verdict) hook.Verdict {
	done := make(chan hook.Verdict, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- hookFailure(fmt.Errorf("internal error: %v", cause))
			}
		}()
		done <- step()
	}()
	select {
	case verdict := <-done:
		return verdict
	case <-time.After(patience):
		return hookFailure(fmt.Errorf("no answer in %v", patience))
	}
}

func hookFailure(err error) hook.Verdict {
	return hook.Verdict{Action: policy.Deny, Rule: "hook failure", Reason: "refused, because the hook failed: " + printable.Text(err.Error())}
}

func answerHook(cmd *cobra.Command, verdict hook.Verdict) error {
	if status := verdict.Answer(cmd.OutOrStdout(), cmd.ErrOrStderr()); status != 0 {
		return exitCode(status)
	}
	return nil
}
