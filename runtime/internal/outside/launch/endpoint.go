package launch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/live"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/probe"
)

// audience is a set of a sandbox's sockets.
type audience int

const (
	// insiders are the sandbox's own processes, which are not trusted.
	insiders audience = 1 << iota
	// owner is the socket in the runtime folder, or the one that paddock-oci made on the host.
	owner
	// observers is the socket that --control names.
	observers
)

type handler func(*Run, http.ResponseWriter, *http.Request)

type routeEntry struct {
	to      audience
	pattern string
	serve   handler
}

var routes []routeEntry

// route adds a route to every sandbox's endpoint. Call it from the init function of the file that serves it.
func route(to audience, pattern string, serve handler) {
	routes = append(routes, routeEntry{to, pattern, serve})
}

func init() {
	route(owner|observers, "GET "+live.RouteStatus, (*Run).serveStatus)
	route(owner|observers, "POST "+live.RouteProbe, func(r *Run, w http.ResponseWriter, request *http.Request) {
		serveProbe(w, request, r.Probe)
	})
	route(insiders, "POST "+live.RouteProbe, func(r *Run, w http.ResponseWriter, request *http.Request) {
		serveProbe(w, request, r.prober().FromInside)
	})
	route(owner, "POST "+live.RouteStop, (*Run).serveStop)
}

// listenInside binds the socket early, because Landlock can name only what exists.
func (r *Run) listenInside(context.Context) (err error) {
	if r.inside, err = control.Listen(filepath.Join(r.draft.Layout.Run.Host, draft.InsideSocket)); err == nil {
		r.onRelease(r.inside.Close)
	}
	return err
}

// serveEndpoints comes after init has checked the fence, so that a status is never a guess.
func (r *Run) serveEndpoints(context.Context) error {
	r.serve(r.inside, insiders)
	if r.engine != nil {
		listener, err := control.Adopt(r.engine.process.Endpoint)
		if err == nil {
			r.serve(listener, owner)
		}
		return err
	}
	s := r.draft.Site
	if err := r.serveAt(live.ControlPath(s.Dirs, r.draft.Name), owner); err != nil || s.Config.Control == "" {
		return err
	}
	path := s.Absolute(s.Config.Control)
	if err := r.serveAt(path, observers); err != nil {
		return fmt.Errorf("--control: %w", err)
	}
	r.onRelease(func() error { _ = os.Remove(path); return nil })
	return nil
}

func (r *Run) serveAt(path string, to audience) error {
	listener, err := control.Listen(path)
	if err == nil {
		r.onRelease(listener.Close)
		r.serve(listener, to)
	}
	return err
}

func (r *Run) serve(listener net.Listener, to audience) {
	// Built at the first request, which keeps it out of the launch's time.
	mux := sync.OnceValue(func() *http.ServeMux {
		mux := http.NewServeMux()
		for _, entry := range routes {
			if entry.to&to != 0 {
				mux.HandleFunc(entry.pattern, func(w http.ResponseWriter, request *http.Request) { r.handlerFor(entry)(r, w, request) })
			}
		}
		return mux
	})
	server := control.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) { mux().ServeHTTP(w, request) }))
	r.onRelease(server.Close)
}

type statusAnswer struct {
	Fence       string              `json:"fence"`
	Protections []policy.Protection `json:"protections"`
}

func (r *Run) serveStatus(w http.ResponseWriter, _ *http.Request) {
	plan := r.Plan()
	control.Answer(w, statusAnswer{Fence: fenceState(plan), Protections: plan.Protections})
}

func serveProbe(w http.ResponseWriter, request *http.Request, try func(context.Context, string) probe.Result) {
	var asked live.ProbeRequest
	switch {
	case !control.Read(w, request, &asked):
	case asked.Path == "":
		control.Fail(w, http.StatusBadRequest, errors.New(`the body must be {"path": "PATH"}`))
	default:
		control.Answer(w, try(request.Context(), asked.Path))
	}
}

func (r *Run) serveStop(w http.ResponseWriter, request *http.Request) {
	var asked live.StopRequest
	if control.Read(w, request, &asked) {
		r.terminate(max(asked.Grace, 0))
		control.Answer(w, struct{}{})
	}
}
