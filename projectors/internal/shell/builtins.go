package shell

import (
	"path"
	"slices"
	"strings"
)

// builtin follows the commands that change the shell itself.
func (c *call) builtin(name string, args []string) (outcome, bool) {
	s := c.state
	switch name {
	case "cd", "pushd":
		return c.changeDir(args), true
	case "popd":
		return either(s.in(c.variable(pushedDir)).set(pushedDir, "").set("OLDPWD", "")), true
	case "exit":
		return outcome{}, true
	case "break", "continue", "return":
		c.leaving = c.leaving.merge(s)
	case "eval":
		return c.script(strings.Join(parseArgs(args, spec{inOrder: true}).operands, " "), s), true
	case "source", ".":
		c.scriptFile(first(args), func(code string) { s = c.script(code, s).merged() })
		s = s.forget().set("HOME", s.vars["HOME"]).set("TMPDIR", s.vars["TMPDIR"])
	case "command", "builtin", "exec":
		parsed := parseArgs(args, spec{valued: "-a", inOrder: true})
		if !parsed.has("-v -V") {
			return c.run(parsed.operands), true
		}
	case "trap":
		if operands := parseArgs(args, spec{inOrder: true}).operands; len(operands) > 1 && operands[0] != "-" {
			c.traps = append(c.traps, operands[0])
		}
	case "alias":
		for _, definition := range args {
			if _, code, ok := strings.Cut(definition, "="); ok {
				c.script(code+` "$@"`, s)
			}
		}
	case "shift", "set":
		s = withArguments(s, nil)
	case "printf":
		if option := first(args); strings.HasPrefix(option, "-v") {
			s = s.forget()
		}
	case "read", "unset", "getopts", "mapfile", "readarray", "wait", "export", "declare", "typeset", "local", "readonly", "let":
		for _, arg := range append(slices.Clip(args), "REPLY") {
			if variable, _, _ := strings.Cut(arg, "="); computed(variable) {
				s = s.forget()
			} else if s.get(variable) != Unknown {
				s = s.set(variable, "")
			}
		}
	case "shopt":
		c.cdPath = c.cdPath || slices.Contains(args, "cdable_vars")
	default:
		return outcome{}, false
	}
	return either(s), true
}

// pushedDir is kept among the variables, under a name that none can have.
const pushedDir = "pushd stack"

func (c *call) changeDir(args []string) outcome {
	parsed := parseArgs(args, spec{inOrder: true})
	target := first(parsed.operands)
	switch {
	case len(parsed.operands) == 0 && c.name == "cd":
		target = c.variable("HOME")
	case target == "-":
		target = c.variable("OLDPWD")
	case len(parsed.operands) != 1, strings.HasPrefix(target, "+"), parsed.has("-n"), c.cdPath && !path.IsAbs(target):
		target = Unknown
	}
	dir := c.abs(target)
	if parsed.has("-P") && !computed(dir) {
		if real, ok := c.Tree.Resolve(dir, true); ok {
			dir = real
		}
	}
	moved := c.state.in(path.Clean(dir)).set("OLDPWD", c.dir).set("PWD", "")
	if c.name == "pushd" {
		moved = moved.set(pushedDir, c.dir)
	}
	if c.isDir(path.Clean(dir)) && c.isDir(dir) && !c.removed {
		return outcome{ok: moved}
	}
	return outcome{moved, c.state}
}

func first(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return words[0]
}

func rest(words []string) []string {
	if len(words) == 0 {
		return nil
	}
	return words[1:]
}
