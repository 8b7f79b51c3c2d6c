// Package model is a scripted stand-in for the Anthropic and OpenAI APIs, so
// that tests and the demo can drive the real agent CLIs with no key.
package model

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Request is one call to the model.
type Request struct {
	Path   string
	Header http.Header
	Body   string
	// Marker names the steps that were played. It is empty for a side request,
	// such as one for a conversation's title.
	Marker string
}

// Result is what the agent reported for one step.
type Result struct {
	Marker string
	Step   int
	Output string
	// IsError is Claude's flag. Codex has none.
	IsError bool
	id      string
}

// Server plays a script and records what it was sent.
type Server struct {
	// URL is the base URL for Claude. Codex takes URL + "/v1".
	URL string
	// Local are more JSON answers, by path. Set them before the first request.
	Local map[string]string

	script     Script
	http       *httptest.Server
	webSockets bool
	hangUp     atomic.Bool

	mu       sync.Mutex
	requests []Request
	results  []Result
}

// Start serves a script on a loopback port.
func Start(script Script) *Server {
	s := &Server{script: script}
	s.http = httptest.NewServer(s)
	s.URL = s.http.URL
	return s
}

// Close stops the server.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// Address returns the server's host:port.
func (s *Server) Address() string { return s.http.Listener.Addr().String() }

// Requests returns the calls so far, in order.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Results returns the results of a marker's steps so far, in order.
func (s *Server) Results(marker string) []Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.results), func(r Result) bool { return r.Marker != marker })
}

// dialect is one provider's wire format, holding one decoded request.
type dialect interface {
	// replay feeds the request's history to c. It is false for a side request.
	replay(c *conversation) (scripted bool)
	reply(w http.ResponseWriter, step Step, serial int)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch path := r.URL.Path; {
	case s.Local[path] != "":
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, s.Local[path])
	case r.Header.Get("Upgrade") != "" && s.webSockets && strings.HasSuffix(path, "/responses"):
		s.serveWebSocket(w, r)
	case r.Header.Get("Upgrade") != "":
		// Codex then falls back from WebSocket to server-sent events at once.
		writeJSON(w, http.StatusUpgradeRequired, Args{})
	case strings.HasSuffix(path, "/count_tokens"):
		writeJSON(w, http.StatusOK, Args{"input_tokens": 1})
	case strings.HasSuffix(path, "/messages"):
		s.serveModel(w, r, &anthropicRequest{})
	case strings.HasSuffix(path, "/responses"):
		s.serveModel(w, r, &openaiRequest{})
	case strings.HasSuffix(path, ":streamGenerateContent"):
		s.serveModel(w, r, &geminiRequest{})
	default:
		writeJSON(w, http.StatusNotFound, Args{})
	}
}

func (s *Server) serveModel(w http.ResponseWriter, r *http.Request, request dialect) {
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = json.Unmarshal(body, request)
	}
	if err != nil {
		writeError(w, http.StatusBadRequest, err.Error())
		return
	}

	seen := Request{Path: r.URL.Path, Header: r.Header.Clone(), Body: string(body)}
	c := &conversation{script: s.script, marker: Main}
	if !request.replay(c) {
		request.reply(w, Text(Done), s.record(seen, nil))
		return
	}
	seen.Marker = c.marker
	serial := s.record(seen, c.results)
	if step := c.next(); step.status != 0 {
		writeError(w, step.status, step.text)
	} else {
		request.reply(w, step, serial)
	}
}

func (s *Server) record(request Request, results []Result) (serial int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request)
	for _, result := range results {
		if !slices.ContainsFunc(s.results, func(r Result) bool { return r.id == result.id }) {
			s.results = append(s.results, result)
		}
	}
	return len(s.requests)
}

func writeJSON(w http.ResponseWriter, status int, body Args) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func writeError(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, Args{"type": "error", "error": Args{"type": "invalid_request_error", "message": message}})
}

func writeEvents(w http.ResponseWriter, events ...Args) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		fmt.Fprintf(w, "event: %s\ndata: ", event["type"])
		_ = json.NewEncoder(w).Encode(event)
		fmt.Fprint(w, "\n")
	}
}

// blocks is a message's content, which both APIs give as a string or a list.
type blocks []block

type block struct {
	Type      string `json:"type"`
	Text      string `json:"text"`
	Encrypted string `json:"encrypted_content"`
	ToolUseID string `json:"tool_use_id"`
	Content   blocks `json:"content"`
	IsError   bool   `json:"is_error"`
}

func (b *blocks) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*b = blocks{{Type: "text", Text: text}}
		return nil
	}
	return json.Unmarshal(data, (*[]block)(b))
}

func (b blocks) text() string {
	var all strings.Builder
	for _, one := range b {
		all.WriteString(one.Text + one.Encrypted)
	}
	return all.String()
}
