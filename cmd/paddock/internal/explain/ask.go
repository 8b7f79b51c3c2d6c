package explain

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

// Variable decides a variable for the sandbox that cfg describes or, inside, for this one.
func Variable(cfg sandbox.Config, inside *sandbox.Enclosure, words []string) (a Answer, err error) {
	a.Class, a.Target = policy.Class(policy.OpEnv), words[0]
	_, isSet := os.LookupEnv(a.Target)
	switch err = policy.CheckVariableName(a.Target); {
	case err != nil:
	case len(words) > 1:
		err = errors.New("name one variable")
	case inside == nil:
		a.Decision, err = sandbox.CheckVariable(cfg, a.Target)
	case isSet:
		a.Decision = policy.Decision{Action: policy.Allow, Rule: "it is set in this sandbox"}
	case inside.Plan().Env.Passes(a.Target):
		a.Decision = policy.Decision{Action: policy.Allow, Rule: "env.pass names it; but it was not exported when the run started"}
	default:
		a.Decision = policy.UnpassedVariable(a.Target)
	}
	a.Allowed = a.Permits()
	return a, err
}

// AddAsk adds the command with which the person can lift a denial, if one can.
func (a *Answer) AddAsk(ctx context.Context, plan *policy.Plan, inside *sandbox.Enclosure) {
	if plan.Host.Container || plan.Outer != nil || a.Class == policy.Run || !a.Liftable() {
		return
	}
	lstat := os.Lstat
	if inside != nil {
		// A hidden path seems absent here. Take it that a read's file exists, and a write's folder.
		lstat = func(name string) (fs.FileInfo, error) {
			if a.Class == policy.Read || name == filepath.Dir(a.Target) {
				return nil, nil //nolint:nilnil // Only the error is looked at.
			}
			return os.Lstat(name)
		}
	}
	var ok bool
	permit := policy.Permit{Operation: policy.OpNet}
	if a.Class == policy.Net {
		permit.Target, ok = a.WantedHost()
	} else if permit, ok = plan.Narrowest(a.Class, a.Target, lstat); ok && a.Class != policy.Delete {
		a.Remedy = plan.Remedy(permit)
	} else if permit.Target != "" && a.Class == policy.Write {
		a.Remedy = policy.WriteElsewhere
	}
	if !ok {
		return
	}
	if a.Ask = "paddock allow --save " + permit.Words(); inside != nil {
		a.Ask, a.inside = "paddock allow "+permit.Words(), true
		if name, err := inside.Name(ctx); err == nil {
			a.Ask = "paddock allow --in " + name + " " + permit.Words()
		}
	}
}
