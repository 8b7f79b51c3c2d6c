package control

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
)

const (
	maxRequest = 64 << 10
	patience   = 30 * time.Second
)

type failure struct {
	Error string `json:"error"`
}

// Serve answers on the listener until the server is closed. Callers may be hostile, so everything is bounded.
func Serve(listener net.Listener, handler http.Handler) *http.Server {
	server := &http.Server{
		Handler: handler, ReadTimeout: patience, IdleTimeout: patience, MaxHeaderBytes: maxRequest,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
		// paddock's stderr is the command's.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	go func() { _ = server.Serve(listener) }()
	return server
}

// Read decodes a request's body. On failure it has answered, and returns false.
func Read[T any](w http.ResponseWriter, r *http.Request, into *T) bool {
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequest)).Decode(into); err != nil {
		Fail(w, http.StatusBadRequest, fmt.Errorf("the body must be one JSON object of at most %d bytes: %w", maxRequest, err))
		return false
	}
	*into = pathjson.Unescaped(*into)
	return true
}

// Answer sends a result.
func Answer[T any](w http.ResponseWriter, result T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(pathjson.Escaped(result))
}

// Fail sends {"error": ...}.
func Fail(w http.ResponseWriter, status int, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(pathjson.Escaped(failure{err.Error()}))
}

// Post sends a body to a route and returns the answer's. What the server passed to Fail is the error.
func Post(ctx context.Context, socket, route string, body io.Reader) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://paddock"+route, body)
	if err != nil {
		return nil, err
	}
	conn, err := Dial(ctx, socket)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	// A server that refuses a long body answers before it has read it all.
	writeErr := request.Write(conn)
	if writeErr != nil {
		_ = conn.CloseWrite()
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil {
		return nil, errors.Join(ctx.Err(), writeErr, err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode/100 == 2 {
		return answer, err
	}
	return nil, failureOf(answer)
}

func failureOf(answer []byte) error {
	var refused failure
	if pathjson.Unmarshal(answer, &refused) != nil || refused.Error == "" {
		refused.Error = string(bytes.TrimSpace(answer))
	}
	return errors.New(refused.Error)
}

// Call is Post with JSON both ways.
func Call[Result, Request any](ctx context.Context, socket, route string, request Request) (Result, error) {
	var result Result
	body, err := pathjson.Marshal(request)
	if err == nil {
		body, err = Post(ctx, socket, route, bytes.NewReader(body))
	}
	if err == nil {
		err = pathjson.Unmarshal(body, &result)
	}
	return result, err
}
