package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/paddock/internal/export"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/projectors"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newExportCommand) }

func newExportCommand() *cobra.Command {
	var cfg sandbox.Config
	var request export.Request
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "export " + strings.Join(projectors.Projected(), "|") + " --out DIR",
		Short: "Write the policy as an agent's own config, for a run without paddock",
		Long: `Write the policy as an agent's own config, with "paddock hook" as its hook. These
are guard rails in the agent: nothing in the kernel enforces them.

It prints each file that it writes below DIR. Of a file that holds settings of
yours too, it keeps those. What it wrote for another agent is removed.`,
		Example: `  paddock export claude --out .
  paddock export codex --out . --role reviewer`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     completeAgent,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) != 1 || !slices.Contains(projectors.Projected(), args[0]) || request.Dir == "" {
				return fmt.Errorf("name the agent and the folder to write to\n  Usage: %s", cmd.UseLine())
			}
			request.Agent, cfg.Agent = args[0], ""
			if request.Plan, err = sandbox.Plan(cfg); err != nil {
				return err
			}
			if request.Hook, err = export.HookCommand(request.Agent, cfg, request.Plan.Project); err != nil {
				return err
			}
			report, err := export.Run(request)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd, report)
			}
			for _, file := range report.Files {
				fmt.Fprintf(cmd.OutOrStdout(), "%-9s  %s\n", file.Action, printable.Text(file.Path))
			}
			for _, notice := range report.Notices {
				fmt.Fprintln(cmd.ErrOrStderr(), "paddock:", notice)
			}
			return nil
		},
	}
	addPolicyFlags(cmd, &cfg)
	flags := cmd.Flags()
	flags.StringVar(&request.Dir, "out", "", "the `DIR` that the agent will start in, usually the project")
	flags.BoolVar(&request.Force, "force", false, "replace a file of paddock's name that paddock did not write")
	flags.BoolVar(&asJSON, "json", false, "print the changes as JSON")
	_ = cmd.MarkFlagDirname("out")
	_ = flags.MarkHidden("agent")
	return cmd
}
