package launch

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"slices"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/container"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/history"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/live"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire/line"
)

// This file is a container's side of the talk with its steward. steward.go is the other.

// stewarded reports whether this is a container whose project lies on the host.
func (r *Run) stewarded() bool { return r.engine != nil && len(r.draft.Site.Volumes) > 0 }

// withSteward is for the steps that come after findVolumes.
func (r *Run) withSteward(s step) step {
	return func(ctx context.Context) error { return stepIf(r.stewarded(), s)(ctx) }
}

// findVolumes asks which mounts are the host's. If the project lies on none, the steward ends.
func (r *Run) findVolumes(context.Context) error {
	mounts, err := container.ReadMounts()
	if err != nil {
		return err
	}
	question := whereabouts{Project: r.draft.Site.Project.Root, Mounts: mounts.Shown()}
	found, err := line.Ask[located](r.engine.process.Steward, line.Locate, question, wire.Descriptor(r.streams.Files[2]))
	r.draft.Site.Volumes, r.draft.Loaded.Protected = found.Volumes, append(r.draft.Loaded.Protected, found.Protected...)
	return err
}

// briefSteward has the steward open the journal and the gate.
func (r *Run) briefSteward(context.Context) error {
	r.whileInitBuilds(func() error {
		brief := briefing{Plan: r.Plan(), Program: r.draft.Site.Config.Command[0]}
		if repo := r.draft.Repo; repo != nil && len(repo.Checkouts) > 0 {
			brief.GitDir = repo.Checkouts[0].GitDir
		}
		warnings, err := line.Ask[[]string](r.engine.process.Steward, line.Begin, brief)
		r.warnings = append(r.warnings, warnings...)
		return err
	})
	return nil
}

// deferToSteward comes before anything can be run, so that no change misses the journal.
func (r *Run) deferToSteward(context.Context) error {
	steward := r.engine.process.Steward
	r.onRequest(func(_ context.Context, request *wire.Request, _ []*os.File) (wire.Answer, bool) {
		if request.Changes == nil {
			return wire.Answer{}, false
		}
		answer, err := line.Ask[wire.Answer](steward, line.Judge, request)
		if err != nil {
			answer = wire.Answer{Remedy: err.Error()}
		}
		return answer, true
	})
	r.onRequest(r.answerWiring)
	r.client.Serve(r.answerRequest)
	return r.client.StartJournal(wire.Journal{}, steward)
}

// reportStart keeps a container that is removed before its start out of the project's history.
func (r *Run) reportStart(context.Context) error {
	call, err := line.Dial(r.engine.process.Steward, line.Started)
	if err != nil {
		return line.ErrGone
	}
	call.Close()
	return nil
}

// forwardedRoutes are those inside a sandbox that need stored state.
var forwardedRoutes = []string{"POST " + live.RoutePropose, "POST " + history.RouteCheckpoint}

// handlerFor is a route's own handler, unless the steward serves the route.
func (r *Run) handlerFor(entry routeEntry) handler {
	if r.stewarded() && slices.Contains(forwardedRoutes, entry.pattern) {
		return (*Run).forward
	}
	return entry.serve
}

// forward has the steward serve a request from inside the sandbox.
func (r *Run) forward(w http.ResponseWriter, request *http.Request) {
	var response *http.Response
	call, err := line.Dial(r.engine.process.Steward, line.Forward)
	if err == nil {
		defer call.Close()
		_ = request.Write(call.Socket) // a refusal of a long body comes before all of it is read
		response, err = http.ReadResponse(bufio.NewReader(call.Socket), request)
	}
	if err != nil {
		control.Fail(w, http.StatusBadGateway, line.ErrGone)
		return
	}
	defer response.Body.Close()
	w.WriteHeader(response.StatusCode)
	_, _ = io.Copy(w, response.Body)
}

// awaitVerdict returns the container's exit status, once every process of the sandbox has ended.
func (r *Run) awaitVerdict() int {
	if !r.stewarded() {
		return r.outcome.ExitCode
	}
	ended := ending{Outcome: *r.outcome}
	if r.outcome.Failure != nil {
		ended.Outcome.Failure, ended.Failure = nil, r.outcome.Failure.Error()
	}
	status, err := line.Ask[int](r.engine.process.Steward, line.End, ended)
	if err != nil {
		r.say("the gate gave no verdict: %v.\n  The next run in this project judges this one first", err)
		return wire.ExitRefused
	}
	return status
}
