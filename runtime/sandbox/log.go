package sandbox

import (
	"bytes"
	"context"
	"net/http"
	"time"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/denial"
)

const (
	routeHookLog   = "/v1/hook-log"
	hookLogTimeout = 2 * time.Second
)

// Log is the denials of one run, and the decisions of its hook.
type Log = denial.Record

// HookDecision is one decision of the agents' hook.
type HookDecision = denial.HookEvent

// ReadLog returns the log of the latest run of this name in cfg's project, or of the
// latest run of all if name is "". The run may still be going.
func ReadLog(cfg Config, name string) (Log, error) {
	s, err := locate(cfg)
	if err != nil {
		return Log{}, err
	}
	log, err := denial.Read(s.project.Logs(), name)
	log.Project = s.project.Root
	return log, err
}

// LogHook adds a decision to the sandbox's log, which sets its time.
func (e *Enclosure) LogHook(decision HookDecision) error {
	body, err := pathjson.Marshal(denial.Clipped(decision))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), hookLogTimeout)
	defer cancel()
	_, err = e.post(ctx, routeHookLog, bytes.NewReader(body))
	return err
}

func (s *Sandbox) serveHookLog(w http.ResponseWriter, r *http.Request) {
	var decision HookDecision
	if control.Read(w, r, &decision) {
		s.log.Hook(decision)
		control.Answer(w, struct{}{})
	}
}
