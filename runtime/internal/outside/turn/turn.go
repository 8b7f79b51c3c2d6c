// Package turn runs one headless turn of an agent and gives its result one shape.
package turn

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/paddock-sandbox/paddock/projectors"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

const (
	// MaxPrompt is below what any agent accepts on stdin.
	MaxPrompt = 8 << 20
	// linger is how long output is awaited once the sandbox has ended.
	linger = time.Second
)

// Request is one turn.
type Request struct {
	Agent  string
	Prompt string
	// Resume is the id of the conversation to continue, if any.
	Resume    string
	AgentArgs []string
	// Observe, if set, gets each of the agent's events.
	Observe func(event []byte)
}

// Result is how a turn ended.
type Result struct {
	spec.Outcome
	ExitCode int
	// NeverOpened says that the agent gave up before it had a conversation, as it does for one that it cannot resume.
	NeverOpened bool
}

// Ending is how a sandbox ended.
type Ending struct {
	ExitCode int
	TimedOut bool
}

// Launcher runs a command in a sandbox, and returns when its whole tree has ended.
type Launcher func(argv []string, stdin io.Reader, stdout *os.File) (Ending, error)

// Run takes the turn. An error means that there was none.
func Run(r Request, launch Launcher) (Result, error) {
	agent := projectors.Find(r.Agent)
	switch {
	case agent == nil || agent.Turn == nil:
		return Result{}, fmt.Errorf("%q is no agent that takes turns; name %s", r.Agent, strings.Join(projectors.Projected(), " or "))
	case strings.TrimSpace(r.Prompt) == "":
		return Result{}, errors.New("the prompt is empty")
	case len(r.Prompt) > MaxPrompt:
		return Result{}, fmt.Errorf("the prompt is over %d MiB; put the text in a file and name that in the prompt", MaxPrompt>>20)
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return Result{}, err
	}
	defer reader.Close()
	writer.Fd() // Makes it blocking, or a write to a full pipe would fail in the agent.

	output := &agentOutput{File: reader}
	outcomes, events := make(chan spec.Outcome), 0
	go func() {
		// A read error is a cut-off stream, which the outcome already shows.
		outcome, _ := agent.Turn.Read(output, func(event []byte) {
			if events++; r.Observe != nil {
				r.Observe(bytes.TrimSpace(event))
			}
		})
		outcomes <- outcome
	}()
	// On stdin the prompt is never taken for a flag, and no process listing shows it.
	ending, err := launch(append([]string{r.Agent}, agent.Turn.Args(r.Resume, r.AgentArgs)...), strings.NewReader(r.Prompt), writer)
	writer.Close()
	output.end()
	outcome := <-outcomes
	if err != nil {
		return Result{}, err
	}

	outcome, code := conclude(r, outcome, ending)
	// An agent announces its conversation in an event before that of the result.
	return Result{Outcome: outcome, ExitCode: code, NeverOpened: code == 1 && events <= 1}, nil
}

// conclude makes a turn a failure if either its stream or its exit status says so.
func conclude(r Request, outcome spec.Outcome, ending Ending) (spec.Outcome, int) {
	switch {
	case ending.TimedOut:
		outcome.Result = "the turn timed out"
	case outcome.IsError && outcome.Result == "":
		outcome.Result = fmt.Sprintf("%s ended with status %d and no result; see stderr", r.Agent, ending.ExitCode)
	}
	if ending.ExitCode != 0 {
		outcome.IsError = true
		return outcome, ending.ExitCode
	}
	if outcome.IsError {
		return outcome, 1
	}
	return outcome, 0
}

// agentOutput ends soon after the sandbox, even if something still holds the pipe open.
type agentOutput struct {
	*os.File
	ended atomic.Bool
}

func (o *agentOutput) end() {
	o.ended.Store(true)
	_ = o.SetReadDeadline(time.Now().Add(linger))
}

func (o *agentOutput) Read(p []byte) (int, error) {
	// Renewed, so that a slow reader of the stream loses nothing that is still in the pipe.
	if o.ended.Load() {
		o.end()
	}
	return o.File.Read(p)
}
