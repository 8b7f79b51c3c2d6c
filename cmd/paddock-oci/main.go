// Command paddock-oci is an OCI runtime that container engines use in place of
// runc. Given a policy, it runs the container's processes under paddock.
package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/opencontainers/runtime-spec/specs-go"
	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cmd/internal/buildinfo"
)

// exitError ends the program with a given status, silently if it has no cause.
type exitError struct {
	status int
	cause  error
}

func (e exitError) Error() string {
	if e.cause != nil {
		return e.cause.Error()
	}
	return "exit status " + strconv.Itoa(e.status)
}

func main() {
	var g globals
	err := newRootCommand(&g).Execute()
	if err == nil {
		return
	}
	exit := exitError{status: 1, cause: err}
	errors.As(err, &exit)
	if exit.cause != nil {
		// containerd shows the log's last error; podman shows stderr.
		if g.logsToFile {
			logrus.Error(exit.cause)
		}
		fmt.Fprintln(os.Stderr, "paddock-oci:", exit.cause)
	}
	os.Exit(exit.status)
}

func newRootCommand(g *globals) *cobra.Command {
	root := &cobra.Command{
		Use:   "paddock-oci",
		Short: "An OCI runtime that holds containers to a paddock policy",
		Long: `paddock-oci runs OCI bundles for podman, containerd and Kubernetes.

With no policy it behaves as runc does. With one, the container's process and
every exec run under it, with the process's working folder as the project.`,
		Version:           version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return g.startLog() },
	}
	g.addFlags(root.PersistentFlags())
	root.AddCommand(
		newCreateCommand(g), newStartCommand(g), newRunCommand(g), newStateCommand(g),
		newKillCommand(g), newDeleteCommand(g), newExecCommand(g), newListCommand(g),
		newPsCommand(g), newPauseCommand(g), newResumeCommand(g), newUpdateCommand(g),
		newFeaturesCommand(), newSpecCommand(),
	)
	return root
}

// version has the lines that engines look for in a runtime's --version.
func version() string {
	return fmt.Sprintf("%s\nspec: %s\nlibseccomp: %s", buildinfo.Version(), specs.Version, seccompVersion())
}
