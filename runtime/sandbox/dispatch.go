package sandbox

import (
	"os"

	"github.com/paddock-sandbox/paddock/runtime/internal/egress"
	"github.com/paddock-sandbox/paddock/runtime/internal/initproc"
	"github.com/paddock-sandbox/paddock/runtime/internal/limits"
	"github.com/paddock-sandbox/paddock/runtime/internal/probe"
)

// The paddock binary is also each of a sandbox's helper processes. They branch
// off here, before main, which keeps their entry points out of the API.
func init() {
	initproc.Dispatch()
	probe.Dispatch()
	dispatchContainer()
	egress.Dispatch()
	if len(os.Args) > 1 && os.Args[1] == limits.Verb {
		limits.Enter(os.Args[2:])
	}
}
