package launch

import (
	"context"
	"net/http"
	"os"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/denial"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/live"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

func init() { route(insiders, "POST "+live.RouteHookLog, (*Run).serveHookLog) }

// openLog starts recording what the sandbox is refused.
func (r *Run) openLog(context.Context) error {
	r.log = denial.Open(r.draft.Site.Project.Logs(), r.draft.Name)
	r.onRelease(r.log.Close)
	r.onEvents(func(events *wire.Events) {
		for _, refusal := range events.Denials {
			decision := denial.WithRemedy(r.Plan(), refusal.Op, refusal.Target, refusal.Decision, os.Lstat)
			r.log.Add(denial.Event{Op: refusal.Op, Target: refusal.Target, Decision: decision, Count: int64(refusal.Count)})
		}
	})
	return nil
}

func (r *Run) serveHookLog(w http.ResponseWriter, request *http.Request) {
	var decision denial.HookEvent
	if control.Read(w, request, &decision) {
		r.log.Hook(decision)
		r.draft.Needs.HearToolCall(decision.Target)
		control.Answer(w, struct{}{})
	}
}
