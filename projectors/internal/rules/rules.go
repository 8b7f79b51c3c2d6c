// Package rules restates a plan's command rules as plain prefixes, which is all
// that the agents' own rule languages share.
package rules

import (
	"slices"

	"github.com/paddock-sandbox/paddock/policy"
)

// Command is the answer for every command that begins with Words.
type Command struct {
	Action policy.Action
	Words  []string
}

// Commands lists the guard rails that are prefixes, then the plan's rules. The
// hook applies what a prefix cannot say: the other guard rails, a deny
// that has an exception, and the rules for MCP tools.
func Commands(plan *policy.Plan) []Command {
	var commands []Command
	for _, rail := range [][]string{{"sudo"}, {"shutdown"}, {"reboot"}, {"mkfs"}, {"rm", "-rf", "/"}, {"rm", "-rf", "~"}} {
		commands = append(commands, Command{policy.Deny, rail})
	}
	for _, rule := range plan.Rules {
		if rule.Class != policy.Run || rule.NamesMCPTool() {
			continue
		}
		words, excepted := rule.Words(), false
		for _, exception := range plan.ExceptionsTo(rule) {
			longer := exception.Words()
			if len(longer) < len(words) || !slices.Equal(longer[:len(words)], words) {
				continue
			}
			excepted = true
			if rule.Action == policy.Allow && plan.CheckRun(longer).Action == policy.Ask {
				commands = append(commands, Command{policy.Ask, longer})
			}
		}
		if !excepted || rule.Action != policy.Deny {
			commands = append(commands, Command{rule.Action, words})
		}
	}
	return commands
}

// NeedHook reports whether the policy says something that only the hook can apply in full.
func NeedHook(plan *policy.Plan) bool {
	return len(plan.Roles) > 0 || slices.ContainsFunc(plan.Rules, func(r policy.Rule) bool { return r.Class == policy.Run && r.Action != policy.Allow })
}
