// Package toolcall reads the PreToolUse payloads of agents.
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
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

const (
	// MaxPayload bounds what an agent can make the hook read.
	MaxPayload = 16 << 20
	maxCommand = 1 << 20
)

// A Call is one use of a tool.
type Call struct {
	Tool string
	Kind spec.ToolKind
	// Subagent is the type of the subagent that makes the call, or "" for the main thread.
	Subagent string
	// Target is the command, path, URL or subagent type that the tool is given.
	Target  string
	Effects []shell.Effect
	// Pages are where a fetch goes, and Domains what a search is limited to.
	Pages   []Page
	Domains []string
	// Unprompted says that the agent is in a mode in which it asks about nothing.
	Unprompted bool
}

// Page is the server of a URL.
type Page struct {
	Host string
	Port int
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
func Read(payload io.Reader, c shell.Context, describe func(tool string) spec.Tool) (Call, error) {
	data, err := io.ReadAll(io.LimitReader(payload, MaxPayload+1))
	if err != nil {
		return Call{}, fmt.Errorf("reading the payload: %w", err)
	}
	if len(data) > MaxPayload {
		return Call{}, fmt.Errorf("the payload is over %d MiB; make the change in smaller steps", MaxPayload>>20)
	}
	var top object
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &top.fields); err != nil {
		return Call{}, errors.New("the payload is not one JSON object; the hook expects an agent's PreToolUse payload on stdin")
	}
	call := Call{Tool: top.text("tool_name", true), Unprompted: top.text("permission_mode", false) == "bypassPermissions"}
	// A main thread can have a type too, but never an id.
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
	call.analyse(describe(call.Tool), &input, c)
	return call, input.err
}

func (call *Call) analyse(tool spec.Tool, input *object, c shell.Context) {
	call.Kind = tool.Kind
	if tool.Field != "" && tool.Kind != spec.SearchesWeb {
		call.Target = input.text(tool.Field, !tool.Optional)
	}
	file := func(kind shell.Kind) *shell.Effect {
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
	switch tool.Kind {
	case spec.RunsShell:
		call.command(input, c, shell.Analyse)
	case spec.RunsPowerShell:
		call.command(input, c, shell.AnalysePowerShell)
	case spec.AppliesPatch:
		call.Effects, call.Target = shell.AnalysePatch(call.Target, c), ""
		if len(call.Effects) > 0 {
			call.Target = call.Effects[0].Path
		}
	case spec.WritesFile:
		file(shell.Write)
	case spec.ReadsFile:
		file(shell.Read)
	case spec.SearchesFiles:
		search := file(shell.Read)
		search.Like = search.Path
	case spec.FetchesURL:
		call.addPage(input, call.Target)
	case spec.SearchesWeb:
		call.Target = input.text("query", false)
		_ = json.Unmarshal(input.fields[tool.Field], &call.Domains) // anything else limits nothing
	case spec.ReadsWebCache:
		for _, field := range input.fields {
			call.addPagesIn(input, field)
		}
	}
}

func (call *Call) command(input *object, c shell.Context, analyse func(string, shell.Context) []shell.Effect) {
	if len(call.Target) > maxCommand {
		input.err = fmt.Errorf("the command is over %d MiB; split it, or write files with the edit tool", maxCommand>>20)
	}
	if input.err == nil && call.Target != "" {
		call.Effects = analyse(call.Target, c)
	}
}

func (call *Call) addPage(input *object, address string) {
	parsed, err := url.Parse(address)
	if err != nil {
		input.err = errors.New("the payload's url is not valid")
		return
	}
	port, err := strconv.Atoi(parsed.Port())
	if err != nil {
		port = 443 // the tools upgrade http
	}
	call.Target, call.Pages = address, append(call.Pages, Page{parsed.Hostname(), port})
}

// addPagesIn takes every string that is a URL, however deep in a JSON value.
func (call *Call) addPagesIn(input *object, value []byte) {
	for tokens := json.NewDecoder(bytes.NewReader(value)); ; {
		token, err := tokens.Token()
		if err != nil {
			return
		}
		text, _ := token.(string)
		if scheme, _, ok := strings.Cut(strings.ToLower(strings.TrimSpace(text)), "://"); ok && (scheme == "http" || scheme == "https") {
			call.addPage(input, strings.TrimSpace(text))
		}
	}
}
