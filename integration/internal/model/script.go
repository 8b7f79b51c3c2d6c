package model

import (
	"encoding/json"
	"strings"
)

// Done is the answer that follows the last step of a script.
const Done = "SCRIPT_DONE"

// Main names the steps of a conversation whose prompts hold no marker.
const Main = "main"

// Script maps a marker to steps. A conversation plays the steps of the marker
// that its latest marked prompt contains, so a subagent or a resumed turn gets
// its own list. No marker may contain another.
type Script map[string][]Step

// Step is one reply of the model. Make one with the functions below.
type Step struct {
	claude, codex call
	text          string
	status        int
	// Before, if set, runs before the step is sent, while the agent waits.
	Before func()
	// build defers the choice of step until earlier results are known.
	build func(earlier []Result) Step
}

type call struct {
	namespace, name string
	arguments       json.RawMessage
	// freeform is the input of a Codex custom tool, which is not JSON.
	freeform string
}

// Args are the arguments of a tool, which may be any JSON.
type Args map[string]any

func newCall(name string, args Args) call {
	data, err := json.Marshal(args)
	if err != nil {
		panic(err)
	}
	return call{name: name, arguments: data}
}

// Shell runs a command through the agent's shell tool and waits for it.
func Shell(command string) Step {
	return Step{
		claude: newCall("Bash", Args{"command": command}),
		codex:  newCall("exec_command", Args{"cmd": command, "yield_time_ms": 30000, "login": false}),
	}
}

// Write creates or replaces the file at an absolute path through the agent's
// edit tool. Claude replaces only a file that it has read.
func Write(path, content string) Step {
	lines := strings.ReplaceAll(strings.TrimSuffix(content, "\n"), "\n", "\n+")
	patch := "*** Begin Patch\n*** Add File: " + path + "\n+" + lines + "\n*** End Patch\n"
	return Step{
		claude: newCall("Write", Args{"file_path": path, "content": content}),
		codex:  call{name: "apply_patch", freeform: patch},
	}
}

// Tool calls a function tool. Codex's namespaced tools are "namespace.name".
func Tool(name string, args Args) Step {
	c := newCall(name, args)
	if namespace, short, ok := strings.Cut(name, "."); ok {
		c.namespace, c.name = namespace, short
	}
	return Step{claude: c, codex: c}
}

// Custom calls one of Codex's free-form tools, such as apply_patch.
func Custom(name, input string) Step {
	return Step{codex: call{name: name, freeform: input}}
}

// Text ends the turn with an answer.
func Text(answer string) Step { return Step{text: answer} }

// Fail answers with an HTTP error. The agents retry a 5xx, but not a 400.
func Fail(status int, message string) Step { return Step{status: status, text: message} }

// Then chooses a step from the results of the steps before it, for a call that
// needs an id from an earlier one.
func Then(build func(earlier []Result) Step) Step { return Step{build: build} }

// conversation is what a request says of the progress through a script.
type conversation struct {
	script  Script
	marker  string
	results []Result
}

func (c *conversation) prompt(text string) {
	latest := -1
	for marker := range c.script {
		if at := strings.LastIndex(text, marker); marker != Main && at > latest {
			latest, c.marker, c.results = at, marker, nil
		}
	}
}

func (c *conversation) result(id, output string, isError bool) {
	c.results = append(c.results, Result{Marker: c.marker, Step: len(c.results), Output: output, IsError: isError, id: id})
}

// next counts results instead of requests, so that retries are harmless.
func (c *conversation) next() Step {
	steps := c.script[c.marker]
	if len(c.results) >= len(steps) {
		return Text(Done)
	}
	step := steps[len(c.results)]
	if step.Before != nil {
		step.Before()
	}
	if step.build != nil {
		return step.build(c.results)
	}
	return step
}
