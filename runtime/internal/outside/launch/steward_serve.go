package launch

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/container"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/history"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/live"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire/line"
)

func (s *steward) confine(context.Context) error {
	dirs := s.draft.Site.Dirs
	return container.ConfineSteward(s.Plan(), s.draft.Repo, dirs.State, dirs.Runtime)
}

// publishPlan tells an undo in another project what this container can write, and does the work that steps left.
func (s *steward) publishPlan(context.Context) error {
	plan, err := json.Marshal(s.Plan())
	if err != nil {
		return err
	}
	return s.prepare(plan)
}

// startWriting does what init does on a host.
func (s *steward) startWriting(context.Context) error {
	listener, root := s.journal.files[0], s.journal.files[1]
	s.writer = journal.NewWriter(journal.Config{Dir: s.journal.life, HostRoot: root, NotKept: func(path string) {
		for _, read := range s.hooks.events {
			read(&wire.Events{NotKept: []string{path}})
		}
	}})
	go s.writer.ServeHolds(listener)
	s.onEnd(s.closeJournal)
	s.onLastLines(s.aboutUndo)
	return nil
}

// serveBroker takes the calls on which a process in the container waits.
func (s *steward) serveBroker(call *line.Call) {
	defer call.Close()
	switch call.Kind {
	case line.Record:
		line.ServeRecord(call, s.writer, s.volumes)
	case line.Judge:
		_ = line.Answer(call, s.judge)
	}
}

func (s *steward) judge(request wire.Request) (wire.Answer, error) {
	paths := []*string{&request.Changes.Moved}
	for i := range request.Changes.List {
		c := &request.Changes.List[i]
		if host, _ := s.volumes.ToHost(c.Path); host == "" {
			return wire.Answer{Refused: i}, nil
		}
		paths = append(paths, &c.Path, &c.From, &c.GitFolder)
	}
	for _, path := range paths {
		if filepath.IsAbs(*path) {
			*path, _ = s.volumes.ToHost(*path)
		}
	}
	return s.answerRequest(context.Background(), &request, nil), nil
}

// forwarded is a listener whose connections are calls.
type forwarded chan net.Conn

func (f forwarded) Accept() (net.Conn, error) { return <-f, nil }
func (forwarded) Close() error                { return nil }
func (forwarded) Addr() net.Addr              { return &net.UnixAddr{Net: "unix"} }

func (f forwarded) hand(call *line.Call) {
	defer call.Close()
	if conn, err := net.FileConn(call.Socket); err == nil {
		f <- conn
	}
}

// serveForwarded serves forwardedRoutes, for as long as the steward lives.
func (s *steward) serveForwarded() forwarded {
	mux, listener := http.NewServeMux(), make(forwarded)
	mux.HandleFunc("POST "+live.RoutePropose, func(w http.ResponseWriter, request *http.Request) {
		if host, _ := s.volumes.ToHost(filepath.Clean(request.URL.Query().Get("path"))); host != "" {
			request.URL.RawQuery = url.Values{"path": {host}}.Encode()
		}
		s.servePropose(w, request)
	})
	mux.HandleFunc("POST "+history.RouteCheckpoint, s.serveCheckpoint)
	control.Serve(listener, mux)
	return listener
}

// serveOwner answers the verbs that address each sandbox in `paddock ps`. A container asks no questions.
func (s *steward) serveOwner(context.Context) error {
	listener, err := control.Listen(live.ControlPath(s.draft.Site.Dirs, s.draft.Name))
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+live.RouteQuestions, func(w http.ResponseWriter, _ *http.Request) { control.Answer(w, live.QuestionList{}) })
	mux.HandleFunc("POST "+live.RouteStop, s.stopContainer)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		control.Fail(w, http.StatusNotImplemented, fmt.Errorf("%s is a container; use its engine for that", s.draft.Name))
	})
	s.onRelease(control.Serve(listener, mux).Close)
	return nil
}

// stopContainer does what an engine's stop does.
func (s *steward) stopContainer(w http.ResponseWriter, request *http.Request) {
	var asked live.StopRequest
	if control.Read(w, request, &asked) {
		_ = unix.PidfdSendSignal(s.first, unix.SIGTERM, nil, 0)
		time.AfterFunc(asked.Grace, func() { _ = unix.PidfdSendSignal(s.first, unix.SIGKILL, nil, 0) })
		control.Answer(w, struct{}{})
	}
}
