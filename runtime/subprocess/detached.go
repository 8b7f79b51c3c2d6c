package subprocess

import (
	"context"
	"fmt"
	"os"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/detach"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/launch"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

// dispatchDetached is `paddock run` on a holder's terminal, and never returns, if this process was started for that.
func dispatchDetached() {
	if len(os.Args) != 2 || os.Args[1] != launch.DetachedVerb {
		return
	}
	cfg, channel, err := detach.Receive[sandbox.Config]()
	cfg.Stdin, cfg.Stdout, cfg.Stderr, cfg.RelaySignals = os.Stdin, os.Stdout, os.Stderr, true
	var box *sandbox.Sandbox
	if err == nil {
		box, err = sandbox.Start(context.Background(), cfg)
	}
	var notices []string
	if err == nil {
		notices, err = box.Launched()
	}
	awaited := detach.Answer(channel, notices, err)
	if box == nil {
		os.Exit(wire.ExitRefused)
	}
	if !awaited {
		box.Stop(context.Background()) // nobody has learnt its name
	}
	report, err := box.Wait()
	if err != nil && report.Failure == "" {
		fmt.Fprintln(os.Stderr, "paddock:", err)
	}
	os.Exit(report.ExitCode)
}
