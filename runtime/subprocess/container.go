package subprocess

import (
	"fmt"
	"os"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/container"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/launch"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func init() { dispatchContainer() }

// dispatchContainer never returns if paddock-oci started this process.
func dispatchContainer() {
	if len(os.Args) > 1 && os.Args[0] == container.StewardName {
		if sandbox.RunSteward(container.AdoptSteward(os.Args[1:])) != nil {
			os.Exit(wire.ExitRefused)
		}
		os.Exit(0)
	}
	if len(os.Args) != 3 || os.Args[0] != container.Program {
		return
	}
	run := launch.RunContainer
	if os.Args[1] == container.ExecVerb {
		run = launch.JoinContainer
	} else if os.Args[1] != container.StartVerb {
		return
	}
	process, err := container.Adopt(os.Args[1], os.Args[2])
	if err != nil {
		fmt.Fprintln(os.Stderr, "paddock:", err)
		os.Exit(wire.ExitRefused)
	}
	os.Exit(run(process))
}
