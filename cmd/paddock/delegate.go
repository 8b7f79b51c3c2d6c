package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newDelegateCommand) }

// delegation holds the verb's flags.
type delegation struct {
	cfg             sandbox.Config
	start, asJSON   bool
	collect, cancel string
}

func newDelegateCommand() *cobra.Command {
	d := &delegation{}
	cmd := &cobra.Command{
		Use:   "delegate [flags] ROLE TASK",
		Short: "Hand a task to a role, and print its reply",
		Long: `Runs the task as a headless turn of the role's agent, in a sandbox of its own under
that role's rules. A TASK of "-" is read from stdin. Each role takes its tasks one
at a time, in order, in one conversation.

Inside a sandbox, the run's role must have the other in its delegate list. A task
that may outlast a tool's timeout can be started there and collected later.

It exits 1 if the agent failed, 123 if the task's gate did, 124 on timeout, 125 if
paddock refused and 143 if the task was cancelled.`,
		Example: `  paddock delegate dev "fix the failing test"
  id=$(paddock delegate --start qa - < task.md); paddock delegate --collect "$id"`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if plan, err := sandbox.Plan(d.cfg); err == nil && len(args) == 0 {
				return plan.Roles, cobra.ShellCompDirectiveNoFileComp
			}
			return nil, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			task, err := d.act(cmd, args)
			if err != nil {
				return err
			}
			return d.show(cmd, task)
		},
	}
	addPolicyFlags(cmd, &d.cfg)
	addStrictFlag(cmd, &d.cfg)
	flags := cmd.Flags()
	flags.DurationVar(&d.cfg.Timeout, "timeout", 0, "end the task this `DURATION` after it began")
	flags.BoolVarP(&d.cfg.Quiet, "quiet", "q", false, "leave out the opening line and the digest of denials")
	flags.BoolVar(&d.start, "start", false, "inside a sandbox: print the task's id, and do not wait")
	flags.StringVar(&d.collect, "collect", "", "inside a sandbox: wait for the task with this `ID`, and print its reply")
	flags.StringVar(&d.cancel, "cancel", "", "end the task with this `ID`")
	flags.BoolVar(&d.asJSON, "json", false, "print JSON")
	_ = flags.MarkHidden("role")
	_ = flags.MarkHidden("agent")
	cmd.MarkFlagsMutuallyExclusive("start", "collect", "cancel")
	return cmd
}

func (d *delegation) act(cmd *cobra.Command, args []string) (none sandbox.Task, err error) {
	ctx := cmd.Context()
	inside, err := sandbox.Inside("")
	if err != nil {
		return none, err
	}
	if name := changedFlagBut(cmd, "start", "collect", "cancel", "json"); inside != nil && name != "" {
		return none, fmt.Errorf("inside a sandbox the policy decides how a task runs; leave out --%s", name)
	}
	switch {
	case inside == nil && (d.start || d.collect != ""):
		return none, errors.New("a task ends with its caller, so --start and --collect are for a sandbox; from your shell, end the line with &")
	case d.collect != "":
		return inside.CollectTask(ctx, d.collect)
	case d.cancel != "" && inside != nil:
		return inside.CancelTask(ctx, d.cancel)
	case d.cancel != "":
		return sandbox.CancelTask(ctx, d.cancel, nil)
	case len(args) != 2 || args[0] == "":
		return none, fmt.Errorf("name a role, then give the task as one quoted argument\n  Usage: %s", cmd.UseLine())
	}
	text, err := argumentOrStdin(cmd, args[1], sandbox.MaxTask)
	switch {
	case err != nil:
		return none, err
	case d.start:
		return inside.StartTask(ctx, args[0], text)
	case inside != nil:
		return inside.Delegate(ctx, args[0], text)
	}
	return d.forThePerson(ctx, args[0], text)
}

func (d *delegation) forThePerson(ctx context.Context, role, text string) (sandbox.Task, error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	d.cfg.Role, d.cfg.Stderr = role, os.Stderr
	return sandbox.Delegate(ctx, d.cfg, text)
}

func (d *delegation) show(cmd *cobra.Command, task sandbox.Task) (err error) {
	switch {
	case d.asJSON:
		err = printJSON(cmd, task)
	case d.start:
		_, err = fmt.Fprintln(cmd.OutOrStdout(), task.ID)
	case task.Reply != "" && term.IsTerminal(syscall.Stdout):
		_, err = fmt.Fprintln(cmd.OutOrStdout(), printable.Lines(task.Reply))
	case task.Reply != "":
		_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.TrimSuffix(task.Reply, "\n"))
	}
	if err != nil || task.ExitCode == 0 || d.cancel != "" {
		return err
	}
	fmt.Fprintln(cmd.ErrOrStderr(), strings.TrimSpace(fmt.Sprintf("paddock: %s of the role %s: %s\n%s", task.ID, task.Role, task.Status, task.Detail)))
	return exitCode(task.ExitCode)
}

// argumentOrStdin reads stdin for "-". One byte past the limit is enough to be told so.
func argumentOrStdin(cmd *cobra.Command, argument string, limit int64) (string, error) {
	if argument != "-" {
		return argument, nil
	}
	text, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), limit+1))
	if err != nil {
		return "", fmt.Errorf("reading stdin: %w", err)
	}
	return string(text), nil
}
