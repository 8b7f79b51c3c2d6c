package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/container"
)

// globals are the flags that engines put in front of every verb.
type globals struct {
	runtime    container.Runtime
	log        string
	logFormat  string
	debug      bool
	logsToFile bool
}

func (g *globals) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&g.runtime.Root, "root", container.DefaultRoot(), "`folder` for the state of containers")
	flags.BoolVar(&g.runtime.SystemdCgroup, "systemd-cgroup", false, "let systemd manage cgroups; cgroupsPath is then slice:prefix:name")
	flags.StringVar(&g.runtime.Rootless, "rootless", "auto", "tolerate missing cgroup permissions: true, false or auto")
	flags.StringVar(&g.runtime.PolicyFile, "policy", "", "the operator's policy `file` (default /etc/paddock/oci.toml, if it exists)")
	flags.StringVar(&g.log, "log", "", "append the log to this `file` (default stderr)")
	flags.StringVar(&g.logFormat, "log-format", "text", "text or json")
	flags.BoolVar(&g.debug, "debug", false, "log debugging messages")
}

func (g *globals) startLog() error {
	switch g.logFormat {
	case "text", "":
	case "json":
		logrus.SetFormatter(new(logrus.JSONFormatter))
	default:
		return fmt.Errorf("--log-format is %q; use text or json", g.logFormat)
	}
	if g.debug {
		logrus.SetLevel(logrus.DebugLevel)
	}
	if g.log == "" {
		return nil
	}
	file, err := os.OpenFile(g.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return fmt.Errorf("--log: %w", err)
	}
	logrus.SetOutput(file)
	g.logsToFile = true
	return nil
}

// onContainer adapts a verb whose first argument names an existing container.
func (g *globals) onContainer(verb func(c *container.Container, rest []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		c, err := g.runtime.Load(args[0])
		if err != nil {
			return err
		}
		return verb(c, args[1:])
	}
}

func addAttachFlags(flags *pflag.FlagSet, a *container.Attach) {
	flags.StringVar(&a.ConsoleSocket, "console-socket", "", "Unix `socket` that receives the master end of the terminal")
	flags.StringVar(&a.PidFile, "pid-file", "", "write the process id to this `file`")
	flags.UintVar(&a.PreserveFDs, "preserve-fds", 0, "pass `N` more descriptors, from 3 up")
}

func addCreateFlags(flags *pflag.FlagSet, o *container.CreateOptions) {
	flags.StringVarP(&o.Bundle, "bundle", "b", ".", "`folder` that holds config.json")
	flags.BoolVar(&o.NoPivot, "no-pivot", false, "do not use pivot_root, for a root file system on a ramdisk")
	flags.BoolVar(&o.NoNewKeyring, "no-new-keyring", false, "keep the caller's session keyring")
	addAttachFlags(flags, &o.Attach)
}

func printJSON[T any](value T) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func unknownFormat(format string) error {
	return fmt.Errorf("--format is %q; use table or json", format)
}
