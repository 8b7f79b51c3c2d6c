// Package toolcall reads the PreToolUse payloads of Claude Code and Codex.
package toolcall

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/projectors/internal/filetree"
	"github.com/paddock-sandbox/paddock/projectors/internal/shell"
)

const (
	maxPayload = 16 << 20
	maxCommand = 1 << 20
)

// A Call is one use of a tool.
type Call struct {
	Tool string
	// Subagent is the type of the subagent that makes the call, or "" for the main thread.
	Subagent string
	// Target is the command, path, URL or subagent type that the tool is given.
	Target  string
	Effects []shell.Effect
	// Host and Port are what a fetch connects to.
	Host string
	Port int
	// Spawns marks the start of a subagent, whose type is Target.
	Spawns bool
}

// object keeps keys exact. Decoding into a struct would take "Command" for
// "command", and the model chooses the keys.
type object struct {
	fields map[string]json.RawMessage
	err    error
}

func (o *object) text(key string, required bool) string {
	var text string
	raw, present := o.fields[key]
	switch {
	case o.err != nil:
	case present && decodeText(raw, &text) != nil:
		o.err = fmt.Errorf("the payload's %s is not a string", key)
	case required && text == "":
		o.err = fmt.Errorf("the payload has no %s", key)
	case strings.Contains(text, "\x00"):
		o.err = fmt.Errorf("the payload's %s holds a NUL character", key)
	}
	return text
}

// decodeText keeps bytes that are not UTF-8, which `paddock why` may send and no agent does.
// An agent means every character as itself, also those that pathjson takes for bytes.
func decodeText(raw []byte, text *string) error {
	if utf8.Valid(raw) {
		return json.Unmarshal(raw, text)
	}
	return pathjson.Unmarshal([]byte(pathjson.Escaped(string(raw))), text)
}

// Read decodes a payload and works out its effects. The folder in c is replaced
// by the payload's. On an error the Call holds what was understood.
func Read(payload io.Reader, c shell.Context) (Call, error) {
	data, err := io.ReadAll(io.LimitReader(payload, maxPayload+1))
	if err != nil {
		return Call{}, fmt.Errorf("reading the payload: %w", err)
	}
	if len(data) > maxPayload {
		return Call{}, fmt.Errorf("the payload is over %d MiB; make the change in smaller steps", maxPayload>>20)
	}
	var top object
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &top.fields); err != nil {
		return Call{}, errors.New("the payload is not one JSON object; the hook expects an agent's PreToolUse payload on stdin")
	}
	call := Call{Tool: top.text("tool_name", true)}
	// Claude's main thread has a type too under --agent, but never an id.
	if top.text("agent_id", false) != "" {
		if call.Subagent = top.text("agent_type", false); call.Subagent == "" {
			call.Subagent = "*"
		}
	}
	c.Dir = top.text("cwd", false)
	if top.err != nil {
		return call, top.err
	}
	var input object
	_ = json.Unmarshal(top.fields["tool_input"], &input.fields) // a tool that needs a field reports its absence
	call.analyse(&input, c)
	return call, input.err
}

func (call *Call) analyse(input *object, c shell.Context) {
	file := func(kind shell.Kind, key string, required bool) *shell.Effect {
		call.Target = input.text(key, required)
		name := call.Target
		if name == "~" || strings.HasPrefix(name, "~/") {
			name = c.Home + name[1:]
		}
		if name = filetree.Join(c.Dir, name); input.err == nil && (!strings.HasPrefix(name, "/") || c.Dir == "" && !strings.HasPrefix(call.Target, "/")) {
			input.err = errors.New("the payload has a relative path and no absolute cwd")
		}
		call.Effects = []shell.Effect{{Kind: kind, Path: name}}
		return &call.Effects[0]
	}
	switch call.Tool {
	case "Bash":
		call.command(input, c, shell.Analyse)
	case "Monitor":
		if _, runs := input.fields["command"]; runs {
			call.command(input, c, shell.Analyse)
		}
	case "PowerShell":
		call.command(input, c, shell.AnalysePowerShell)
	case "apply_patch":
		call.Effects = shell.AnalysePatch(input.text("command", true), c)
		if len(call.Effects) > 0 {
			call.Target = call.Effects[0].Path
		}
	case "Edit", "MultiEdit", "Write":
		file(shell.Write, "file_path", true)
	case "NotebookEdit":
		file(shell.Write, "notebook_path", true)
	case "Read":
		file(shell.Read, "file_path", true)
	case "view_image":
		file(shell.Read, "path", true)
	case "Glob":
		file(shell.Read, "path", false)
	case "Grep":
		search := file(shell.Read, "path", false)
		search.Like = search.Path
	case "WebFetch":
		call.fetch(input)
	case "Agent", "Task":
		call.Spawns, call.Target = true, input.text("subagent_type", false)
	case "spawn_agent":
		call.Spawns, call.Target = true, input.text("agent_type", false)
	}
}

func (call *Call) command(input *object, c shell.Context, analyse func(string, shell.Context) []shell.Effect) {
	call.Target = input.text("command", true)
	if len(call.Target) > maxCommand {
		input.err = fmt.Errorf("the command is over %d MiB; split it, or write files with the edit tool", maxCommand>>20)
	}
	if input.err == nil {
		call.Effects = analyse(call.Target, c)
	}
}

func (call *Call) fetch(input *object) {
	call.Target = input.text("url", true)
	parsed, err := url.Parse(call.Target)
	if err != nil {
		input.err = errors.New("the payload's url is not valid")
		return
	}
	call.Host = parsed.Hostname()
	if call.Port, err = strconv.Atoi(parsed.Port()); err != nil {
		call.Port = 443 // Claude upgrades http
	}
}
