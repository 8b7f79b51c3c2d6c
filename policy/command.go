package policy

import (
	"errors"
	"path"
	"slices"
	"strings"
	"unicode"
)

// Words splits a command rule into the words that a command must start with.
func (r Rule) Words() []string {
	if r.NamesMCPTool() {
		return toolWords(r.Pattern)
	}
	words, _ := splitWords(r.Pattern)
	return words
}

// splitWords splits at spaces outside quotes.
func splitWords(text string) (words []string, closed bool) {
	var word strings.Builder
	var quote rune
	started := false
	for _, r := range text + " " {
		switch {
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote, started = r, true
		case quote != 0 || !unicode.IsSpace(r):
			word.WriteRune(r)
			started = true
		case started:
			words, started = append(words, word.String()), false
			word.Reset()
		}
	}
	return words, quote == 0
}

func cleanCommand(text string) (string, error) {
	if IsMCPTool(text) {
		text = strings.TrimSuffix(text, "__*")
	}
	// "git push *" and "git push:*" are how the agents spell a prefix.
	words, closed := splitWords(strings.TrimSuffix(strings.TrimSuffix(text, " *"), ":*"))
	switch {
	case !closed:
		return "", errors.New("a quote is not closed; close it")
	case len(words) == 0 || words[0] == "":
		return "", errors.New(`it is empty; write the first words of a command, such as "git push"`)
	}
	for i, word := range words {
		switch {
		case strings.ContainsAny(word, "*\x00"):
			return "", errors.New("a command rule is a prefix of whole words; remove the wildcard, and use the posture for all other commands")
		case slices.Contains([]string{"|", "||", "&&", ";", "&", ">", ">>", "<"}, word):
			return "", errors.New("a rule covers one simple command; write one for each command")
		case word == "" || strings.ContainsAny(word, `"'`) || strings.ContainsFunc(word, unicode.IsSpace):
			words[i] = "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'"
		}
	}
	return strings.Join(words, " "), nil
}

type commandRule struct {
	words     []string
	rule      *Rule
	exception bool
}

// commandRules is keyed by the program's base name.
type commandRules map[string][]commandRule

func newCommandRules(p *Policy) commandRules {
	rules := commandRules{}
	add := func(list []Rule, exception bool) {
		for i := range list {
			if list[i].Class != Run {
				continue
			}
			if words := list[i].Words(); len(words) > 0 {
				program := path.Base(words[0])
				rules[program] = append(rules[program], commandRule{words, &list[i], exception})
			}
		}
	}
	add(p.Rules, false)
	add(p.Exceptions, true)
	return rules
}

// covers lets an entry that restricts catch the program under any path, while one that opens
// covers only the spelling it names: allowing "go" does not allow "./go".
func (c commandRule) covers(argv []string) bool {
	opens := (c.rule.Action == Allow) != c.exception
	return len(argv) >= len(c.words) && slices.Equal(argv[1:len(c.words)], c.words[1:]) && (!opens || argv[0] == c.words[0])
}

func (rules commandRules) deciding(argv []string) *Rule {
	candidates := rules[path.Base(argv[0])]
	excepted := map[listID]int{}
	for _, c := range candidates {
		if c.exception && c.covers(argv) {
			excepted[c.rule.list()] = max(excepted[c.rule.list()], len(c.words))
		}
	}
	var best *Rule
	for _, c := range candidates {
		if !c.exception && c.covers(argv) && len(c.words) > excepted[c.rule.list()] &&
			(best == nil || c.rule.Action.strictness() > best.Action.strictness()) {
			best = c.rule
		}
	}
	return best
}

// CheckRun decides one simple command by the guard rails, the command rules and then the posture.
// When the posture decides, the Rule is "no rule". Nothing in the kernel enforces the answer.
func (p *Plan) CheckRun(argv []string) Decision {
	d := p.match().checkRun(argv)
	if p.Outer != nil {
		// A rule of the run's says more than a posture that is just as strict.
		if outer := p.Outer.CheckRun(argv); outer.Action == d.Action && d.Rule == noRule && outer.Rule != noRule {
			return outer
		}
	}
	return p.bounded(d, func(outer *Plan) Decision { return outer.CheckRun(argv) })
}

func (m *matcher) checkRun(argv []string) Decision {
	d := Decision{Action: m.policy.Posture, Rule: noRule}
	if len(argv) == 0 {
		return d
	}
	if rail := guardRail(argv, m.facts); rail != "" {
		return Decision{Action: Deny, Rule: `guard rail "` + rail + `" (built in)`, Remedy: "a person can run it outside the sandbox"}
	}
	if r := m.commands.deciding(argv); r != nil {
		return r.decision()
	}
	if d.Action == Deny {
		prefix := argv[0]
		if len(argv) > 1 && argv[1] != "" && argv[1][0] != '-' && shellWord(argv[1]) == argv[1] {
			prefix += " " + argv[1]
		}
		d.Remedy = m.allowLine(Run, prefix)
	}
	return d
}

// guardRail names the always-denied command that argv is, or gives "".
func guardRail(argv []string, f *Facts) string {
	switch program := path.Base(argv[0]); {
	case program == "sudo" || program == "shutdown" || program == "reboot":
		return program
	case strings.HasPrefix(program, "mkfs"):
		return "mkfs*"
	case program == "dd" && slices.ContainsFunc(argv[1:], func(arg string) bool { return strings.HasPrefix(arg, "if=") }):
		return "dd if=*"
	case program == "rm" && removesEverything(argv[1:], f.Home):
		return "rm -rf of / or HOME"
	}
	return ""
}

func removesEverything(args []string, home string) bool {
	recursive, everything := false, false
	for _, arg := range args {
		switch {
		case strings.HasPrefix(arg, "--"):
			recursive = recursive || len(arg) > 2 && strings.HasPrefix("--recursive", arg)
		case strings.HasPrefix(arg, "-"):
			recursive = recursive || strings.ContainsAny(arg, "rR")
		default:
			target := path.Clean(arg)
			if path.Base(target) == "*" {
				target = path.Dir(target)
			}
			everything = everything || slices.Contains([]string{"/", "~", "$HOME", "${HOME}", home}, target)
		}
	}
	return recursive && everything
}
