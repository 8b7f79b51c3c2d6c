package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

const (
	routeStatus = "/v1/status"
	routeProbe  = "/v1/probe"
	// These two are paddock's own, and only on the socket in the runtime folder, which no sandbox sees.
	routeStop = "/internal/stop"
	routeExec = "/internal/exec"
)

type statusAnswer struct {
	Fence       string              `json:"fence"`
	Protections []policy.Protection `json:"protections"`
}

type probeRequest struct {
	Path string `json:"path"`
}

type stopRequest struct {
	Grace time.Duration `json:"grace_ns"`
}

func controlPath(dirs state.Dirs, name string) string {
	return filepath.Join(dirs.RunDir(name), "control.sock")
}

// listenInside binds the socket early, because Landlock can name only what exists.
func (s *Sandbox) listenInside() (err error) {
	if s.inside, err = control.Listen(filepath.Join(s.layout.Run.Host, insideSocket)); err == nil {
		s.onRelease(s.inside.Close)
	}
	return err
}

// serveEndpoints starts once init has checked the fence, so a status is never a guess.
func (s *Sandbox) serveEndpoints() error {
	s.onRelease(control.Serve(s.inside, lazily(s.insideRoutes)).Close)
	if s.contained != nil {
		return s.serveHost()
	}
	if err := s.serve(controlPath(s.dirs, s.name), s.ownerRoutes); err != nil {
		return err
	}
	if s.cfg.Control == "" {
		return nil
	}
	path := s.absolute(s.cfg.Control)
	if err := s.serve(path, s.publicRoutes); err != nil {
		return fmt.Errorf("--control: %w", err)
	}
	s.onRelease(func() error { _ = os.Remove(path); return nil })
	return nil
}

func (s *Sandbox) serve(path string, routes func() *http.ServeMux) error {
	listener, err := control.Listen(path)
	if err != nil {
		return err
	}
	s.onRelease(listener.Close)
	s.onRelease(control.Serve(listener, lazily(routes)).Close)
	return nil
}

// lazily keeps building the routes off the launch path.
func lazily(routes func() *http.ServeMux) http.Handler {
	mux := sync.OnceValue(routes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { mux().ServeHTTP(w, r) })
}

func (s *Sandbox) publicRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+routeStatus, func(w http.ResponseWriter, _ *http.Request) {
		control.Answer(w, statusAnswer{Fence: fenceState(s.plan), Protections: s.plan.Protections})
	})
	mux.Handle("POST "+routeProbe, probeHandler(s.Probe))
	return mux
}

func probeHandler(probe func(context.Context, string) ProbeResult) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request probeRequest
		switch {
		case !control.Read(w, r, &request):
		case request.Path == "":
			control.Fail(w, http.StatusBadRequest, errors.New(`the body must be {"path": "PATH"}`))
		default:
			control.Answer(w, probe(r.Context(), request.Path))
		}
	}
}

func (s *Sandbox) ownerRoutes() *http.ServeMux {
	mux := s.publicRoutes()
	mux.HandleFunc("POST "+routeStop, func(w http.ResponseWriter, r *http.Request) {
		var request stopRequest
		if control.Read(w, r, &request) {
			s.terminate(max(request.Grace, 0))
			control.Answer(w, struct{}{})
		}
	})
	mux.HandleFunc("POST "+routeExec, s.serveExec)
	return mux
}
