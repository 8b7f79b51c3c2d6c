package live

import (
	"path/filepath"
	"time"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// The routes of a sandbox's endpoint.
const (
	RouteStatus = "/v1/status"
	RouteProbe  = "/v1/probe"
	// These are paddock's own, and only on the socket in the runtime folder, which no sandbox sees.
	RouteStop = "/internal/stop"
	RouteExec = "/internal/exec"
	// These are only on the socket inside.
	RoutePropose   = "/v1/propose"
	RouteProposals = "/internal/proposals"
	RouteHookLog   = "/v1/hook-log"
)

// ProbeRequest is the body for RouteProbe.
type ProbeRequest struct {
	Path string `json:"path"`
}

// Proposal is one entry of the answer at RouteProposals.
type Proposal struct {
	ID, Path       string
	Created        time.Time
	Diff, Obstacle string
}

// StopRequest is the body for RouteStop.
type StopRequest struct {
	Grace time.Duration `json:"grace_ns"`
}

// ControlPath is the socket on which the sandbox of this name answers its owner.
func ControlPath(dirs state.Dirs, name string) string {
	return filepath.Join(dirs.RunDir(name), "control.sock")
}
