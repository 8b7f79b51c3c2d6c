// Package subprocess lets the paddock binary be each of a sandbox's own processes.
// They branch off before main. It has no API, and only that binary imports it.
package subprocess

import (
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/cgroup"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/initproc"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/mounts"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/probe"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/detach"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/egress"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/initctl"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/remote"
)

func init() {
	initproc.Dispatch()
	initctl.Dispatch()
	mounts.Dispatch()
	probe.Dispatch()
	egress.Dispatch()
	cgroup.Dispatch()
	detach.Dispatch()
	remote.Dispatch()
	dispatchDetached()
}
