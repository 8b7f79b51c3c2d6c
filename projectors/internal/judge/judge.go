// Package judge holds the effects of a tool call against a role's plan.
package judge

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/internal/filetree"
	"github.com/paddock-sandbox/paddock/projectors/internal/shell"
	"github.com/paddock-sandbox/paddock/projectors/internal/toolcall"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

const (
	// NoRule is the rule of a decision that the posture made.
	NoRule   = "no rule"
	maxWalk  = 20_000 // folder entries looked at for one call
	maxShown = 200    // bytes of a command or path in a message
	// anyName stands for a file that no rule names.
	anyName = "\x01"
)

// Config is the same for every call of a run.
type Config struct {
	Run        *policy.Plan
	Tree       filetree.Tree
	Home, Temp string
	Fenced     bool
	// KeepsNotes reports whether an agent keeps its own notes at a path below the host's HOME.
	KeepsNotes func(path string) bool
}

// Judge decides one call.
type Judge struct {
	Config
	plan *policy.Plan // the caller's
	// narrow says that only the hook stands between the caller and some of the run's writes.
	narrow bool
	// reserved are the instruction files, when the run may edit them and the caller may not.
	reserved []string
	budget   int
	// Wanted are the paths that the call names and that the run lacks only for want of a rule.
	Wanted []policy.Permit
}

// A Finding is the answer for one effect.
type Finding struct {
	policy.Decision
	Act string // completes "may not ..."
}

func pass() Finding { return Finding{Decision: policy.Decision{Action: policy.Allow}} }

// New returns the judge for a subagent's type, or for the main thread if that is "".
func New(c Config, subagent string) (*Judge, error) {
	if c.Run == nil {
		return nil, errors.New("there is no plan to judge by")
	}
	plan, err := c.Run.ForRole(subagent)
	if err != nil {
		return nil, err
	}
	j := &Judge{Config: c, plan: plan, narrow: plan.NarrowsWrites(), budget: maxWalk}
	if j.narrow && c.Run.Orchestrator != "" && c.Run.Orchestrator == c.Run.Role {
		if err := j.setInstructionsApart(subagent); err != nil {
			return nil, err
		}
	}
	if !c.Fenced {
		j.narrow = j.narrow || !plan.Check(policy.Write, plan.Project+"/"+anyName).Permits() ||
			slices.ContainsFunc(plan.Rules, func(r policy.Rule) bool { return r.Role != "" && r.Action == policy.Deny && changesFiles(r.Class) })
	}
	return j, nil
}

// setInstructionsApart keeps interpreters open to an orchestrator's subagents,
// which would otherwise all count as narrow for lacking three files.
func (j *Judge) setInstructionsApart(subagent string) error {
	runs := j.Run.ProtectedRules()
	for _, rule := range j.plan.ProtectedRules() {
		if rule.File == "" && !slices.ContainsFunc(runs, func(r policy.Rule) bool { return r.Pattern == rule.Pattern }) {
			j.reserved = append(j.reserved, rule.Pattern)
		}
	}
	ordinary := j.Run.Policy
	ordinary.Orchestrator = ""
	run, err := policy.Compile(&ordinary, j.Run.Facts)
	if err != nil {
		return err
	}
	role, err := run.ForRole(subagent)
	j.narrow = err != nil || role.NarrowsWrites()
	return err
}

func changesFiles(c policy.Class) bool {
	return c == policy.Write || c == policy.Delete || c == policy.Protect
}

// Role names the role that applies.
func (j *Judge) Role() string { return j.plan.Role }

// Judge returns the first refusal among a call's effects, else the first prompt.
func (j *Judge) Judge(call toolcall.Call) Finding {
	found := worse(j.delegation(call), j.pages(call))
	if byName := j.tool(call); found.Action == policy.Allow || byName.Action == policy.Deny {
		found = byName
	}
	for _, effect := range call.Effects {
		if found = worse(found, j.effect(effect, call.Target)); found.Action == policy.Deny {
			break
		}
	}
	return found
}

func worse(earlier, later Finding) Finding {
	if earlier.Action == policy.Deny || later.Action == policy.Allow || later.Action == earlier.Action {
		return earlier
	}
	return later
}

func (j *Judge) effect(e shell.Effect, text string) Finding {
	// The folder that a relative path starts in may be as long again as the path.
	if len(e.Path) > 2*abspath.MaxLength {
		return Finding{policy.Decision{Action: policy.Deny, Rule: "a limit (built in)", Remedy: abspath.CheckLength(e.Path).Error()}, "use " + shorten(e.Path)}
	}
	switch e.Kind {
	case shell.Excessive:
		return unjudged(e.Why, "a limit (built in)", "split it into simpler commands")
	case shell.Run:
		return j.command(e)
	case shell.Read:
		return j.read(e)
	case shell.Write, shell.Delete, shell.Mkdir:
		return j.change(e)
	case shell.Hidden:
		if rule := j.commandLimit(); rule != "" && !j.narrow {
			return unjudged(e.Why, "commands are limited by "+rule, "write the command out in full")
		}
		return j.opaque(e.Why, text)
	case shell.Opaque:
		return j.opaque(e.Why, text)
	}
	if !j.narrow {
		return pass()
	}
	return j.indirect(e)
}

func (j *Judge) opaque(why, text string) Finding {
	if j.narrow {
		return j.tooNarrow(why)
	}
	for _, name := range j.reserved {
		if strings.Contains(strings.ToLower(text), strings.ToLower(name)) {
			return unjudged(why, "only the orchestrator may change "+name, "hand the new content over with `paddock propose "+name+"`")
		}
	}
	return pass()
}

func (j *Judge) tooNarrow(why string) Finding {
	return unjudged(why, j.writeLimit(), "use the edit tool, or a plain command with literal paths; or leave this to an agent that may write there")
}

func unjudged(why, rule, remedy string) Finding {
	return Finding{policy.Decision{Action: policy.Deny, Rule: rule, Remedy: remedy}, "run a command that cannot be judged: " + shorten(why)}
}

// writeLimit names what narrows the caller's writes.
func (j *Judge) writeLimit() string {
	var own []string
	for _, rule := range j.plan.Rules {
		if changesFiles(rule.Class) && (rule.Role != "" || !j.Fenced) && len(own) < 3 {
			own = append(own, rule.String())
		}
	}
	return "its writes are limited by " + cmp.Or(strings.Join(own, ", "), "an empty allow list or the posture")
}

// delegation stops a narrow role from starting a subagent to write for it.
func (j *Judge) delegation(call toolcall.Call) Finding {
	if call.Kind != spec.SpawnsAgent || !j.narrow || call.Subagent == "" || call.Target == call.Subagent {
		return pass()
	}
	return Finding{
		policy.Decision{Action: policy.Deny, Rule: j.writeLimit(), Remedy: "start one of its own type, or leave this to the main thread"},
		"start a subagent of type " + strconv.Quote(shorten(call.Target)),
	}
}

func shorten(text string) string {
	if text = shell.Display(text); len(text) <= maxShown {
		return text
	}
	end := maxShown
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "…"
}
