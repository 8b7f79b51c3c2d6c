// Package hookrun is one run of `paddock hook`: it reads the plan, has the call judged, and logs the verdict.
package hookrun

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"time"

	"github.com/paddock-sandbox/paddock/cmd/paddock/internal/dirfs"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/hook"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

// An agent lets a call through when its hook times out, so the hook gives up first.
const (
	hookPatience       = 10 * time.Second
	hookLogPatience    = 5 * time.Second
	checkpointPatience = 8 * time.Second
)

// Run answers one event.
func Run(payload io.Reader, dir string, cfg sandbox.Config) hook.Verdict {
	// Runaway recursion ends the process, with status 2, before it fills the memory.
	debug.SetMaxStack(64 << 20)
	enclosure, err := sandbox.Inside(dir)
	if err == nil && enclosure == nil && dir != "" {
		err = errors.New("no sandbox is at " + dir)
	}
	if err != nil {
		return Failure(err)
	}
	var read bytes.Buffer
	events := make(chan hook.Event, 1)
	verdict := guarded(hookPatience, func() hook.Verdict {
		event := hook.ReadEvent(payload)
		events <- event
		if observe(enclosure, event) {
			return hook.Verdict{Action: policy.Allow}
		}
		event.Payload = io.TeeReader(event.Payload, &read)
		return decide(enclosure, event, cfg)
	})
	var event hook.Event
	if len(events) > 0 {
		event = <-events
	}
	if event.Name != hook.AboutToAsk && askPerson(enclosure, cfg.Agent, verdict) {
		verdict = guarded(hookPatience, func() hook.Verdict {
			widened, err := sandbox.Inside(dir)
			if err != nil {
				return Failure(err)
			}
			return decide(widened, hook.Event{Name: event.Name, Payload: &read}, cfg)
		})
	}
	if enclosure == nil || verdict.Action == policy.Allow && verdict.Tool == "" || event.Name == hook.AboutToAsk {
		return verdict
	}
	return guarded(hookLogPatience, func() hook.Verdict {
		decision := sandbox.HookDecision{
			Role: verdict.Role, Subagent: verdict.Subagent, Tool: verdict.Tool, Target: verdict.Target,
			Action: verdict.Action, Rule: verdict.Rule, Reason: verdict.Reason, Remedy: verdict.Remedy,
		}
		if verdict.Action != policy.Deny && event.CallID != "" && hook.HearsOutcome(cfg.Agent) {
			notePassed(event.CallID, decision)
		}
		err := enclosure.LogHook(decision)
		if err != nil && verdict.Action != policy.Deny {
			return Failure(fmt.Errorf("logging the decision: %w", err))
		}
		return verdict
	})
}

func decide(enclosure *sandbox.Enclosure, event hook.Event, cfg sandbox.Config) hook.Verdict {
	config := hook.Config{Files: dirfs.Dir("/"), Home: os.Getenv("HOME"), Temp: os.TempDir(), Agent: cfg.Agent, Event: event.Name, Fenced: enclosure != nil}
	var err error
	if enclosure != nil {
		config.Plan = enclosure.Plan()
	} else if config.Plan, err = sandbox.Plan(cfg); err != nil {
		return Failure(err)
	}
	return hook.Decide(event.Payload, config)
}

// observe deals with the events that need no verdict, and reports whether this is one.
func observe(enclosure *sandbox.Enclosure, event hook.Event) bool {
	switch event.Name {
	case hook.Prompted:
		if enclosure != nil {
			// A prompt is never held back for want of a checkpoint. The one before it still stands.
			ctx, cancel := context.WithTimeout(context.Background(), checkpointPatience)
			defer cancel()
			_ = enclosure.Checkpoint(ctx, event.Prompt)
		}
	case hook.Ran, hook.RanAndFailed:
		takeNote(event.CallID)
	case hook.Settled:
		for _, call := range event.Calls {
			if decision, ok := takeNote(call.ID); ok && enclosure != nil {
				decision.Action, decision.Rule, decision.Reason = policy.Deny, policy.RefusedByAgent, ""
				decision.Remedy = "where nobody can answer its prompt, allow it in the policy"
				_ = enclosure.LogHook(decision)
			}
		}
	default:
		return false
	}
	return true
}

// guarded turns a panic or a delay into a refusal.
func guarded(patience time.Duration, step func() hook.Verdict) hook.Verdict {
	done := make(chan hook.Verdict, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- Failure(fmt.Errorf("internal error: %v", cause))
			}
		}()
		done <- step()
	}()
	select {
	case verdict := <-done:
		return verdict
	case <-time.After(patience):
		return Failure(fmt.Errorf("no answer in %v", patience))
	}
}

// Failure refuses a call for an error of the hook itself.
func Failure(err error) hook.Verdict {
	return hook.Verdict{Action: policy.Deny, Rule: "hook failure", Reason: "refused, because the hook failed: " + printable.Text(err.Error())}
}
