package judge

import (
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/internal/shell"
)

// command applies the guard rails, the command rules and the posture to one program.
func (j *Judge) command(e shell.Effect) Finding {
	act := "run `" + shorten(strings.Join(e.Argv, " ")) + "`"
	found, allowed := pass(), false
	var unmatched policy.Decision
	for i, argv := range j.spellings(e) {
		d := j.plan.CheckRun(argv)
		switch {
		case d.Rule == NoRule && i == 0:
			unmatched = d
		case d.Rule == NoRule:
		case d.Action == policy.Allow:
			allowed = allowed || i == 0 || slices.Equal(argv, e.Alias)
		default:
			found = worse(found, Finding{d, act})
		}
		if rule, ok := j.mayMatch(argv); ok {
			d := policy.Decision{Action: rule.Action, Rule: rule.String(), Remedy: "write the command out in full"}
			found = worse(found, Finding{d, act + ", whose arguments are computed"})
		}
	}
	// Under the posture ask, prompting for an unmatched command is the agent's own business.
	if found.Action == policy.Allow && !allowed && !e.Plain && unmatched.Action == policy.Deny {
		unmatched.Rule = `no rule, and the posture is "deny"`
		unmatched.Remedy = shell.Display(unmatched.Remedy)
		return Finding{unmatched, act}
	}
	return found
}

// spellings are the ways in which a rule may name a command. The first is as it was given.
func (j *Judge) spellings(e shell.Effect) [][]string {
	argv := slices.Clone(e.Argv)
	if path.Base(argv[0]) == "rm" {
		// The guard rail knows the host's HOME; the shell has put the sandbox's in place of ~.
		for i, arg := range argv {
			if j.Home != "" && path.Clean(arg) == j.Home {
				argv[i] = "~"
			}
		}
	}
	spellings := [][]string{argv}
	if e.Alias != nil {
		return append(spellings, e.Alias)
	}
	// Options may come before a subcommand, and it is not known which take a value.
	for i := 1; i+1 < len(argv) && i < 16; i++ {
		isOption := strings.HasPrefix(argv[i], "-")
		mayBeValue := i > 1 && strings.HasPrefix(argv[i-1], "-") && !strings.Contains(argv[i-1], "=")
		if !isOption && !mayBeValue {
			break
		}
		spellings = append(spellings, slices.Concat(argv[:1], argv[i+1:]))
	}
	return spellings
}

// mayMatch finds a deny or ask rule that a command's computed words could complete.
func (j *Judge) mayMatch(argv []string) (found policy.Rule, ok bool) {
	at := slices.IndexFunc(argv[1:], func(word string) bool { return strings.Contains(word, shell.Unknown) }) + 1
	if at == 0 {
		return found, false
	}
	known, _, _ := strings.Cut(argv[at], shell.Unknown)
	for _, rule := range j.limitingCommands() {
		words := rule.Words()
		if len(words) > at && path.Base(words[0]) == path.Base(argv[0]) && slices.Equal(words[1:at], argv[1:at]) &&
			strings.HasPrefix(words[at], known) && found.Action != policy.Deny {
			found, ok = rule, true
		}
	}
	return found, ok
}

func (j *Judge) limitingCommands() []policy.Rule {
	var rules []policy.Rule
	for plan := j.plan; plan != nil; plan = plan.Outer {
		for _, rule := range plan.Rules {
			if rule.Class == policy.Run && rule.Action != policy.Allow && !rule.NamesMCPTool() {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// commandLimit names a rule that an unseen command could get past, if there is one. The guard
// rails do not count: they are always there, and `eval "$(tool init)"` is everyday work.
func (j *Judge) commandLimit() string {
	if rules := j.limitingCommands(); len(rules) > 0 {
		return rules[0].String()
	}
	if j.plan.Posture == policy.Deny || j.Run.Posture == policy.Deny {
		return `the posture "deny"`
	}
	return ""
}
