// Package hook decides the PreToolUse calls of agents.
//
// The kernel confines a whole run, and subagents share that run's process. The
// hook is what holds each to the role named by its type. It also applies the
// command rules. It reads what a call says it will do, so it is a guard rail
// for an agent that cooperates, not a boundary against one that does not.
package hook

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors"
	"github.com/paddock-sandbox/paddock/projectors/internal/filetree"
	"github.com/paddock-sandbox/paddock/projectors/internal/judge"
	"github.com/paddock-sandbox/paddock/projectors/internal/shell"
	"github.com/paddock-sandbox/paddock/projectors/internal/toolcall"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// Config is what a decision rests on.
type Config struct {
	// Plan is the run's plan.
	Plan *policy.Plan
	// Files is the file system as the agent sees it, from "/", such as os.DirFS("/").
	// Links are followed if it implements fs.ReadLinkFS.
	Files fs.FS
	// Home and Temp are the agent's HOME and temporary folder.
	Home, Temp string
	// Agent names the caller, if it is known. An ask rule refuses where the agent cannot prompt for it.
	Agent string
	// Hypothetical is set when no agent calls, so that an ask rule is answered as it stands.
	Hypothetical bool
	// Event is AboutToAsk, or anything else for PreToolUse.
	Event string
	// Fenced says that the kernel enforces Plan.
	Fenced bool
}

// Verdict is the answer to one call. Its texts, except Reason, are the
// payload's own and may hold anything.
type Verdict struct {
	// Action is Allow when the hook has no objection; the agent's own prompts still apply.
	Action policy.Action
	// Subagent is the caller's type, or "" for the main thread. Role is the role that applied.
	Subagent, Role string
	Tool, Target   string
	// Rule and Reason say why a call is refused or prompts. Reason is for the agent to read.
	Rule, Reason string
	// Remedy says in short how a refused call could be allowed or avoided, if that is known.
	Remedy string
	// Wanted are the paths that the call names and that the person could open.
	Wanted []policy.Permit

	approves  bool // the agent's own prompt is waived
	event     string
	agentAsks bool // the prompt is left to the agent's own rules
}

// Decide reads one payload and judges it. What it cannot read, it refuses.
func Decide(payload io.Reader, c Config) Verdict {
	tree := filetree.Tree{FS: c.Files}
	call, err := toolcall.Read(payload, shell.Context{Home: c.Home, Temp: c.Temp, Tree: tree}, describeTool)
	verdict := Verdict{event: c.Event, Action: policy.Deny, Subagent: call.Subagent, Tool: call.Tool, Target: call.Target}
	if err != nil {
		verdict.Rule, verdict.Reason = "bad payload", "refused: "+err.Error()
		return verdict
	}
	j, err := judge.New(judge.Config{Run: c.Plan, Tree: tree, Home: c.Home, Temp: c.Temp, Fenced: c.Fenced, KeepsNotes: keepsNotes}, call.Subagent)
	if err != nil {
		verdict.Rule, verdict.Reason = "bad plan", "refused: "+printable.Text(err.Error())
		return verdict
	}
	found := j.Judge(call)
	verdict.Action, verdict.Role, verdict.Rule = found.Action, j.Role(), found.Rule
	verdict.Wanted = j.Wanted
	who := "this run"
	if verdict.Role != "" {
		who = fmt.Sprintf("role %q", verdict.Role)
	}
	act, rule := printable.Text(found.Act), printable.Text(found.Rule)
	caller := hookOf(c.Agent)
	verdict.agentAsks = found.Action == policy.Ask && c.Fenced && !call.Unprompted && caller.PromptsItself != nil && caller.PromptsItself(c.Plan, call.Tool, call.Target)
	// Before its prompt, the posture allow is reason enough. Earlier, the person may have chosen a mode with prompts.
	verdict.approves = found.Action == policy.Allow && policy.IsMCPTool(call.Tool) && found.Act != "" &&
		(c.Event == AboutToAsk || caller.Prompts && found.Rule != judge.NoRule)
	switch {
	case found.Action == policy.Deny:
		verdict.Remedy = found.Remedy
		verdict.Reason = fmt.Sprintf("%s may not %s\n  rule: %s\n  instead: %s", who, act, rule,
			printable.Text(cmp.Or(found.Remedy, "do without it, or tell the person what is needed")))
	case found.Action == policy.Ask && (c.Hypothetical || caller.Prompts || verdict.agentAsks):
		verdict.Reason = fmt.Sprintf("%s needs approval to %s: %s", who, act, rule)
	case found.Action == policy.Ask:
		verdict.Action, verdict.Remedy = policy.Deny, "this agent cannot prompt for it"
		verdict.Reason = fmt.Sprintf("%s needs approval to %s, and this agent cannot prompt for it\n  rule: %s\n  instead: ask the person to do it", who, act, rule)
	}
	return verdict
}

func hookOf(name string) spec.Hook {
	if agent := projectors.Find(name); agent != nil && agent.Hook != nil {
		return *agent.Hook
	}
	return spec.Hook{}
}

// describeTool asks every agent, since the caller may not have named itself.
func describeTool(name string) spec.Tool {
	for _, agent := range projectors.Projected() {
		if tool := hookOf(agent).Tool(name); tool.Kind != spec.UnknownTool {
			return tool
		}
	}
	if policy.IsMCPTool(name) {
		return spec.Tool{Kind: spec.CallsServer}
	}
	return spec.Tool{}
}

func keepsNotes(path string) bool {
	return slices.ContainsFunc(projectors.Projected(), func(agent string) bool {
		keeps := hookOf(agent).KeepsNotes
		return keeps != nil && keeps(path)
	})
}

// Answer writes the verdict as the agents expect it, and returns the hook's exit status.
func (v Verdict) Answer(stdout, stderr io.Writer) int {
	type answer struct {
		Event    string                   `json:"hookEventName"`
		Action   policy.Action            `json:"permissionDecision,omitempty"`
		Reason   string                   `json:"permissionDecisionReason,omitempty"`
		Decision map[string]policy.Action `json:"decision,omitempty"`
	}
	say := func(a answer) bool {
		return json.NewEncoder(stdout).Encode(map[string]answer{"hookSpecificOutput": a}) == nil
	}
	switch {
	case v.event == AboutToAsk:
		if v.approves {
			say(answer{Event: AboutToAsk, Decision: map[string]policy.Action{"behavior": policy.Allow}})
		}
		return 0
	case v.Action == policy.Allow && !v.approves, v.agentAsks:
		return 0
	case v.Action == policy.Allow, v.Action == policy.Ask:
		if say(answer{Event: "PreToolUse", Action: v.Action, Reason: "paddock: " + cmp.Or(v.Reason, v.Rule)}) {
			return 0
		}
	}
	fmt.Fprintln(stderr, "paddock:", v.Reason)
	return 2 // any other failure lets the call through
}
