package claude

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/internal/rules"
)

// permissions are Claude's allow, ask and deny lists.
type permissions map[policy.Action][]string

// ruleWriter collects rules, and the subjects of those that Claude's syntax cannot hold.
type ruleWriter struct {
	plan    *policy.Plan
	lists   permissions
	skipped []string
}

// permissionRules leaves protected paths to the hook, whose refusal names the
// way forward where Claude's own does not. Without paddock there is no kernel
// behind the hook, so an export has rules for them too.
func permissionRules(plan *policy.Plan, export bool) (lists permissions, notices []string) {
	w := ruleWriter{plan: plan, lists: permissions{}}
	if plan.Check(policy.Read, plan.Project).Permits() {
		w.path(policy.Allow, "Read", plan.Project, "")
	}
	if plan.Check(policy.Write, plan.Project).Permits() {
		w.path(policy.Allow, "Edit", plan.Project, "")
	}
	for _, rule := range plan.Rules {
		switch {
		case rule.Class != policy.Read && rule.Class != policy.Write:
		case rule.Action == policy.Deny && len(plan.ExceptionsTo(rule)) > 0:
			// In Claude a deny has no exceptions. In a sandbox nothing is lost by that.
			if export {
				w.skipped = append(w.skipped, rule.String())
			}
		case rule.Class == policy.Read:
			w.rule(rule.Action, "Read", rule)
		default:
			w.rule(rule.Action, "Edit", rule)
			if rule.Action != policy.Deny {
				w.rule(policy.Allow, "Read", rule)
			}
		}
	}
	if export {
		below := plan.ProtectedBelow()
		for _, rule := range plan.ProtectedRules() {
			// A folder that leads to an exemption is left to the hook at every depth.
			if rule.File == "" && slices.Contains(below, rule.Pattern) && !plan.CheckMkdir(path.Join(plan.Project, rule.Pattern)).Permits() {
				rule.Pattern = "**/" + rule.Pattern
			}
			plan.Locate(rule, func(base, wildcard string) {
				// The matcher knows of exemptions that the rule does not.
				if wildcard != "" || !plan.CheckMkdir(base).Permits() {
					w.path(policy.Deny, "Edit", base, wildcard)
				}
			})
		}
	}
	for _, command := range rules.Commands(plan) {
		w.command(command)
	}
	w.add(policy.Deny, "Bash(mkfs*)")
	w.add(policy.Deny, "Bash(dd if=*)")

	if n := len(w.skipped); n > 0 {
		const shown = 3
		list := strings.Join(w.skipped[:min(n, shown)], ", ")
		if n > shown {
			list += fmt.Sprintf(" and %d more", n-shown)
		}
		left := "the hook and the kernel"
		if export {
			left = "the hook"
		}
		notices = append(notices, fmt.Sprintf("Claude's rules cannot express %s; that is left to %s", list, left))
	}
	return w.lists, notices
}

func (w *ruleWriter) add(action policy.Action, rule string) {
	w.lists[action] = append(w.lists[action], rule)
}

func (w *ruleWriter) skip(subject string) {
	if quoted := `"` + printable.Text(subject) + `"`; !slices.Contains(w.skipped, quoted) {
		w.skipped = append(w.skipped, quoted)
	}
}

func (w *ruleWriter) rule(action policy.Action, tool string, rule policy.Rule) {
	w.plan.Locate(rule, func(base, wildcard string) { w.path(action, tool, base, wildcard) })
}

// path adds rules in gitignore's syntax. One slash would mean "from the settings file".
func (w *ruleWriter) path(action policy.Action, tool, base, wildcard string) {
	pattern := path.Join(base, wildcard)
	if strings.ContainsAny(base, "*?[]") || strings.Contains(pattern, `\`) || !plainText(pattern) {
		w.skip(pattern)
		return
	}
	if pattern != "/" {
		w.add(action, tool+"(/"+pattern+")")
	}
	if !strings.HasSuffix(pattern, "/**") {
		w.add(action, tool+"(/"+path.Join(pattern, "**")+")")
	}
}

// command adds "Bash(ls *)", because "Bash(ls*)" would cover lscpu.
func (w *ruleWriter) command(command rules.Command) {
	prefix := strings.Join(command.Words, " ")
	if strings.ContainsAny(prefix, `*\"'()`) || !plainText(prefix) || len(strings.Fields(prefix)) != len(command.Words) {
		w.skip(prefix)
		return
	}
	w.add(command.Action, "Bash("+prefix+" *)")
}

func plainText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl) && text == strings.TrimSpace(text)
}
