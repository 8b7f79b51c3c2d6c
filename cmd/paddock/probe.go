package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { register(newProbeCommand) }

type prober func(context.Context, string) sandbox.ProbeResult

func newProbeCommand() *cobra.Command {
	var cfg sandbox.Config
	var name string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "probe [--in NAME] PATH...",
		Short: "Try real writes, and say which would land on the host",
		Long: `Try to write each path from a process under exactly a command's confinement. Nothing
is left behind and no content changes. The answer speaks of the host's path:

  writable  the write worked, and would land on the host
  denied    the sandbox stopped it, or hides or shadows the path
  unknown   anything else, such as a missing folder or ordinary permission bits

It asks the sandbox that --in names, else the one it runs in, else a new one. It
exits 0 whatever the answers.`,
		Example: "  paddock probe src package.json ~/.ssh\n  paddock probe --in build --json dist",
		Args:    needArgs(1, "name a path to try"),
		RunE: func(cmd *cobra.Command, paths []string) error {
			probe, done, err := findProber(cmd.Context(), name, cfg)
			if err != nil {
				return err
			}
			defer done()
			for _, path := range paths {
				if err := printProbe(cmd, probe, path, asJSON); err != nil {
					return err
				}
			}
			return nil
		},
	}
	addPolicyFlags(cmd, &cfg)
	addStrictFlag(cmd, &cfg)
	cmd.Flags().StringVar(&name, "in", "", "ask the running sandbox with this `NAME`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line")
	_ = cmd.RegisterFlagCompletionFunc("in", func(cmd *cobra.Command, _ []string, partial string) ([]string, cobra.ShellCompDirective) {
		return completeLive(cmd, nil, partial)
	})
	for _, flag := range []string{"policy", "project", "role", "posture", "agent", "unprotect", "strict"} {
		cmd.MarkFlagsMutuallyExclusive("in", flag)
	}
	return cmd
}

func findProber(ctx context.Context, name string, cfg sandbox.Config) (probe prober, done func(), err error) {
	if name != "" {
		live, err := sandbox.Attach(name, nil)
		return live.Probe, func() {}, err
	}
	if enclosure, err := sandbox.Inside(""); enclosure != nil || err != nil {
		return enclosure.Probe, func() {}, err
	}
	cfg.Quiet, cfg.Stderr = true, os.Stderr
	box, err := sandbox.Start(ctx, cfg)
	return box.Probe, func() { box.Stop(ctx) }, err
}

func printProbe(cmd *cobra.Command, probe prober, path string, asJSON bool) error {
	target := path
	if path != "" && !filepath.IsAbs(path) {
		dir, err := os.Getwd()
		if err != nil {
			return err
		}
		// Not cleaned: ".." after a link means the target's parent.
		target = dir + "/" + path
	}
	result := probe(cmd.Context(), target)
	result.Path = path
	if asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(pathjson.Escaped(result))
	}
	if result.Rule != "" {
		result.Detail += "; " + result.Rule
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "%-8s  %s  (%s)\n", result.Outcome, printable.Text(path), printable.Text(result.Detail))
	return err
}
