package model

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// openaiRequest is a call to the Responses API.
type openaiRequest struct {
	Input []struct {
		Type    string `json:"type"`
		Role    string `json:"role"`
		CallID  string `json:"call_id"`
		Content blocks `json:"content"`
		Output  blocks `json:"output"`
	} `json:"input"`
	Text struct {
		Format *json.RawMessage `json:"format"`
	} `json:"text"`
}

func (r *openaiRequest) replay(c *conversation) bool {
	for _, item := range r.Input {
		if strings.HasSuffix(item.Type, "_call_output") {
			c.result(item.CallID, item.Output.text(), false)
		} else if item.Role != "developer" {
			c.prompt(item.Content.text())
		}
	}
	// Only the request for a title asks for structured output.
	return r.Text.Format == nil
}

func (r *openaiRequest) reply(w http.ResponseWriter, step Step, serial int) {
	call, id := step.codex, fmt.Sprint("call_", serial)
	var item Args
	switch {
	case call.name == "":
		item = Args{
			"type": "message", "role": "assistant", "id": fmt.Sprint("msg_", serial),
			"content": []Args{{"type": "output_text", "text": step.text}},
		}
	case call.arguments == nil:
		item = Args{"type": "custom_tool_call", "call_id": id, "name": call.name, "input": call.freeform}
	default:
		item = Args{"type": "function_call", "call_id": id, "name": call.name, "arguments": string(call.arguments)}
	}
	if call.namespace != "" {
		item["namespace"] = call.namespace
	}
	response := fmt.Sprint("resp_", serial)
	usage := Args{"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
	writeEvents(w,
		Args{"type": "response.created", "response": Args{"id": response}},
		Args{"type": "response.output_item.done", "item": item},
		Args{"type": "response.completed", "response": Args{"id": response, "usage": usage}})
}
