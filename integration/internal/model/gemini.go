package model

import (
	"encoding/json"
	"fmt"
	"net/http"
)

// geminiRequest is a call to the Gemini API.
type geminiRequest struct {
	Tools    []json.RawMessage `json:"tools"`
	Contents []struct {
		Role  string `json:"role"`
		Parts []struct {
			Text     string `json:"text"`
			Response *struct {
				ID     string          `json:"id"`
				Output json.RawMessage `json:"response"`
			} `json:"functionResponse"`
		} `json:"parts"`
	} `json:"contents"`
}

func (r *geminiRequest) replay(c *conversation) bool {
	for _, content := range r.Contents {
		for _, part := range content.Parts {
			if part.Response != nil {
				c.result(part.Response.ID, string(part.Response.Output), false)
			} else if content.Role == "user" {
				c.prompt(part.Text)
			}
		}
	}
	return len(r.Tools) > 0
}

// reply takes a call's name and arguments as Tool gave them.
func (r *geminiRequest) reply(w http.ResponseWriter, step Step, serial int) {
	part := Args{"text": step.text}
	if call := step.claude; call.name != "" {
		part = Args{"functionCall": Args{"id": fmt.Sprint("call_", serial), "name": call.name, "args": call.arguments}}
	}
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "data: %s\n\n", must(json.Marshal(Args{"candidates": []Args{{"content": Args{"role": "model", "parts": []Args{part}}, "finishReason": "STOP"}}})))
}
