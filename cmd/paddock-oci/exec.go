package main

import (
	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/container"
)

// execFailed is the status by which engines tell a failed exec from a failed command.
const execFailed = 255

func newExecCommand(g *globals) *cobra.Command {
	var options container.ExecOptions
	cmd := &cobra.Command{
		Use:   "exec [flags] ID [COMMAND...]",
		Short: "Run another process in a container, under the same policy",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := checkBuild(); err != nil {
				return exitError{execFailed, err}
			}
			c, err := g.runtime.Load(args[0])
			if err != nil {
				return exitError{execFailed, err}
			}
			options.Process.Args = args[1:]
			status, err := c.Exec(options)
			if err != nil {
				return exitError{execFailed, err}
			}
			return exitError{status: status}
		},
	}
	flags, process := cmd.Flags(), &options.Process
	flags.SetInterspersed(false)
	addAttachFlags(flags, &options.Attach)
	flags.BoolVarP(&options.Detach, "detach", "d", false, "return once the process runs")
	flags.BoolVar(&options.IgnorePaused, "ignore-paused", false, "allow it in a paused container")
	flags.StringVarP(&process.File, "process", "p", "", "JSON `file` that describes the whole process")
	flags.StringVar(&process.Cwd, "cwd", "", "working `folder`")
	flags.StringArrayVarP(&process.Env, "env", "e", nil, "set `NAME=VALUE`")
	flags.BoolVarP(&process.Terminal, "tty", "t", false, "give it a terminal")
	flags.StringVarP(&process.User, "user", "u", "", "run as `UID[:GID]`")
	flags.UintSliceVarP(&process.Groups, "additional-gids", "g", nil, "add supplementary `GID`s")
	flags.StringArrayVarP(&process.Capabilities, "cap", "c", nil, "add a `capability`")
	flags.BoolVar(&process.NoNewPrivileges, "no-new-privs", false, "set no_new_privs")
	flags.StringVar(&process.AppArmor, "apparmor", "", "AppArmor `profile`")
	flags.StringVar(&process.Label, "process-label", "", "SELinux `label`")
	return cmd
}
