package shell

import (
	"path"
	"slices"
	"strings"
)

func (c *call) sed(args []string) {
	parsed := parseArgs(args, spec{valued: "-e -f -l --expression --file --line-length", attached: "-i"})
	scripts, files := parsed.values("-e --expression"), parsed.operands
	if !parsed.has("-e -f --expression --file") {
		scripts, files = []string{first(files)}, rest(files)
	}
	for _, file := range parsed.values("-f --file") {
		c.scriptFile(file, c.sedScript)
	}
	c.sedScript(strings.Join(scripts, "\n"))
	c.each(Read, files...)
	for _, suffix := range parsed.values("-i --in-place") {
		for _, file := range files {
			c.replace(file)
			if strings.Contains(suffix, "*") {
				c.replace(strings.ReplaceAll(suffix, "*", file))
				c.replace(path.Join(path.Dir(file), strings.ReplaceAll(suffix, "*", path.Base(file))))
			} else if suffix != "" {
				c.replace(file + suffix)
			}
		}
	}
}

// replace is an edit in place, which changes a link or what it leads to, depending on the program.
func (c *call) replace(file string) {
	c.affect(Effect{Kind: Write, Path: file, NoFollow: true})
	c.each(Write, file)
}

// sedScript finds the commands of a sed script that reach files or programs.
// A computed piece is accepted as an address or within a regular expression.
func (c *call) sedScript(script string) {
	for addressed := false; script != ""; {
		command := script[0]
		script = script[1:]
		ok, isAddress := true, false
		switch {
		case strings.IndexByte("0123456789,$~+!IM"+Unknown, command) >= 0:
			isAddress = true
		case command == ' ' || command == '\t':
			continue
		case command == '/':
			script, ok = skipDelimited("/"+script, 1)
			isAddress = true
		case command == '\\':
			script, ok = skipDelimited(script, 1)
			isAddress = true
		case command == 's' || command == 'y':
			script, ok = skipDelimited(script, 2)
			script = strings.TrimLeft(script, "gpiImM0123456789") // w and e read as the commands do
		case strings.IndexByte("wWrR", command) >= 0:
			var file string
			file, script, _ = strings.Cut(script, "\n")
			if file = strings.TrimSpace(file); command == 'w' || command == 'W' {
				c.each(Write, file)
			} else {
				c.each(Read, file)
			}
		case command == 'e':
			c.hidden("the sed script runs commands")
			return
		case strings.IndexByte("aic#", command) >= 0:
			for line := `\`; strings.HasSuffix(line, `\`); {
				line, script, _ = strings.Cut(script, "\n")
			}
		case strings.IndexByte(":btT", command) >= 0:
			script = script[strings.IndexAny(script+";", ";\n"):]
		case command == 'q' || command == 'Q' || command == 'l':
			script = strings.TrimLeft(script, " 0123456789")
		case command == ';' || command == '\n':
			ok = !addressed
		default:
			ok = strings.IndexByte("{}=dDFgGhHnNpPxz", command) >= 0
		}
		if addressed = isAddress; !ok || addressed && script == "" {
			c.opaque("the sed script cannot be followed")
			return
		}
	}
}

// skipDelimited passes over count pieces that the first character delimits.
func skipDelimited(text string, count int) (string, bool) {
	for i, inPattern := 1, true; i < len(text); i++ {
		switch {
		case text[i] == '\\':
			i++
		case text[i] == text[0]:
			if count--; count == 0 {
				return text[i+1:], true
			}
			inPattern = false
		case text[i] == '[' && inPattern && i+2 < len(text):
			i += 2 + strings.IndexByte(text[i+2:], ']')
		}
	}
	return "", false
}

func (c *call) awk(args []string) {
	parsed := parseArgs(args, spec{valued: "-f -v -F -e -i -l -E --file --assign --field-separator --source --include --load --exec", inOrder: true})
	programs, files := parsed.values("-e --source"), parsed.operands
	if !parsed.has("-f -e -E --file --source --exec") {
		programs, files = []string{first(files)}, rest(files)
	}
	for _, file := range parsed.values("-f -E --file --exec") {
		c.scriptFile(file, func(code string) { programs = append(programs, code) })
	}
	if slices.ContainsFunc(programs, awkReachesOut) {
		c.opaque("the awk program writes files or runs commands")
	}
	c.each(Read, files...)
	for _, library := range parsed.values("-i -l --include --load") {
		if strings.HasPrefix(library, "inplace") {
			c.each(Write, files...)
		} else {
			c.each(Script, library)
		}
	}
}

// awkReachesOut tells `print > "f"` and pipes from comparisons and alternatives.
func awkReachesOut(program string) bool {
	if program == Unknown {
		return true
	}
	printing, depth, previous := false, 0, byte('{')
	for i := 0; i < len(program); i++ {
		char, tail := program[i], program[i:]
		switch {
		case char == ' ' || char == '\t':
			continue
		case char == '"' || char == '/' && strings.IndexByte("{}(,;~!&|=\n", previous) >= 0:
			for i++; i < len(program) && program[i] != char; i++ {
				if program[i] == '\\' {
					i++
				}
			}
		case char == '\\':
			i++
		case char == '#':
			i += strings.IndexByte(tail+"\n", '\n') - 1
			continue
		case strings.HasPrefix(tail, "||"):
			i++
		case char == '|', char == '@', char == '>' && printing && depth == 0:
			return true
		case strings.HasPrefix(tail, "system") && strings.HasPrefix(strings.TrimLeft(tail[len("system"):], " \t"), "("):
			return true
		case strings.HasPrefix(tail, "print"):
			printing, depth = true, 0
		case char == '(' || char == '[':
			depth++
		case char == ')' || char == ']':
			depth--
		case char == ';' || char == '}' || char == '\n' && strings.IndexByte(",&|", previous) < 0:
			printing = false
		}
		previous = char
	}
	return false
}
