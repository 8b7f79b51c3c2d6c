package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

// newConfig starts a Config that uses this very binary, whatever PATH holds.
func newConfig() sandbox.Config {
	binary, _ := executable()
	return sandbox.Config{Binary: binary}
}

var executable = sync.OnceValues(os.Executable)

// addPolicyFlags adds the flags that decide the plan.
func addPolicyFlags(cmd *cobra.Command, cfg *sandbox.Config) {
	cfg.Binary = newConfig().Binary
	flags := cmd.Flags()
	flags.StringVar(&cfg.PolicyFile, "policy", "", "use this `FILE`, trusted, in place of the project's paddock.toml")
	flags.StringVar(&cfg.Project, "project", "", "the project's `DIR` (default: the git top level, else the current folder)")
	flags.StringVar(&cfg.Role, "role", "", "confine the whole run to this `ROLE` of the policy")
	flags.Var((*postureFlag)(&cfg.Posture), "posture", "the answer where no rule matches")
	flags.StringVar(&cfg.Agent, "agent", "", "treat the command as this `AGENT`: "+strings.Join(projectors.Names(), ", ")+" or none")
	flags.StringArrayVar(&cfg.Unprotect, "unprotect", nil, "let this run change a protected `PATH` (repeatable)")
	flags.StringArrayVar(&cfg.AllowNet, "allow-net", nil, "let this run reach a `HOST` or HOST:PORT (repeatable)")
	flags.StringArrayVar(&cfg.AllowRead, "allow-read", nil, "let this run read a `PATH` (repeatable)")
	flags.StringArrayVar(&cfg.AllowWrite, "allow-write", nil, "let this run write a `PATH` (repeatable)")
	flags.StringArrayVar(&cfg.AllowEnv, "allow-env", nil, "pass the variable of this `NAME` in (repeatable)")
	flags.StringArrayVar(&cfg.Approve, "approve", nil, "let a `KIND` of change to protected files land without a proposal: dependencies (repeatable)")
	flags.IntSliceVar(&cfg.Publish, "publish", nil, "make a `PORT` inside reachable on the host's loopback (repeatable)")
	_ = cmd.RegisterFlagCompletionFunc("allow-net", cobra.NoFileCompletions)
	_ = cmd.RegisterFlagCompletionFunc("allow-env", completeVariable)
	_ = cmd.RegisterFlagCompletionFunc("approve", cobra.FixedCompletions([]string{"dependencies"}, cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("publish", cobra.NoFileCompletions)
	_ = cmd.MarkFlagFilename("policy", "toml")
	_ = cmd.MarkFlagDirname("project")
	_ = cmd.RegisterFlagCompletionFunc("posture", oneOf("allow", "ask", "deny"))
	_ = cmd.RegisterFlagCompletionFunc("agent", oneOf(append(projectors.Names(), "none")...))
	_ = cmd.RegisterFlagCompletionFunc("role", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		plan, err := sandbox.Plan(*cfg)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return plan.Roles, cobra.ShellCompDirectiveNoFileComp
	})
}

// addStrictFlag is for the verbs that start a sandbox, or say whether one would start.
func addStrictFlag(cmd *cobra.Command, cfg *sandbox.Config) {
	cmd.Flags().BoolVar(&cfg.Strict, "strict", false, "refuse to start unless every protection is enforced")
}

// addRunFlags adds the flags of every verb that launches a command.
func addRunFlags(cmd *cobra.Command, cfg *sandbox.Config) {
	cfg.Stderr, cfg.RelaySignals = os.Stderr, true
	addPolicyFlags(cmd, cfg)
	addStrictFlag(cmd, cfg)
	flags := cmd.Flags()
	flags.BoolVarP(&cfg.Quiet, "quiet", "q", false, "leave out the opening line, the digest of denials and the account")
	flags.BoolVar(&cfg.NoUndo, "no-undo", false, "keep nothing of what the run replaces or removes, so it cannot be undone")
	flags.DurationVar(&cfg.Timeout, "timeout", 0, "end the sandbox after this `DURATION`, such as 30m, and exit 124")
	flags.StringVar(&cfg.Name, "name", "", "the `NAME` for ps, exec, stop and log")
	flags.StringVar(&cfg.Control, "control", "", "also serve the status and probe endpoint on this `SOCKET`")
	flags.StringVar(&cfg.Report, "report", "", "write the run's JSON report to this `FILE`")
}

// changedFlagBut names a flag that was given and is not one of these, or is "".
func changedFlagBut(cmd *cobra.Command, allowed ...string) (name string) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains(allowed, flag.Name) {
			name = flag.Name
		}
	})
	return name
}

func oneOf(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

func completeVariable(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// completeLive completes a first argument with the names of running sandboxes.
func completeLive(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	list, _ := sandbox.List(nil)
	names := make([]string, len(list))
	for i, live := range list {
		names[i] = live.Name
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// needArgs is cobra.MinimumNArgs with a message that shows the usage.
func needArgs(count int, missing string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < count {
			return fmt.Errorf("%s\n  Usage: %s", missing, cmd.UseLine())
		}
		return nil
	}
}

// notInside refuses the verbs that control sandboxes, with a clearer cause than the kernel's refusal.
func notInside(cmd *cobra.Command, _ []string) error {
	if enclosure, _ := sandbox.Inside(""); enclosure != nil {
		return fmt.Errorf("`%s` does not work inside a sandbox; run it on the host", cmd.CommandPath())
	}
	return nil
}

type postureFlag policy.Action

func (p *postureFlag) String() string { return string(*p) }
func (p *postureFlag) Type() string   { return "allow|ask|deny" }

func (p *postureFlag) Set(value string) error {
	action := policy.Action(strings.ToLower(value))
	if action != policy.Allow && action != policy.Ask && action != policy.Deny {
		return errors.New("use allow, ask or deny")
	}
	*p = postureFlag(action)
	return nil
}
