package model

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	"golang.org/x/net/websocket"
)

// serveWebSocket plays the Responses API over a WebSocket. A request there may hold only what is
// new since the last response, so each is made whole and then served like any other.
func (s *Server) serveWebSocket(w http.ResponseWriter, upgrade *http.Request) {
	websocket.Server{Handler: func(conn *websocket.Conn) {
		var history []any
		for {
			var request Args
			if websocket.JSON.Receive(conn, &request) != nil {
				return
			}
			if request["previous_response_id"] == nil {
				history = nil
			}
			input, _ := request["input"].([]any)
			history = append(history, input...)
			request["input"] = history
			whole, answer := upgrade.Clone(upgrade.Context()), httptest.NewRecorder()
			whole.Body = io.NopCloser(bytes.NewReader(must(json.Marshal(request))))
			if request["generate"] == false {
				writeEvents(answer, Args{"type": "response.completed", "response": Args{"id": "resp_warm"}})
			} else {
				s.serveModel(answer, whole, &openaiRequest{})
			}
			for line := range strings.Lines(answer.Body.String()) {
				if event, ok := strings.CutPrefix(line, "data: "); ok && websocket.Message.Send(conn, event) != nil {
					return
				}
			}
			if s.hangUp.Swap(false) {
				return
			}
		}
	}}.ServeHTTP(w, upgrade)
}

// HangUp closes a WebSocket after its next response, so that the agent has to log in again.
func (s *Server) HangUp() { s.hangUp.Store(true) }
