package model

import (
	"encoding/json"
	"fmt"
	"net/http"
)

// anthropicRequest is a call to the Messages API.
type anthropicRequest struct {
	Model    string            `json:"model"`
	Stream   bool              `json:"stream"`
	Tools    []json.RawMessage `json:"tools"`
	Messages []struct {
		Role    string `json:"role"`
		Content blocks `json:"content"`
	} `json:"messages"`
}

func (r *anthropicRequest) replay(c *conversation) bool {
	for _, message := range r.Messages {
		for _, b := range message.Content {
			if b.Type == "tool_result" {
				c.result(b.ToolUseID, b.Content.text(), b.IsError)
			} else if message.Role == "user" {
				c.prompt(b.Text)
			}
		}
	}
	return len(r.Tools) > 0
}

func (r *anthropicRequest) reply(w http.ResponseWriter, step Step, serial int) {
	content, stop := Args{"type": "text", "text": step.text}, "end_turn"
	delta, growing, empty := Args{"type": "text_delta", "text": step.text}, "text", json.RawMessage(`""`)
	if call := step.claude; call.name != "" {
		content = Args{"type": "tool_use", "id": fmt.Sprint("toolu_", serial), "name": call.name, "input": call.arguments}
		delta = Args{"type": "input_json_delta", "partial_json": string(call.arguments)}
		stop, growing, empty = "tool_use", "input", json.RawMessage("{}")
	}
	message := Args{
		"id": fmt.Sprint("msg_", serial), "type": "message", "role": "assistant", "model": r.Model,
		"content": []Args{}, "stop_reason": nil, "usage": Args{"input_tokens": 0, "output_tokens": 0},
	}
	if !r.Stream {
		message["content"], message["stop_reason"] = []Args{content}, stop
		writeJSON(w, http.StatusOK, message)
		return
	}
	content[growing] = empty
	writeEvents(w,
		Args{"type": "message_start", "message": message},
		Args{"type": "content_block_start", "index": 0, "content_block": content},
		Args{"type": "content_block_delta", "index": 0, "delta": delta},
		Args{"type": "content_block_stop", "index": 0},
		Args{"type": "message_delta", "delta": Args{"stop_reason": stop}, "usage": Args{"output_tokens": 0}},
		Args{"type": "message_stop"})
}
