package shell

import (
	"slices"
	"strings"
)

// A spec describes a program's options, in lists separated by spaces.
type spec struct {
	valued   string // take a value, attached or as the next word
	attached string // short options whose value, if any, is the rest of the word
	inOrder  bool   // the first operand ends the options
}

type option struct{ name, value string }

// arguments are a command line, read as getopt_long would.
type arguments struct {
	options  []option
	operands []string
}

func parseArgs(args []string, s spec) arguments {
	var parsed arguments
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		add := func(name, value string, needsValue bool) {
			if needsValue {
				value, args = first(args), rest(args)
			}
			parsed.options = append(parsed.options, option{name, value})
		}
		switch {
		case arg == "--":
			parsed.operands = append(parsed.operands, args...)
			return parsed
		case strings.HasPrefix(arg, "--"):
			name, value, given := strings.Cut(arg, "=")
			add(name, value, !given && (oneOf(name, s.valued) || len(name) > 5 && names(name, s.valued)))
		case len(arg) > 1 && arg[0] == '-':
			for i := 1; i < len(arg); i++ {
				name := "-" + arg[i:i+1]
				if valued := oneOf(name, s.valued); valued || oneOf(name, s.attached) {
					add(name, arg[i+1:], valued && i+1 == len(arg))
					break
				}
				add(name, "", false)
			}
		case s.inOrder:
			parsed.operands = append([]string{arg}, args...)
			return parsed
		default:
			parsed.operands = append(parsed.operands, arg)
		}
	}
	return parsed
}

// names reports whether an option is in the list. A long one may be abbreviated.
func names(given, list string) bool {
	for name := range strings.FieldsSeq(list) {
		if name == given || len(given) > 2 && strings.HasPrefix(given, "--") && strings.HasPrefix(name, given) {
			return true
		}
	}
	return false
}

func (a arguments) has(list string) bool {
	return slices.ContainsFunc(a.options, func(o option) bool { return names(o.name, list) })
}

func (a arguments) values(list string) []string {
	var values []string
	for _, o := range a.options {
		if names(o.name, list) {
			values = append(values, o.value)
		}
	}
	return values
}

// value is the last one given, or the fallback.
func (a arguments) value(list, fallback string) string {
	if values := a.values(list); len(values) > 0 {
		return values[len(values)-1]
	}
	return fallback
}
